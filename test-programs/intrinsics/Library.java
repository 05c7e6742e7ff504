import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.MathContext;
import java.nio.ByteBuffer;
import java.security.*;
import java.security.spec.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.function.DoubleUnaryOperator;
import javax.crypto.Cipher;
import javax.crypto.KEM;
import javax.crypto.spec.*;

/**
 * Methods of JDK 25 that the optimizer replaces, on random and boundary values. Each pass has the same input, and the
 * first runs mostly the library's own code. The argument is the number of passes.
 */
public class Library {
    interface Case { void run(int round) throws Exception; }

    static Random random;
    static long hash;

    static void add(long value) { hash = hash * 1_000_003 + value; }

    static void require(boolean condition, Object what) {
        if (!condition) throw new AssertionError(what);
    }

    static byte[] bytes(int count) {
        byte[] bytes = new byte[count];
        if (random.nextInt(8) == 0) Arrays.fill(bytes, (byte) -1); else random.nextBytes(bytes);
        return bytes;
    }

    static void bits(int round) {
        long[] edges = {0, 1, -1, Long.MIN_VALUE, Long.MAX_VALUE, Integer.MIN_VALUE, random.nextLong(), random.nextLong()};
        float[] reals = {0, -0f, 65504, 65520, 0x1p-25f, 0x1.8p-24f, Float.NEGATIVE_INFINITY, (float) random.nextGaussian()};
        for (int i = 0; i < 8; i++) {
            long x = edges[i], y = edges[round % 8];
            add(Long.compress(x, y) + 3 * Long.expand(x, y) + 5 * Math.unsignedMultiplyHigh(x, y));
            add(Integer.compress((int) x, (int) y) + 3L * Integer.expand((int) x, (int) y));
            add(Float.floatToFloat16(round == 59 ? Float.NaN : reals[i]));
            add(Float.floatToIntBits(Float.float16ToFloat((short) x)));
        }
    }

    static void sorting(int round) {
        int length = round < 50 ? round : 150 * (round - 49), from = Math.min(round % 3, length);
        long[] longs = round % 4 == 0 ? random.longs(length, -3, 3).toArray() : random.longs(length).toArray();
        if (round % 5 == 1) Arrays.setAll(longs, i -> i % 500 * (round % 2 * 2 - 1));
        int[] ints = new int[length];
        float[] floats = new float[length];
        double[] doubles = new double[length], edges = {0, -0.0, Double.NaN, Double.NEGATIVE_INFINITY, Double.MIN_VALUE};
        for (int i = 0; i < length; i++) {
            ints[i] = (int) longs[i];
            floats[i] = (float) (doubles[i] = i % 7 == 0 ? edges[random.nextInt(5)] : longs[i]);
        }
        Arrays.sort(ints, from, length);
        Arrays.sort(longs, 0, length - from);
        Arrays.sort(floats);
        Arrays.sort(doubles, from, length);
        add(Arrays.deepHashCode(new Object[] {ints, longs, floats, doubles}));
    }

    static void ciphers(int round) throws Exception {
        byte[] key = bytes(32), nonce = bytes(12), data = bytes(round * (round % 3 == 0 ? 37 : 5)), start = bytes(16);
        // The counters come to their ends.
        Arrays.fill(start, 8, 15, (byte) (round % 2 - 1));
        int counter = round % 2 == 0 ? -random.nextInt(50, 90) : random.nextInt();
        Object[][] all = {{"ChaCha20-Poly1305", "ChaCha20", new IvParameterSpec(nonce)},
                {"ChaCha20", "ChaCha20", new ChaCha20ParameterSpec(nonce, counter)},
                {"AES/GCM/NoPadding", "AES", new GCMParameterSpec(128, nonce)}, {"AES/CTR/NoPadding", "AES", new IvParameterSpec(start)}};
        for (Object[] kind : all) {
            Cipher cipher = Cipher.getInstance((String) kind[0]);
            cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(key, (String) kind[1]), (AlgorithmParameterSpec) kind[2]);
            byte[] output = new byte[data.length + 16];
            int cut = random.nextInt(data.length / 3 + 1), count = cipher.update(data, 0, cut, output);
            cipher.doFinal(data, cut, data.length - cut, output, count);
            add(Arrays.hashCode(output));
        }
        Cipher plain = Cipher.getInstance("AES/ECB/NoPadding");
        plain.init(round % 2 == 0 ? Cipher.ENCRYPT_MODE : Cipher.DECRYPT_MODE, new SecretKeySpec(key, 0, 16 + round % 5 % 3 * 8, "AES"));
        add(Arrays.hashCode(plain.doFinal(data, 0, data.length & -16)));
    }

    static void keyExchange(int round) throws Exception {
        if (round % 20 != 0) return;
        SecureRandom seeded = SecureRandom.getInstance("SHA1PRNG");
        seeded.setSeed(random.nextLong());
        KeyPairGenerator generator = KeyPairGenerator.getInstance("ML-KEM");
        generator.initialize(new NamedParameterSpec("ML-KEM-" + (512 + round / 20 * 256)), seeded);
        KeyPair keys = generator.generateKeyPair();
        KEM kem = KEM.getInstance("ML-KEM");
        KEM.Encapsulated sent = kem.newEncapsulator(keys.getPublic(), seeded).encapsulate();
        require(kem.newDecapsulator(keys.getPrivate()).decapsulate(sent.encapsulation()).equals(sent.key()), "another key");
        add(Arrays.hashCode(keys.getPrivate().getEncoded()) + 3L * Arrays.hashCode(sent.encapsulation()));
    }

    static void strings(int round) {
        String latin = "a\u00e9".repeat(round).substring(0, round), wide = latin.substring(0, random.nextInt(round + 1)) + "\u01e9";
        add(latin.compareTo(wide) + 3L * (wide + latin).compareTo(latin));
        WeakReference<String> reference = new WeakReference<>(latin);
        if (round % 2 == 0) reference.clear();
        add(reference.refersTo(latin) ? 1 : 0);
    }

    /** The last rounds start or go on at an address that does not suit an int. */
    static void alignment(int round) {
        MemorySegment segment = MemorySegment.ofBuffer(DIRECT.clear()).fill((byte) 1).asSlice(round == 58 ? 2 : 0);
        try {
            for (long at = 0; at < 40; at += 4) add(segment.get(JAVA_INT, at));
            for (int i = 0; i < 10; i++) add(segment.getAtIndex(JAVA_INT, i));
            for (long at = 0; at < (round == 59 ? 40 : 4); at += 6) add(segment.get(JAVA_INT, at));
        } catch (IllegalArgumentException e) {
            add(-1);
        }
    }

    static final ByteBuffer DIRECT = Arena.global().allocate(4000, 8).asByteBuffer();

    static void memory(int round) {
        byte[] data = bytes(round * (round % 4 == 0 ? 25 : 2)), other = data.clone();
        MemorySegment segment = MemorySegment.ofBuffer(DIRECT.clear()).fill((byte) round);
        int at = random.nextInt(70), before = DIRECT.getInt(at);
        DIRECT.put(at, data);
        add(before + 3L * DIRECT.getInt(at));
        MemorySegment.copy(segment, at, segment, random.nextInt(140), data.length);
        segment.asSlice(random.nextInt(70), data.length / 2).fill((byte) -round);
        DIRECT.get(at, other);
        add(Arrays.hashCode(other) + DIRECT.hashCode());
        MemorySegment.ofArray(other).fill((byte) 3).copyFrom(MemorySegment.ofArray(data));
        if (round > 0) other[random.nextInt(other.length)] ^= (byte) (round % 5);
        add(Arrays.mismatch(data, other));
    }

    static void arrays(int round) {
        Object[] mixed = new Object[round % 20];
        Arrays.setAll(mixed, i -> i % 5 == 4 ? null : round > 50 && i == 7 ? i : i % 3 == 0 ? new StringBuilder("b") : "s" + i);
        CharSequence[] texts = new CharSequence[mixed.length + 1];
        try {
            System.arraycopy(mixed, 0, texts, 1, mixed.length);
            add(Array.getLength(round % 2 == 0 ? texts : round == 41 ? "none" : new long[round]));
            int[][][] block = new int[2][3][round == 43 ? -1 : round % 3];
            add(Arrays.deepHashCode(block) + (block[0][1] == block[1][1] ? 1 : 0) + new String[3][round][].length);
        } catch (RuntimeException e) {
            add(e.getClass().getName().hashCode());
        }
        add(Arrays.toString(texts).hashCode());
        Runnable lambda = () -> {};
        add((round % 2 == 0 ? lambda : texts).getClass().isHidden() ? 1 : 0);
    }

    static final ScopedValue<Integer> DEPTH = ScopedValue.newInstance();

    static void scopedValues(int round) {
        ScopedValue.where(DEPTH, round).run(() -> {
            add(DEPTH.get() + ScopedValue.where(DEPTH, -3 * round).call(DEPTH::get));
            add(DEPTH.get());
        });
        add(DEPTH.isBound() ? 1 : 0);
    }

    /** These may differ from HotSpot's in the last place, so they are only compared between passes. */
    static void mathematics(int round) {
        double[] edges = {0, -0.0, 1, -1, 2, 0.5, -3, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, 1e308};
        double y = edges[round % edges.length], x = random.nextDouble(Math.scalb(1.0, round / 4 - 6)), z = random.nextGaussian();
        for (double edge : edges) {
            double[][] pairs = {{Math.pow(edge, y), StrictMath.pow(edge, y)}, {Math.exp(edge), StrictMath.exp(edge)},
                    {Math.log(edge), StrictMath.log(edge)}};
            for (double[] pair : pairs) {
                require(Double.compare(pair[0], pair[1]) == 0 || pair[1] != 0 && Math.abs(pair[0] - pair[1]) <= Math.ulp(pair[1]), edge + " " + y);
            }
        }
        double exact = new BigDecimal(x).pow(round % 9, MathContext.DECIMAL128).doubleValue();
        require(Math.abs(Math.pow(x, round % 9) - exact) <= Math.ulp(exact) && Math.pow(3, round % 33) % 1 == 0, x);
        for (DoubleUnaryOperator rising : new DoubleUnaryOperator[] {Math::exp, Math::log, base -> Math.pow(base, z * z)}) {
            double at = x, last = rising.applyAsDouble(at);
            for (int step = 0; step < 20; step++) {
                require(last <= (last = rising.applyAsDouble(at = Math.nextUp(at))), at);
                add(Double.doubleToLongBits(last));
            }
        }
    }

    /** Longer than what is copied between two safepoints. */
    static void longCopies() {
        int[] ints = new int[3_000_000];
        for (int i = 0; i < ints.length; i++) ints[i] = i;
        System.arraycopy(ints, 0, ints, 5, ints.length - 5);
        System.arraycopy(ints, 9, ints, 0, ints.length - 9);
        MemorySegment segment = MemorySegment.ofArray(ints.clone());
        MemorySegment.copy(segment, 0, segment, 12, 5_000_000);
        MemorySegment.copy(segment, JAVA_INT, 20, segment, JAVA_INT.withOrder(java.nio.ByteOrder.BIG_ENDIAN), 4, 700_000);
        segment.asSlice(7_000_001, 2_500_000).fill((byte) 7);
        System.out.println("long copies: " + Arrays.hashCode(segment.toArray(JAVA_INT)));
    }

    static long readForEver(MemorySegment segment, long trips) {
        long sum = 0;
        for (long i = 0; i < trips; i++) sum += segment.get(JAVA_INT, i & 0xfff0);
        return sum;
    }

    /** The compiled loop tests the arena only once, and its memory is unmapped. */
    static void closeWhileReading() throws Exception {
        Arena arena = Arena.ofShared();
        MemorySegment segment = arena.allocate(40 << 20);
        CountDownLatch isReading = new CountDownLatch(1);
        Thread reader = Thread.ofPlatform().start(() -> {
            try {
                for (int i = 0; i < 2000; i++) readForEver(segment, 20);
                isReading.countDown();
                readForEver(segment, Long.MAX_VALUE);
            } catch (IllegalStateException e) {
                System.out.println("the reader sees that the arena is closed");
            }
        });
        isReading.await();
        Thread.sleep(100);
        arena.close();
        reader.join();
    }

    static long check(Case action, int passes) throws Exception {
        long first = 0;
        for (int pass = 0; pass < passes; pass++) {
            random = new Random(11);
            hash = 0;
            for (int round = 0; round < 60; round++) action.run(round);
            require(hash == (first = pass == 0 ? hash : first), "another result in pass " + pass);
        }
        return first;
    }

    public static void main(String[] args) throws Exception {
        int passes = Integer.parseInt(args[0]);
        System.out.println("bits: " + check(Library::bits, passes));
        System.out.println("sorting: " + check(Library::sorting, passes));
        System.out.println("ciphers: " + check(Library::ciphers, passes));
        System.out.println("key exchange: " + check(Library::keyExchange, passes));
        System.out.println("strings: " + check(Library::strings, passes));
        System.out.println("alignment: " + check(Library::alignment, passes));
        System.out.println("memory: " + check(Library::memory, passes));
        System.out.println("arrays: " + check(Library::arrays, passes));
        System.out.println("scoped values: " + check(Library::scopedValues, passes));
        check(Library::mathematics, passes);
        longCopies();
        closeWhileReading();
    }
}
