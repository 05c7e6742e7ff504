package derny.probe;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a {@code static void (int site)} that runs when a method is entered. It may take {@code Object[] arguments}
 * after the site: the receiver, if there is one, and then the parameters, with numbers in boxes.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface OnEnter {}
