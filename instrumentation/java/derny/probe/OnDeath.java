package derny.probe;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a {@code static void (long id)} that runs once for each object that has a {@link Vm#id}, after a collection has
 * found it dead. It runs on one of the program's threads, and before {@code System.gc()} returns.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface OnDeath {}
