import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.MathContext;
import java.nio.*;
import java.security.*;
import java.security.spec.*;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.function.DoubleUnaryOperator;
import java.util.zip.*;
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
            add(Float.floatToFloat16(round % 2 == 0 ? Float.intBitsToFloat(0x7f800000 | (int) x) : reals[i]));
            add(Float.floatToRawIntBits(Float.float16ToFloat((short) (round % 2 == 0 ? 0x7c00 | x : x))));
            add(Float.floatToIntBits(Math.signum(reals[i])) + Double.doubleToLongBits(Math.signum(Double.longBitsToDouble(x))));
            for (int operation = 0; operation < 12; operation++) {
                try {
                    add(exact(operation, x, round < 40 ? y >> 40 : y));
                } catch (ArithmeticException e) {
                    add(e.getMessage().hashCode());
                }
            }
        }
    }

    static long exact(int operation, long x, long y) {
        int a = (int) x, b = (int) y;
        return switch (operation) {
            case 0 -> Math.addExact(x, y);
            case 1 -> Math.addExact(a, b);
            case 2 -> Math.subtractExact(x, y);
            case 3 -> Math.subtractExact(7, b);
            case 4 -> Math.multiplyExact(x, y);
            case 5 -> Math.multiplyExact(a, b);
            case 6 -> Math.multiplyExact(x, b) + Math.multiplyExact(a >> 16, b >> 16);
            case 7 -> Math.incrementExact(x) + Math.decrementExact(a);
            case 8 -> Math.negateExact(x);
            case 9 -> Math.negateExact(a);
            case 10 -> Math.addExact(x, 1L << 40);
            default -> Math.multiplyExact(a >> 15, b >> 16);
        };
    }

    static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);
    static final VarHandle INTS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);

    /** Loops that become vectors. Where one writes, it reads the same memory at a distance that depends on the round. */
    static void loops(int round) {
        byte[] data = bytes(700), other = round % 3 == 0 ? data : bytes(700);
        int near = round < 30 ? round : round * 3 - 60;
        long sum = 0;
        for (int i = near; i < 600; i += 8) sum ^= (long) LONGS.get(data, i) * 31 + i;
        for (int i = 0; i < 120; i++) INTS.set(other, 4 * i + near, (int) INTS.get(data, 4 * i + 20) + 1);
        for (int i = 500; i >= 4; i -= 4) INTS.set(data, i + 30, (int) INTS.get(other, i + near) >> round);
        for (int i = 0; i < 70; i++) LONGS.set(other, 8 * i, (long) data[i + near]);
        MemorySegment whole = MemorySegment.ofBuffer(DIRECT.clear()).copyFrom(MemorySegment.ofArray(data));
        MemorySegment shifted = whole.asSlice(near);
        for (int i = 0; i < 100; i++) shifted.setAtIndex(JAVA_INT_UNALIGNED, i, whole.getAtIndex(JAVA_INT, i + 5) * 3);
        IntBuffer view = (round < 45 ? ByteBuffer.wrap(other) : DIRECT).asIntBuffer();
        for (int i = 0; i < 100; i++) view.put(i + round % 4, view.get(i) + DIRECT.getInt(8) + other[8]);
        for (int i = 0; i < 100; i++) sum += whole.getAtIndex(JAVA_SHORT, i);
        add(sum + Arrays.hashCode(data) + 3L * Arrays.hashCode(other) + whole.asSlice(0, 700).asByteBuffer().hashCode());
    }

    static void numberLoops(int round) {
        long[] bits = random.longs(90).toArray();
        double[] reals = new double[90], edges = {0, -0.0, 2.5, -0.5, Double.NaN, Double.POSITIVE_INFINITY, 0x1p31, -0x1p52};
        Arrays.setAll(reals, i -> i % 3 == 0 ? edges[random.nextInt(8)] : random.nextGaussian() * 99);
        float[] floats = new float[90];
        short[] halves = new short[90];
        int[] ints = new int[90];
        for (int i = 0; i < 90; i++) halves[i] = (short) bits[i];
        for (int i = 0; i < 90; i++) floats[i] = Float.float16ToFloat(halves[i]);
        for (int i = 0; i < 90; i++) halves[i] = Float.floatToFloat16(Float.intBitsToFloat((int) bits[i]));
        for (int i = 0; i < 90; i++) ints[i] = (int) reals[i] + (int) floats[i] + Long.bitCount(bits[i]);
        for (int i = 0; i < 90; i++) bits[i] = Long.rotateLeft(bits[i], ints[i]) * (bits[i] >> round) + (bits[i] >> 9);
        for (int i = 0; i < 90; i++) reals[i] = Math.fma(Math.floor(reals[i]), Math.signum(reals[i]), Math.ceil(reals[i]) - Math.rint(reals[i]));
        add(Arrays.deepHashCode(new Object[] {bits, reals, floats, halves, ints}));
    }

    static void encodings(int round) {
        byte[] data = bytes(round * 7), text = (round % 2 == 0 ? Base64.getEncoder() : Base64.getMimeEncoder()).encode(data);
        byte[] forUrls = Base64.getUrlEncoder().encode(data);
        require(Arrays.equals(data, Base64.getMimeDecoder().decode(text)) && Arrays.equals(data, Base64.getUrlDecoder().decode(forUrls)), round);
        if (round > 0) forUrls[random.nextInt(forUrls.length)] = (byte) random.nextInt();
        try {
            add(Arrays.hashCode(text) + Arrays.hashCode(Base64.getUrlDecoder().decode(forUrls)));
        } catch (IllegalArgumentException e) {
            add(e.getMessage().hashCode());
        }
        for (Checksum sum : new Checksum[] {new CRC32(), new CRC32C()}) {
            sum.update(round - 30);
            sum.update(text);
            add(sum.getValue());
        }
    }

    static void signatures(int round) throws Exception {
        if (round % 20 != 0) return;
        SecureRandom seeded = SecureRandom.getInstance("SHA1PRNG");
        seeded.setSeed(random.nextLong());
        KeyPairGenerator generator = KeyPairGenerator.getInstance("ML-DSA");
        generator.initialize(new NamedParameterSpec("ML-DSA-" + List.of(44, 65, 87).get(round / 20)), seeded);
        KeyPair keys = generator.generateKeyPair();
        Signature signer = Signature.getInstance("ML-DSA");
        signer.initSign(keys.getPrivate(), seeded);
        byte[] signature = signer.sign();
        signer.initVerify(keys.getPublic());
        require(signer.verify(signature), "another signature");
        add(Arrays.hashCode(keys.getPrivate().getEncoded()) + 3L * Arrays.hashCode(signature));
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
        long[] few = random.longs(6).toArray();
        System.arraycopy(few, round % 3, few, 1, 4);
        add(Arrays.hashCode(few));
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
        require(Math.abs(Math.pow(x, round % 9) - exact) <= Math.ulp(exact) && Math.pow(3, round % 33) == BigDecimal.valueOf(3).pow(round % 33).longValue(), x);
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
        MemorySegment.copy(segment, JAVA_INT, 20, segment, JAVA_INT.withOrder(ByteOrder.BIG_ENDIAN), 4, 700_000);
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
        System.out.println("loops: " + check(Library::loops, passes) + " " + check(Library::numberLoops, passes));
        System.out.println("encodings: " + check(Library::encodings, passes));
        System.out.println("signatures: " + check(Library::signatures, passes / 4));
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
