import derny.NonNull;
import derny.Value;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/** A null for a null-free parameter throws before the body runs, also after the call has been compiled for values. */
public class NullFree {
    @Value record Point(int x, long y) {}

    static int entered;

    static int first(@NonNull Point point) {
        return ++entered;
    }

    static synchronized int onStack(long a, long b, long c, long d, long e, long f, Point any, @NonNull Point point) {
        return ++entered;
    }

    private int own(double scale, @NonNull Point point) {
        return ++entered;
    }

    interface Call {
        void with(Point point) throws Throwable;
    }

    static void check(String name, Call call) throws Throwable {
        int thrown = 0;
        entered = 0;
        for (int run = 0; run < 2 * Repeated.RUNS; run++) {
            // Null comes once while the code is cold, once when it is hot, and then often.
            boolean isNull = run == 0 || run >= Repeated.RUNS && run % 2 == 0;
            try {
                call.with(isNull ? null : new Point(run, 1));
            } catch (NullPointerException e) {
                // The trace starts in the method, which is how reflection tells that the exception is the method's.
                thrown += e.getStackTrace()[0].getMethodName().matches("first|onStack|own") ? 1 : 0;
            }
        }
        int nulls = 1 + Repeated.RUNS / 2;
        System.out.println(name + ": each null threw " + (thrown == nulls)
                + ", only the others entered " + (entered == 2 * Repeated.RUNS - nulls));
    }

    public static void main(String[] args) throws Throwable {
        Method method = NullFree.class.getDeclaredMethod("first", Point.class);
        MethodHandle handle = MethodHandles.lookup().unreflect(method);
        check("static", point -> first(point));
        check("on the stack", point -> onStack(1, 2, 3, 4, 5, 6, null, point));
        check("private", point -> new NullFree().own(0.5, point));
        check("method reference", NullFree::first);
        check("handle", point -> handle.invoke(point));
        check("reflection", point -> {
            try {
                method.invoke(null, point);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        });
        System.out.println("lock held: " + Thread.holdsLock(NullFree.class));
    }
}
