import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.util.concurrent.atomic.AtomicInteger;
import sun.misc.Unsafe;

/** An object is finalizable once Object's constructor has returned, and not before (JLS 12.6.1), however it is made. */
@SuppressWarnings({"deprecation", "removal"})
public class jit_finalizable {
    static final int HOT = 20_000, WARM = 300;
    static final AtomicInteger FINALIZED = new AtomicInteger(), MARKERS = new AtomicInteger();
    static final RuntimeException REFUSAL = new RuntimeException();
    static final Unsafe UNSAFE;
    static final MethodHandle MAKE;
    static Object sink;

    static {
        try {
            Field field = Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            UNSAFE = (Unsafe) field.get(null);
            MethodType type = MethodType.methodType(void.class, boolean.class, boolean.class);
            MAKE = MethodHandles.lookup().findConstructor(Guarded.class, type);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static int check(boolean fails) {
        if (fails) throw REFUSAL;
        return 1;
    }

    static class Guarded implements Cloneable, Serializable {
        int state;

        Guarded(boolean failsBefore, boolean failsAfter) { this(check(failsBefore), failsAfter); }
        Guarded(int state, boolean failsAfter) { this.state = state + check(failsAfter); }
        Guarded copy() throws CloneNotSupportedException { return (Guarded) clone(); }
        @Override protected void finalize() { FINALIZED.incrementAndGet(); }
    }

    static class Quiet extends Guarded {
        Quiet() { super(false, false); }
        @Override protected void finalize() {}
    }

    /** Its constructor is too large to inline, so it is compiled with no knowledge of the receiver's class. */
    static class Base {
        int a, b;

        Base(int x) {
            a = x; b = x;
            a += b * 3; b ^= a * 5; a += b * 7; b ^= a * 9; a += b * 3; b ^= a * 5; a += b * 7; b ^= a * 9;
            a += b * 3; b ^= a * 5; a += b * 7; b ^= a * 9; a += b * 3; b ^= a * 5; a += b * 7; b ^= a * 9;
            a += b * 3; b ^= a * 5; a += b * 7; b ^= a * 9; a += b * 3; b ^= a * 5; a += b * 7; b ^= a * 9;
            a += b * 3; b ^= a * 5; a += b * 7; b ^= a * 9; a += b * 3; b ^= a * 5; a += b * 7; b ^= a * 9;
        }
    }

    static class Middle extends Base {
        Middle(int x) { super(x); }
    }

    static class Late extends Middle {
        Late(int x) { super(x); }
        @Override protected void finalize() { FINALIZED.incrementAndGet(); }
        static Object make(int x) { return new Late(x); }
    }

    /** The class with the finalizer is loaded while a constructor waits to call Object's. */
    static class Waiting {
        Waiting(int trip) { this(trip, trip == HOT - 1 ? LateWaiting.make() : null); }
        Waiting(int trip, Object other) {}
    }

    static class LateWaiting extends Waiting {
        LateWaiting() { super(0); }
        @Override protected void finalize() { FINALIZED.incrementAndGet(); }
        static Object make() { return new LateWaiting(); }
    }

    /** Deserialization runs this constructor, and not the subclass's. */
    static class Gate {
        static boolean isShut;

        Gate() { this(check(isShut)); }
        Gate(int ignored) {}
    }

    static class Gated extends Gate implements Serializable {
        @Override protected void finalize() { FINALIZED.incrementAndGet(); }
    }

    static class Marker {
        @Override protected void finalize() { MARKERS.incrementAndGet(); }
    }

    interface Maker { void make(int trip) throws Throwable; }

    static void count(String label, int trips, Maker maker) throws Exception {
        int failures = 0;
        for (int trip = 0; trip < trips; trip++) {
            try {
                maker.make(trip);
            } catch (Throwable e) {
                failures++;
            }
        }
        sink = null;
        // A marker shows that a collection's objects have reached the finalizer's queue. runFinalization empties
        // that on a thread of its own, so the last marker is left to the Finalizer thread, which may still be busy.
        for (int round = 0; round < 4; round++) {
            int before = MARKERS.get();
            new Marker();
            for (int tries = 0; MARKERS.get() == before && tries < 1000; tries++) {
                System.gc();
                if (round < 3) System.runFinalization();
                else Thread.sleep(10);
            }
        }
        System.out.println(label + ": " + failures + " failed, " + FINALIZED.getAndSet(0) + " finalized");
    }

    static byte[] write(Object object) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) { out.writeObject(object); }
        return bytes.toByteArray();
    }

    static Object read(byte[] bytes) throws Exception {
        return new ObjectInputStream(new ByteArrayInputStream(bytes)).readObject();
    }

    static Guarded original;
    static Gated gated;

    public static void main(String[] args) throws Exception {
        count("once, refused", 1, trip -> new Guarded(true, false));
        count("once", 1, trip -> new Guarded(false, false));
        count("refused before Object's constructor", HOT, trip -> new Guarded(trip % 4 != 0, false));
        count("refused at the end only", HOT, trip -> new Guarded(trip == HOT - 1, false));
        count("refused after Object's constructor", HOT, trip -> new Guarded(false, trip % 4 != 0));
        count("an argument throws", HOT, trip -> new Guarded(check(trip % 4 != 0), false));
        count("an empty finalizer", HOT, trip -> new Quiet());

        count("no subclass has a finalizer", 5 * HOT, trip -> sink = new Base(trip));
        count("one is loaded", 1, Late::make);
        count("some have one", 5 * HOT, trip -> sink = trip % 10 == 0 ? Late.make(trip) : new Middle(trip));
        count("loaded in a constructor", HOT, Waiting::new);

        Constructor<Guarded> constructor = Guarded.class.getDeclaredConstructor(boolean.class, boolean.class);
        count("reflection", HOT, trip -> constructor.newInstance(trip % 100 == 0, false));
        count("method handle", HOT, trip -> sink = (Guarded) MAKE.invokeExact(trip % 4 != 0, false));
        count("allocateInstance", HOT, trip -> sink = UNSAFE.allocateInstance(Guarded.class));

        original = new Guarded(false, false);
        count("clone", HOT, trip -> original.copy());
        count("clone of one that was never constructed", HOT,
                trip -> ((Guarded) UNSAFE.allocateInstance(Guarded.class)).copy());

        gated = new Gated();
        byte[] plain = write(original), guarded = write(gated);
        count("deserialization", WARM, trip -> read(plain));
        count("deserialization, refused", WARM, trip -> {
            Gate.isShut = trip % 4 != 0;
            read(guarded);
        });
    }
}
