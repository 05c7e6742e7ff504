import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;

/**
 * Every kind of event, on one thread. A "//=" line gives the events of one method, worked out from this source.
 * CALLS stands for as many ENTER as EXIT events. BLOCK is checked only where it is given.
 */
public class Events {
    /** Enough for on-stack replacement. */
    static final int N = 40_000;

    static final VarHandle VALUE;
    static final VarHandle ELEMENT = MethodHandles.arrayElementVarHandle(long[].class);
    static final MethodHandle GET_VALUE;
    static final MethodHandle NEW_EMPTY;
    static long total;

    // `int.class` and `void.class` read a static.
    //= Events.<clinit>: CALLS 1, FIELD_WRITE 4, FIELD_READ 3
    static {
        try {
            VALUE = MethodHandles.lookup().findVarHandle(Box.class, "value", int.class);
            GET_VALUE = MethodHandles.lookup().findGetter(Box.class, "value", int.class);
            NEW_EMPTY = MethodHandles.lookup().findConstructor(Empty.class, MethodType.methodType(void.class));
        } catch (ReflectiveOperationException missing) {
            throw new AssertionError(missing);
        }
    }

    static final class Box {
        int value;
        volatile long flag;

        //= Box.<init>: CALLS 8
        Box() {}

        //= Box.bump: CALLS N, BLOCK N, ACQUIRE_MONITOR N, RELEASE_MONITOR N, FIELD_READ N, FIELD_WRITE N
        synchronized void bump() {
            value++;
        }

        //= Box.refuse: CALLS N, ACQUIRE_MONITOR N, RELEASE_MONITOR N
        synchronized void refuse(RuntimeException refusal) {
            throw refusal;
        }
    }

    static final class Empty {
        //= Empty.<init>: CALLS 2N
        Empty() {}
    }

    static final class Point implements Cloneable {
        final int x;
        final int y;

        //= Point.<init>: CALLS N+1, FIELD_WRITE 2N+2
        Point(int x, int y) {
            this.x = x;
            this.y = y;
        }

        //= Point.sum: CALLS 2N, BLOCK 2N, FIELD_READ 4N
        int sum() {
            return x + y;
        }

        //= Point.copy: CALLS N, ALLOCATION N, FIELD_READ 2N, FIELD_WRITE 2N
        Point copy() throws CloneNotSupportedException {
            return (Point) clone();
        }
    }

    static final class Broken {
        //= Broken.<clinit>: CALLS 1
        static int value = Integer.parseInt("no number");
    }

    // The blocks are the start, the loop's test, its body and the return.
    //= Events.fields: CALLS 1, BLOCK 2N+3, ALLOCATION 1, FIELD_READ 2N+1, FIELD_WRITE 2N
    static long fields() {
        Box box = new Box();
        for (int i = 0; i < N; i++) {
            box.value += i;
            total += 3;
        }
        return box.value;
    }

    // The optimizer needs none of these loads, and only the last store.
    //= Events.redundant: CALLS 1, ALLOCATION 2, FIELD_READ 3N, FIELD_WRITE 2N, ARRAY_READ 2N
    static long redundant() {
        Box box = new Box();
        int[] constant = new int[1];
        long sum = 0;
        for (int i = 0; i < N; i++) {
            box.value = 1;
            box.value = i;
            int unused = box.value + constant[0];
            sum += box.value + box.value + constant[0];
        }
        return sum;
    }

    //= Events.arrays: CALLS 1, ALLOCATION 9, ARRAY_READ 9N, ARRAY_WRITE 9N
    static long arrays() {
        boolean[] booleans = new boolean[8];
        byte[] bytes = new byte[8];
        char[] chars = new char[8];
        short[] shorts = new short[8];
        int[] ints = new int[8];
        long[] longs = new long[8];
        float[] floats = new float[8];
        double[] doubles = new double[8];
        String[] strings = new String[8];
        long sum = 0;
        for (int i = 0; i < N; i++) {
            int k = i & 7;
            booleans[k] ^= true;
            sum += ++bytes[k] + ++chars[k] + ++shorts[k] + ++ints[k] + ++longs[k];
            sum += (long) (++floats[k] + ++doubles[k]);
            strings[k] = strings[k] == null ? "set" : null;
        }
        return sum;
    }

    // Loops of the shapes that the optimizer unrolls.
    //= Events.sweeps: CALLS 1, ALLOCATION 2, ARRAY_READ 5N, ARRAY_WRITE 5N
    static long sweeps() {
        int[] from = new int[N / 100];
        int[] to = new int[N / 100];
        for (int round = 0; round < 500; round++) {
            for (int i = 0; i < to.length; i++) {
                to[i] = from[i] + round;
            }
        }
        return to.length;
    }

    // None of these objects escapes.
    //= Events.allocations: CALLS 1, ALLOCATION 5N, ARRAY_WRITE N, ARRAY_READ N
    static long allocations() {
        long sum = 0;
        for (int i = 0; i < N; i++) {
            int[] one = {new Point(i, 1).sum()};
            sum += one[0] + new int[2][3].length;
        }
        return sum;
    }

    // One trip in 500 has five operations that throw, and none of them is an event.
    //= Events.failures: CALLS 1, ALLOCATION N+3-80, FIELD_READ N-80, FIELD_WRITE N-80, ARRAY_READ N-80
    //= Events.failures: ARRAY_WRITE N-80
    static long failures() {
        Box box = new Box();
        int[] ints = new int[1];
        Object[] strings = new String[1];
        long sum = 0;
        for (int i = 0; i < N; i++) {
            boolean fails = i % 500 == 499;
            Box maybe = fails ? null : box;
            try { sum += maybe.value; } catch (NullPointerException expected) { sum++; }
            try { maybe.value = 1; } catch (NullPointerException expected) { sum++; }
            try { sum += ints[fails ? 1 : 0]; } catch (ArrayIndexOutOfBoundsException expected) { sum++; }
            try { strings[0] = fails ? box : "text"; } catch (ArrayStoreException expected) { sum++; }
            try { sum += new byte[fails ? -1 : 1].length; } catch (NegativeArraySizeException expected) { sum++; }
        }
        return sum;
    }

    //= Events.failedInitialization: CALLS 1
    static long failedInitialization() {
        long failures = 0;
        for (int i = 0; i < 300; i++) {
            try { Broken.value = i; } catch (LinkageError expected) { failures++; }
        }
        return failures;
    }

    //= Events.synchronization: CALLS 1, ALLOCATION 2, FIELD_READ N+1, FIELD_WRITE N
    //= Events.synchronization: ACQUIRE_VOLATILE N, RELEASE_VOLATILE N, ACQUIRE_MONITOR 2N, RELEASE_MONITOR 2N
    static long synchronization() {
        Box box = new Box();
        RuntimeException refusal = new RuntimeException();
        long sum = 0;
        for (int i = 0; i < N; i++) {
            box.flag++;
            synchronized (box) {
                box.bump();
            }
            try {
                synchronized (box) {
                    box.refuse(refusal);
                }
            } catch (RuntimeException expected) {
                sum++;
            }
        }
        return sum + box.value;
    }

    //= Events.bulk: CALLS 1, ALLOCATION N+3, ARRAY_READ 7N, ARRAY_WRITE 7N
    static long bulk() throws CloneNotSupportedException {
        long[] from = new long[4];
        long[] to = new long[8];
        Point point = new Point(1, 2);
        long sum = 0;
        for (int i = 0; i < N; i++) {
            System.arraycopy(from, 1, to, i & 3, 3);
            sum += from.clone().length + point.copy().sum();
        }
        return sum;
    }

    // `int.class` reads Integer.TYPE, and the call of getDeclaredConstructor makes an empty array.
    //= Events.reflection: CALLS 1, ALLOCATION 2N+2, FIELD_READ 2N, FIELD_WRITE N, ARRAY_READ N, ARRAY_WRITE N
    static long reflection() throws ReflectiveOperationException {
        Field value = Box.class.getDeclaredField("value");
        Constructor<Empty> constructor = Empty.class.getDeclaredConstructor();
        Box box = new Box();
        long sum = 0;
        for (int i = 0; i < N; i++) {
            value.setInt(box, value.getInt(box) + 1);
            constructor.newInstance((Object[]) null);
            Object ints = Array.newInstance(int.class, 2);
            Array.setInt(ints, 1, i);
            sum += Array.getInt(ints, 1);
        }
        return sum;
    }

    // Each of the nine uses of a handle reads its static too.
    //= Events.handles: CALLS 1, ALLOCATION N+2, FIELD_READ 13N, FIELD_WRITE 3N, ARRAY_READ 2N, ARRAY_WRITE N
    //= Events.handles: ACQUIRE_VOLATILE N, RELEASE_VOLATILE N, ACQUIRE_ATOMIC 2N, RELEASE_ATOMIC 2N, ACQUIRE_OPAQUE N
    static long handles() throws Throwable {
        Box box = new Box();
        long[] longs = new long[4];
        long sum = 0;
        for (int i = 0; i < N; i++) {
            VALUE.set(box, i);
            sum += (int) VALUE.get(box);
            VALUE.setRelease(box, i + 1);
            sum += (int) VALUE.getVolatile(box);
            sum += VALUE.compareAndSet(box, i + (i & 1), 0) ? 1 : 0;
            sum += (long) ELEMENT.getAndAdd(longs, i & 3, 1L);
            sum += (long) ELEMENT.getOpaque(longs, i & 3);
            sum += (int) GET_VALUE.invokeExact(box);
            Empty unused = (Empty) NEW_EMPTY.invokeExact();
        }
        return sum;
    }

    // The rare branch is first taken in optimized code, between two events.
    //= Events.surprise: CALLS 1, ALLOCATION 2, FIELD_READ 2N+1, FIELD_WRITE 2N
    static long surprise() {
        Box box = new Box();
        for (int i = 0; i < 2 * N; i++) {
            box.value = box.value + (i == 2 * N - 10 ? new Box().hashCode() & 0 : 1);
        }
        return box.value;
    }

    //= Events.main: CALLS 1, FIELD_READ 1
    public static void main(String[] args) throws Throwable {
        long sum = fields() + redundant() + arrays() + sweeps() + allocations() + failures() + failedInitialization();
        System.out.println(sum + synchronization() + bulk() + reflection() + handles() + surprise());
    }
}
