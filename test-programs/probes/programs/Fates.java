import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.reflect.InvocationTargetException;
import java.util.Objects;

/** Objects die, exceptions fly and values are read, each as often as its comment says. N is 20000. */
public class Fates {
    static final int N = 20_000;
    static final Mortal[] KEPT = new Mortal[N / 100];
    static final RuntimeException PREPARED = new IllegalStateException();
    static final VarHandle SMALL;
    static Object sink;
    static long wide = 1L << 32;

    byte small = -3;
    volatile int loud = 5;
    double half = 0.5;
    Object self = this;

    static {
        try {
            SMALL = MethodHandles.lookup().findVarHandle(Fates.class, "small", byte.class);
        } catch (ReflectiveOperationException problem) {
            throw new AssertionError(problem);
        }
    }

    static final class Mortal {}

    /** N are born, and all but N / 100 die. */
    static void live(int i) {
        Mortal mortal = new Mortal();
        if (i % 100 == 0) KEPT[i / 100] = mortal;
        sink = new int[200];
    }

    /** N throws, whose handler is in sight. */
    static void near() {
        try {
            throw PREPARED;
        } catch (IllegalStateException ignored) {
        }
    }

    /** N / 4 throws of each of four instructions. */
    static int fail(int i, int[] array, Object text) {
        try {
            return switch (i & 3) {
                case 0 -> array[array.length];
                case 1 -> i / (i & 2);
                case 2 -> (Integer) text;
                default -> (i < 0 ? array : null).length;
            };
        } catch (RuntimeException ignored) {
            return 0;
        }
    }

    /** N + N / 100 throws. */
    static void inner() {
        throw PREPARED;
    }

    /** N throws, by the finally. */
    static void middle() {
        try {
            inner();
        } finally {
            sink = null;
        }
    }

    /** N / 100 throws, by a native method. An exception that only passes through here is none. */
    static void outer(int i, int[] array) throws ReflectiveOperationException {
        try {
            middle();
        } catch (IllegalStateException expected) {
            if (i % 100 != 0) return;
        }
        try {
            System.arraycopy(array, 0, array, 1, array.length);
        } catch (IndexOutOfBoundsException expected) {
        }
        try {
            Fates.class.getDeclaredMethod("inner").invoke(null);
        } catch (InvocationTargetException expected) {
        }
    }

    /** Nine numbers, which add up to 2^32 + 16 besides the bits of 0.5, and one reference. */
    long read(int[] array, int[] copy) {
        System.arraycopy(array, 0, copy, 0, 2);
        return small + loud + wide + array[1] + (long) half + (byte) SMALL.get(this) + loud + Objects.hashCode(self) * 0L + small;
    }

    /** Gives the sum of its arguments, which it has no other use for. */
    long sum(int first, long second, double third, String fourth, boolean unused) {
        return first + second + (long) third + fourth.length();
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        Fates fates = new Fates();
        int[] array = {1, 7}, copy = new int[2];
        long total = 0;
        for (int i = 0; i < N; i++) {
            live(i);
            near();
            fail(i, array, "text");
            outer(i, array);
            total += fates.read(array, copy) + fates.sum(i, 2, 3.0, "four", true);
        }
        System.gc();
        System.out.println(total + " " + System.getProperty("deaths", "unwatched"));
    }
}
