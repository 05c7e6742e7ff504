// flags: -Xmx128m
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.function.IntConsumer;
import java.util.function.IntPredicate;
import sun.misc.Unsafe;

/**
 * Whatever copies, converts or fills in bulk, a racing thread sees only values that somebody stored. A pass is
 * evidence, not proof: it needs two free cores.
 */
public class thread_bulk_tearing {
    static volatile boolean stop;

    /** Its longs lie at each distance from the start of a vector, and across cache lines. */
    static class Wide implements Cloneable {
        int small;
        volatile long a, b, c, d, e, f, g, h, i, j;

        void set(long x) { a = b = c = d = e = f = g = h = i = j = x; }

        boolean isTorn() {
            return torn(a) | torn(b) | torn(c) | torn(d) | torn(e) | torn(f) | torn(g) | torn(h) | torn(i) | torn(j);
        }

        Wide copy() {
            try {
                return (Wide) clone();
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }
    }

    static boolean torn(long value) { return value != 0 && value != -1; }

    public static void main(String[] args) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);

        short[] one = new short[1];
        race("clone of one short", trip -> one[0] ^= -1, trip -> torn(one.clone()[0]));
        race("copyOf one short", trip -> one[0] ^= -1, trip -> torn(Arrays.copyOf(one, 2)[0]));
        short[] other = new short[1];
        long shorts = Unsafe.ARRAY_SHORT_BASE_OFFSET;
        race("copyMemory of one short", trip -> one[0] ^= -1, trip -> {
            unsafe.copyMemory(one, shorts, other, shorts, 2);
            return torn(other[0]);
        });

        Wide wide = new Wide();
        race("clone of volatile longs", trip -> wide.set(-(trip & 1)), trip -> wide.copy().isTorn());

        long[] longs = new long[1 << 14];
        long base = Unsafe.ARRAY_LONG_BASE_OFFSET;
        Arrays.fill(longs, 0, 2000, -1);
        race("copyMemory of longs", trip -> {
            unsafe.copyMemory(longs, base + 8 * 4096 * (trip & 1), longs, base + 8 * (8193 + trip % 7), 16_000);
        }, trip -> torn(longs[9000 + trip % 16]));
        race("setMemory", trip -> unsafe.setMemory(longs, base + 8, 8 << trip % 13, (byte) -(trip & 1)),
                trip -> torn(longs[1 + trip % 3 * 300]));
        race("fill", trip -> Arrays.fill(longs, 1, 1 + trip % 999, -(trip & 1)), trip -> torn(longs[1 + trip % 99]));

        IntBuffer swapped = ByteBuffer.allocateDirect(256).order(ByteOrder.BIG_ENDIAN).asIntBuffer();
        while (swapped.hasRemaining()) swapped.put(0x01020304);
        int[] ints = new int[64];
        race("a copy that swaps bytes", trip -> swapped.get(0, ints), trip -> {
            int seen = ints[trip % 64];
            return seen != 0 && seen != 0x01020304;
        });

        char[] chars = new char[40];
        Arrays.fill(chars, 'a');
        race("chars that stop fitting a byte", trip -> chars[trip / 2 % 2 * 33] ^= 'a' ^ 0x141, trip -> {
            String text = new String(chars);
            return text.charAt(0) == 0x41 || text.charAt(33) == 0x41;
        });

        Object[] mixed = new Object[8];
        Arrays.fill(mixed, "text");
        String[] texts = new String[8];
        race("a copy that checks types", trip -> mixed[3] = trip % 64 == 0 ? longs : "text", trip -> {
            try {
                System.arraycopy(mixed, 0, texts, 0, 8);
            } catch (ArrayStoreException e) {
                // The element that does not fit has been seen.
            }
            return (Object) texts[3] == longs;
        });
    }

    static void race(String label, IntConsumer writer, IntPredicate seesTornValue) throws Exception {
        stop = false;
        Thread thread = new Thread(() -> { for (int trip = 0; !stop; trip = trip + 1 & 0xffff) writer.accept(trip); });
        thread.start();
        boolean torn = false;
        for (long end = System.nanoTime() + 200_000_000L; !torn && System.nanoTime() < end; )
            for (int trip = 0; trip < 4000 && !stop; trip++) torn |= seesTornValue.test(trip);
        stop = true;
        thread.join();
        System.out.println(label + ": " + (torn ? "torn" : "whole"));
    }
}
