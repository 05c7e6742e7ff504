package derny.probe;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a {@code static void (Object array, int index, int site, long bits, Object reference)} that runs after an
 * element has been read, with the value. The site is that of {@link BeforeArrayRead}.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface AfterArrayRead {}
