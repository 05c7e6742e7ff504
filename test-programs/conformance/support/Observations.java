package support;

import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.function.BooleanSupplier;

/** Prints what a program observes, each time as a line with a label. */
public final class Observations {
    public interface Value { Object get() throws Throwable; }

    public interface Action { void run() throws Throwable; }

    /** Prints the values. It does without {@code +}, as some programs are to run without invokedynamic. */
    public static void p(String label, Object... values) {
        String text = Arrays.deepToString(values);
        System.out.println(label.concat(": ").concat(text.substring(1, text.length() - 1)));
    }

    /** Prints the result, or the class of what is thrown. */
    public static void t(String label, Value value) {
        Object result;
        try {
            result = value.get();
        } catch (Throwable e) {
            result = e.getClass().getName();
        }
        p(label, new Object[]{result});
    }

    public static void t(String label, Action action) { t(label, ok(action)); }

    /** Prints the result, or what is thrown with its message. */
    public static void m(String label, Value value) {
        Object result;
        try {
            result = value.get();
        } catch (Throwable e) {
            result = e;
        }
        p(label, new Object[]{result});
    }

    public static void m(String label, Action action) { m(label, ok(action)); }

    /** Like {@link #t}, but looks through the exception in which reflection wraps another. */
    public static void observe(String label, Callable<Object> action) {
        try {
            p(label, action.call());
        } catch (Throwable e) {
            p(label, (e instanceof InvocationTargetException ? e.getCause() : e).getClass().getName());
        }
    }

    /** Starts a thread, which prints the class of what it dies of. */
    public static Thread go(Action action) {
        Thread thread = new Thread(() -> {
            try {
                action.run();
            } catch (Throwable e) {
                p("thread died", e.getClass());
            }
        });
        thread.start();
        return thread;
    }

    public static void until(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) Thread.sleep(1);
    }

    /** Collects for some seconds at most, and says whether the condition has come true. */
    public static boolean gcUntil(BooleanSupplier condition) throws InterruptedException {
        for (int i = 0; i < 100 && !condition.getAsBoolean(); i++) {
            System.gc();
            Thread.sleep(5 + i);
        }
        return condition.getAsBoolean();
    }

    private static Value ok(Action action) {
        return () -> {
            action.run();
            return "ok";
        };
    }
}
