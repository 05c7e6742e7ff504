// flags: -Xmx64m
import java.io.InputStream;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;

/** The unwinder has to load a catch type, in a frame of any tier, while the stack or the heap is full. */
public class jit_unresolved_catch {
    /** Each copy has a loader of its own. It has no `throw`, or the verifier would ask that for Throwable. */
    public static class Plugin implements IntFunction<String> {
        static final int WARM_UP = 0, OVERFLOW = 1, EACH_FRAME = 2, FULL_HEAP = 3, PLAIN = 4, LOCKED = 5;
        static int depth, unwound;

        static int down(int left) { return left == 0 ? 0 : down(left - 1) + 1; }

        static synchronized int downLocked(int left) {
            depth++;
            try {
                return left == 0 ? 0 : downLocked(left - 1) + 1;
            } finally {
                unwound++;
            }
        }

        static int downCatching(int left) {
            try {
                return left == 0 ? 0 : downCatching(left - 1) + 1;
            } catch (Throwable e) {
                return -1_000_000_000;
            }
        }

        static void fillHeap() {
            Object[] chain = null;
            for (int size = 1 << 10; ; size = size % 1000 + 1) chain = new Object[] {chain, new long[size]};
        }

        static int divide(int by) { return 1 / by; }

        static void act(int action) {
            if (action == FULL_HEAP) fillHeap();
            if (action == PLAIN) divide(0);
            if (action == LOCKED) downLocked(-1);
            down(action == OVERFLOW ? -1 : 2);
        }

        static String guard(int action, long wide, Object kept) {
            try {
                act(action);
                return "returned";
            } catch (Throwable e) {
                return e.getClass().getName().concat(wide == 1L << 40 ? (String) kept : " with wrong locals");
            }
        }

        public String apply(int action) {
            if (action == EACH_FRAME) return downCatching(-1) < 0 ? "caught" : "returned";
            if (action == WARM_UP) downCatching(downLocked(2));
            return guard(action, 1L << 40, new String(" caught")).concat(depth == unwound ? "" : ", finally skipped");
        }
    }

    static class Loader extends ClassLoader {
        int depth;

        Loader() { super(null); }

        @Override protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (name.equals("java.lang.Throwable")) {
                System.gc();
                depth = new Throwable().getStackTrace().length;
            }
            return super.loadClass(name, resolve);
        }

        @SuppressWarnings("unchecked")
        IntFunction<String> plugin() throws Exception {
            String name = "jit_unresolved_catch$Plugin";
            try (InputStream in = jit_unresolved_catch.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = in.readAllBytes();
                return (IntFunction<String>) defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
            }
        }
    }

    static class Shape { int sides() { return 0; } }

    static class Square extends Shape {
        @Override int sides() { return 4; }
        static Shape make() { return new Square(); }
    }

    static Shape shape = new Shape();

    /** At the bottom it breaks what all its frames assume, and has them walked and left. */
    static int deep(int left, boolean breaks) {
        if (left > 0) return deep(left - 1, breaks) + shape.sides();
        if (breaks) {
            shape = Square.make();
            System.gc();
        }
        return 0;
    }

    public static void main(String[] args) throws Exception {
        List<String> labels = Arrays.asList("", "overflow", "handler in each frame", "full heap", "plain", "locked");
        for (int warmUp : new int[] {0, 400, 20_000}) {
            for (int action = 1; action < labels.size(); action++) {
                Loader loader = new Loader();
                IntFunction<String> plugin = loader.plugin();
                for (int trip = 0; trip < warmUp; trip++) plugin.apply(Plugin.WARM_UP);
                String result = plugin.apply(action);
                boolean seesLeftFrames = loader.depth > 100;
                System.out.println(labels.get(action) + " after " + warmUp + ": " + result + ", " + seesLeftFrames);
            }
        }

        for (int trip = 0; trip < 20_000; trip++) deep(10, false);
        Thread thread = new Thread(null, () -> System.out.println("deep: " + deep(400_000, true)), "deep", 256 << 20);
        thread.start();
        thread.join();
    }
}
