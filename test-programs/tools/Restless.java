import java.lang.invoke.MethodHandles;
import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.zip.Deflater;

/** Gives a profiler trouble: native code, short threads, deep stacks, exceptions, and classes that are unloaded. */
public class Restless {
    public static class Mortal implements IntUnaryOperator {
        public int applyAsInt(int seed) {
            for (int i = 0; i < 300_000; i++) seed = seed * 31 + i;
            return seed;
        }
    }

    static int descend(int depth) {
        if (depth > 0) return descend(depth - 1) + 1;
        for (int i = 0; i < 3000; i++) {
            try {
                depth += Integer.parseInt(i % 1000 == 0 ? "x" : "1");
            } catch (NumberFormatException expected) {
                depth--;
            }
        }
        return depth;
    }

    static int compress(byte[] data) {
        Deflater deflater = new Deflater();
        deflater.setInput(data);
        deflater.finish();
        int size = deflater.deflate(new byte[2 * data.length]);
        deflater.end();
        return size;
    }

    public static void main(String[] args) throws Exception {
        byte[] data = new byte[200_000];
        new Random(1).nextBytes(data);
        byte[] mortal = Restless.class.getResourceAsStream("Restless$Mortal.class").readAllBytes();
        int[] total = {0};
        for (int round = 0; round < 40; round++) {
            Class<?> hidden = MethodHandles.lookup().defineHiddenClass(mortal, true).lookupClass();
            IntUnaryOperator work = (IntUnaryOperator) hidden.getConstructor().newInstance();
            Runnable task = () -> total[0] += work.applyAsInt(descend(12_000)) + compress(data);
            Thread thread = new Thread(null, task, "<b>;\n" + round, 16 << 20);
            thread.start();
            thread.join();
            System.gc();
        }
        System.out.println(total[0]);
    }
}
