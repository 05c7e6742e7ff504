package derny.probe;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a {@code static void (Throwable thrown, int site)} that runs at a {@code throw} statement, and where an
 * instruction or the native method that it calls throws. It does not run again as the exception leaves methods.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface OnThrow {}
