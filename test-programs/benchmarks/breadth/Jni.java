import java.nio.ByteBuffer;
import java.util.List;

/** Calls of native methods, and the JNI functions that those use most. {@code Jni.c} is the library {@code Jni}. */
public class Jni extends Breadth {
    static { System.loadLibrary("Jni"); }

    int count = 3;
    Object label = "label";

    int next(int step) { return count + step; }
    static double half(double value) { return value / 2; }

    static native int plus(int a, int b);
    native double mix(Object a, double b, long c, Object d, int e, int f, int g, float h);
    native long fields(int times);
    native long callBack(int times);
    static native long regions(int[] array, int times);
    static native long elements(int[] array, int times);
    static native long critical(int[] array, int times);
    static native long objectElements(Object[] array, int times);
    static native long strings(String text, int times);
    static native long allocate(int times);
    static native long references(Object object, int times);
    static native long lookUp(int times);
    static native long buffers(ByteBuffer buffer, int times);
    static native long monitors(Object object, int times);
    static native void fail();

    public static void main(String[] args) throws Throwable {
        Jni self = new Jni();
        add("jniStatic", () -> () -> {
            int sum = 0;
            for (int i = 0; i < N; i++) sum = plus(sum, i);
            return sum;
        });
        add("jniArguments", () -> () -> {
            double sum = 0;
            for (int i = 0; i < N; i++) sum += self.mix(self, i, i, null, 1, 2, 3, 0.5f);
            return (long) sum;
        });
        add("jniFields", () -> () -> self.fields(N));
        add("jniCallBack", () -> () -> self.callBack(N));
        for (int size : new int[] {8, 10_000}) {
            int[] xs = ints(size);
            String text = String.join("", words(size)).substring(0, size);
            add("jniRegions" + size, () -> () -> regions(xs, 100));
            add("jniElements" + size, () -> () -> elements(xs, 100));
            add("jniStrings" + size, () -> () -> strings(text, 100));
        }
        int[] xs = ints(8);
        String[] words = words(8);
        ByteBuffer buffer = ByteBuffer.allocateDirect(8);
        add("jniCritical", () -> () -> critical(xs, N));
        add("jniObjectElements", () -> () -> objectElements(words, N));
        add("jniAllocate", () -> () -> allocate(N));
        add("jniReferences", () -> () -> references(self, N));
        add("jniLookUp", () -> () -> lookUp(100));
        add("jniBuffers", () -> () -> buffers(buffer, N));
        add("jniMonitors", () -> () -> monitors(self, N));
        add("jniThrow", () -> () -> {
            long sum = 0;
            for (int i = 0; i < 10; i++) {
                try {
                    fail();
                } catch (IllegalStateException e) {
                    sum += e.getMessage().length();
                }
            }
            return sum;
        });
        for (String name : args.length == 0 ? OPERATIONS.keySet() : List.of(args)) measure(name, OPERATIONS.get(name));
    }
}
