package derny.probe;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a {@code static void (boolean isFull)} that runs once after each collection, on one of the program's threads. It
 * has run before {@link Vm#address} gives any snippet a new address, so it may run inside that call.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface OnCollection {}
