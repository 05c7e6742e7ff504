import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentSkipListSet;

/** Each family of JNI functions, called from natives.c, which reports what it sees through {@link #note}. */
public class Natives {
    boolean z = true; byte b = -2; char c = 65000; short s = -4; int i = 5; long j = 1L << 40; float f = 1.5f;
    double d = -2.25; Object l = "field";
    static boolean sz; static byte sb = 2; static char sc = 'c'; static short ss = 4; static int si = -5;
    static long sj = -6; static float sf = 7; static double sd = 8; static Object sl = "static";

    Natives() {}
    Natives(int i, double d) { this.i = i; this.d = d; }

    boolean z(boolean x) { return !x; }
    byte b(byte x) { return (byte) -x; }
    char c(char x) { return (char) -x; }
    short s(short x) { return (short) -x; }
    int i(int x) { return -x; }
    long j(long x) { return -x; }
    float f(float x) { return -x; }
    double d(double x) { return -x; }
    static boolean sz(boolean x) { return x; }
    static byte sb(byte x) { return x; }
    static char sc(char x) { return x; }
    static short ss(short x) { return x; }
    static int si(int x) { return x; }
    static long sj(long x) { return x; }
    static float sf(float x) { return x; }
    static double sd(double x) { return x; }

    static class Sub extends Natives {
        @Override int i(int x) { return 1000 + x; }
        @Override public String toString() { return "a Sub"; }
    }

    static class Defined {}

    static class Finalizable {
        static final Set<Integer> FINALIZED = new ConcurrentSkipListSet<>();
        int id;

        Finalizable(boolean fails) { this(fails ? 1 / Integer.parseInt("0") : 0); }
        Finalizable(int ignored) {}

        @Override @SuppressWarnings({"deprecation", "removal"}) protected void finalize() { FINALIZED.add(id); }
    }

    static void note(String text) { System.out.println(text); }
    static void fail() { throw new IllegalStateException("from Java"); }
    static void collect() { System.gc(); }
    static void visit(Object lock) {
        Thread me = Thread.currentThread();
        note(me.getName() + " " + me.isDaemon() + " " + me.getThreadGroup().getName() + " " + Thread.holdsLock(lock));
    }
    static String many(int a, double b, long c, float d, Object e, byte f, double g, short h, double i, char j,
            double k, boolean l, double m, double n, float o, double p, int q) {
        return Arrays.toString(new Object[] {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q});
    }

    native void primitives();
    static native String spread(int a, double b, long c, float d, Object e, byte f, double g, short h, double i, char j,
            double k, boolean l, double m, double n, float o, double p, int q);
    static native void objects(Method method, Field field, byte[] classFile);
    static native String strings(String text);
    static native void arrays(int[] numbers, String[] texts);
    static native void exceptions();
    static native void references();
    static native void finalizables();
    static native ByteBuffer buffers(ByteBuffer direct, ByteBuffer inHeap);
    static native void monitors(Object lock);
    static native void threads(Object lock);
    static native int registered(int x);
    static native void unregister();
    static native int over_loaded(int x);
    static native int over_loaded(String[] x);
    static native void missing();

    static void attempt(Callable<?> action) {
        try {
            note("returned " + action.call());
        } catch (Throwable thrown) {
            note("threw " + thrown);
        }
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("natives");
        Natives sub = new Sub();
        sub.primitives();
        note(Arrays.toString(new Object[] {sub.z, sub.b, (int) sub.c, sub.s, sub.i, sub.j, sub.f, sub.d, sub.l}));
        note(Arrays.toString(new Object[] {sz, sb, (int) sc, ss, si, sj, sf, sd, sl}));
        note(spread(1, 2, 3, 4, "five", (byte) -6, 7, (short) -8, 9, 'x', 11, true, 13, 14, 15, 16, 17));
        objects(Natives.class.getDeclaredMethod("si", int.class), Natives.class.getDeclaredField("d"),
                Files.readAllBytes(Path.of("Natives$Defined.class")));
        for (String text : new String[] {"plain", "caf\u00e9\0", "\u20ac\ud83d\ude00\ud800"})
            note("same " + strings(text).equals(text));
        int[] numbers = {1, 2, 3};
        String[] texts = {"a", "b"};
        arrays(numbers, texts);
        note(Arrays.toString(numbers) + Arrays.toString(texts));
        attempt(() -> { exceptions(); return null; });
        references();
        finalizables();
        for (int round = 0; round < 3 || round < 500 && Finalizable.FINALIZED.size() < 2; round++) {
            System.gc();
            Thread.sleep(20);
        }
        note("finalized " + Finalizable.FINALIZED);
        ByteBuffer direct = ByteBuffer.allocateDirect(4), made = buffers(direct, ByteBuffer.allocate(4));
        note(direct.get(1) + " " + made.isDirect() + " " + made.capacity() + " " + made.get(2));
        monitors(new Object());
        threads(new Object());
        note(registered(20) + " " + over_loaded(1) + " " + over_loaded(texts));
        unregister();
        attempt(() -> registered(1));
        attempt(() -> { missing(); return null; });
        attempt(() -> { System.load("/no/such/library.so"); return null; });
    }
}
