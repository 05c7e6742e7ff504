import static java.lang.foreign.ValueLayout.*;
import static java.nio.charset.StandardCharsets.*;
import static jdk.incubator.vector.VectorOperators.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.lang.ref.*;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.security.*;
import java.util.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.zip.*;
import javax.crypto.*;
import javax.crypto.spec.*;
import jdk.incubator.vector.*;

/**
 * The library's {@code @IntrinsicCandidate} methods that no other operation spends its time in, each through the public
 * method that is nearest to it. Those of Flight Recorder, continuations and non-volatile memory are left out.
 */
public class Candidates extends Breadth {
    public static void main(String[] args) throws Throwable {
        integers();
        floats();
        strings();
        objects();
        checksums();
        vectors();
        for (String name : args.length == 0 ? OPERATIONS.keySet() : List.of(args)) measure(name, OPERATIONS.get(name));
    }

    /** A batch that has its loop to itself, so that no profile is shared. */
    interface Over<T> { long run(T input) throws Throwable; }

    static <T> void add(String name, T input, Over<T> work) { add(name, () -> () -> work.run(input)); }

    static void integers() {
        add("reverseBits", longs(), xs -> {
            long sum = 0;
            for (long x : xs) sum = sum * 3 + Long.reverse(x) + Integer.reverse((int) x);
            return sum;
        });
        add("reverseBytes", longs(), xs -> {
            long sum = 0;
            for (long x : xs) sum = sum * 3 + Long.reverseBytes(x) + Short.reverseBytes((short) x) + Character.reverseBytes((char) x);
            return sum;
        });
        add("countBits", longs(), xs -> {
            long sum = 0;
            for (long x : xs) sum = sum * 3 + Long.bitCount(x) + Long.numberOfLeadingZeros(x) + Integer.numberOfTrailingZeros((int) x);
            return sum;
        });
        add("populationCount", longs(), xs -> {
            int sum = 0;
            for (long x : xs) sum += Long.bitCount(x);
            return sum;
        });
        add("compareUnsigned", longs(), xs -> {
            long sum = 0;
            for (long x : xs) sum = sum * 3 + Long.compareUnsigned(x, sum) + Integer.compareUnsigned((int) x, 77);
            return sum;
        });
        add("divideUnsigned", longs(), xs -> {
            long sum = 0;
            for (long x : xs) sum += Integer.divideUnsigned((int) x, (int) (x >>> 50) + 1) + Long.remainderUnsigned(x, (x >>> 40) + 1);
            return sum;
        });
        add("exactInts", ints(N), xs -> {
            int sum = 0;
            for (int x : xs) sum ^= Math.incrementExact(Math.negateExact(Math.subtractExact(Math.multiplyExact(x >> 20, 77), x >> 3)));
            return sum;
        });
        add("exactLongs", longs(), xs -> {
            long sum = 0;
            for (long x : xs) sum = Math.decrementExact(Math.addExact(sum >> 1, Math.multiplyExact(x >> 20, 77L)));
            return sum;
        });
        add("bigSquare", new BigInteger(2500, new Random(5)), number -> number.multiply(number).bitLength());
        add("characterKinds", String.join(" 7A", words(150)).toCharArray(), text -> {
            long sum = 0;
            for (char c : text) {
                sum += (Character.isDigit(c) ? 1 : 0) + (Character.isLowerCase(c) ? 2 : 0) + (Character.isUpperCase(c) ? 4 : 0)
                    + (Character.isWhitespace(c) ? 8 : 0);
            }
            return sum;
        });
    }

    static void floats() {
        double[] signed = Arrays.stream(doubles()).map(x -> x - 10).toArray(), out = new double[N];
        add("tan", signed, xs -> {
            for (int i = 0; i < N; i++) out[i] = Math.tan(xs[i]);
            return rounded(out[9]);
        });
        add("log10", doubles(), xs -> {
            for (int i = 0; i < N; i++) out[i] = Math.log10(xs[i]);
            return rounded(out[9]);
        });
        add("cbrt", signed, xs -> {
            for (int i = 0; i < N; i++) out[i] = Math.cbrt(xs[i]);
            return rounded(out[9]);
        });
        add("tanh", signed, xs -> {
            for (int i = 0; i < N; i++) out[i] = Math.tanh(xs[i]);
            return rounded(out[9]);
        });
        add("floorAndCeil", signed, xs -> {
            for (int i = 0; i < N; i++) out[i] = Math.floor(xs[i]) + Math.ceil(xs[i] * 3) + Math.rint(xs[i] * 5);
            return rounded(out[9]);
        });
        add("round", signed, xs -> {
            long sum = 0;
            for (double x : xs) sum = sum * 3 + Math.round(x) + Math.round((float) x * 3);
            return sum;
        });
        add("signs", signed, xs -> {
            for (int i = 0; i < N; i++) out[i] = Math.signum(xs[i]) + Math.copySign(3, xs[i]);
            return rounded(out[9]);
        });
        add("fma", signed, xs -> {
            for (int i = 0; i < N; i++) out[i] = Math.fma(xs[i], xs[i], 0.5);
            return rounded(out[9]);
        });
        add("floatKinds", signed, xs -> {
            long sum = 0;
            for (double x : xs) sum = sum * 3 + (Double.isInfinite(x) ? 1 : 0) + (Float.isFinite((float) x) ? 2 : 0) + Double.doubleToLongBits(x);
            return sum;
        });
        add("toHalfFloats", () -> {
            float[] floats = new float[N];
            short[] halves = new short[N];
            for (int i = 0; i < N; i++) floats[i] = (float) signed[i];
            return () -> {
                for (int i = 0; i < N; i++) halves[i] = Float.floatToFloat16(floats[i]);
                return halves[9];
            };
        });
    }

    static void strings() {
        String latin = String.join(" ", words(100)), wide = greek(100);
        add("builderChains", words(N), words -> {
            long sum = 0;
            for (int i = 0; i < N; i++) {
                sink = new StringBuilder().append(words[i]).append('=').append(i).toString();
                sum += new StringBuffer(words[i]).append("!").toString().charAt(2);
            }
            return sum;
        });
        add("intToString", ints(N), xs -> {
            for (int x : xs) sink = Integer.toString(x >> (x & 31));
            return 0;
        });
        add("equalStrings", new String[] {latin, new String(latin.toCharArray()), wide, new String(wide.toCharArray())}, texts -> {
            long sum = 0;
            for (int i = 0; i < 100; i++) sum += (texts[i & 3].equals(texts[i & 3 ^ 1]) ? 1 : 0) + texts[i & 3].compareTo(texts[i & 3 ^ 1]);
            return sum;
        });
        add("searchWideText", wide + "needle", text -> text.indexOf("needle") + text.indexOf('n') + text.indexOf("\u03b1\u03b1\u03b1\u03b1\u03b1"));
        add("narrowAndWiden", latin, text -> new String(text.toCharArray()).length() + new String(wide.toCharArray()).length());
        add("singleByteCharsets", latin, text -> ISO_8859_1.encode(text).limit() + US_ASCII.encode(text).limit() + text.getBytes(UTF_8).length);
        add("arrayHashes", ints(N), xs -> Arrays.hashCode(xs) + Arrays.hashCode(latin.toCharArray()) + Arrays.hashCode(latin.getBytes(UTF_8)));
    }

    static final VarHandle INTS = MethodHandles.arrayElementVarHandle(int[].class);

    static void objects() {
        add("boxes", ints(N), xs -> {
            long sum = 0;
            for (int x : xs) {
                Object[] boxes = {x > 0, (byte) x, (char) x, (short) x, x, (long) x, (float) x, (double) x};
                sum += (Short) boxes[3] + (Long) boxes[5] + (Character) boxes[2] + ((Double) boxes[7]).longValue();
            }
            return sum;
        });
        add("typeTests", new Object[] {"a", 1, new ArrayList<>(), new int[0]}, objects -> {
            Class<?>[] types = {CharSequence.class, java.lang.Number.class, List.class, Object.class, Comparable.class};
            long sum = 0;
            for (int i = 0; i < N; i++) {
                Class<?> type = types[i % 5];
                if (type.isInstance(objects[i & 3])) sum += type.cast(objects[i & 3]) == null ? 0 : 1;
                if (type.isAssignableFrom(types[i & 3])) sum += 2;
            }
            return sum;
        });
        add("copyObjects", words(24), words -> {
            for (int i = 0; i < N; i++) sink = i % 2 == 0 ? Arrays.copyOf(words, 30) : Arrays.copyOfRange(words, 2, 20, Object[].class);
            return 0;
        });
        add("shortCopies", bytes(64), bytes -> {
            byte[] to = new byte[64];
            for (int i = 0; i < N; i++) System.arraycopy(bytes, i & 31, to, i & 7, i % 13);
            return to[5];
        });
        add("atomics", new int[64], xs -> {
            for (int i = 0; i < N; i++) {
                INTS.getAndBitwiseOr(xs, i & 63, 1);
                INTS.setRelease(xs, i & 63, (int) INTS.getAndAdd(xs, i & 63, 2) & 1);
                VarHandle.fullFence();
            }
            return xs[3];
        });
        add("refersTo", new Reference<?>[] {new WeakReference<>(INTS), new PhantomReference<>(INTS, null)}, references -> {
            long sum = 0;
            for (int i = 0; i < N; i++) sum += references[i & 1].refersTo(null) || references[i & 1].get() == null ? 1 : 0;
            return sum;
        });
        add("permits", () -> () -> {
            for (int i = 0; i < N; i++) {
                LockSupport.unpark(Thread.currentThread());
                LockSupport.park();
            }
            return 0;
        });
        add("intStream", ints(N), xs -> IntStream.range(0, N).map(i -> xs[i] >> 4).sum());
    }

    static void checksums() {
        byte[] data = bytes(16 * N);
        ByteBuffer direct = ByteBuffer.allocateDirect(data.length).put(data);
        for (Checksum sum : List.of(new CRC32(), new CRC32C(), new Adler32())) {
            add("long" + sum.getClass().getSimpleName(), () -> () -> {
                sum.reset();
                sum.update(data);
                sum.update(direct.rewind());
                return sum.getValue();
            });
        }
        add("crcByByte", new CRC32(), sum -> {
            sum.reset();
            for (int i = 0; i < N; i++) sum.update(data[i]);
            return sum.getValue();
        });
        for (String name : List.of("MD5", "SHA-1", "SHA-256", "SHA-512")) {
            add("long" + name.replace("-", ""), () -> {
                MessageDigest digest = MessageDigest.getInstance(name);
                return () -> digest.digest(data)[3];
            });
        }
        for (String mode : List.of("CBC", "CTR")) {
            add("aes" + mode, () -> {
                Cipher[] both = {Cipher.getInstance("AES/" + mode + "/NoPadding"), Cipher.getInstance("AES/" + mode + "/NoPadding")};
                for (int i = 0; i < 2; i++) both[i].init(i + 1, new SecretKeySpec(bytes(16), "AES"), new IvParameterSpec(bytes(16)));
                byte[] hidden = new byte[data.length], shown = new byte[data.length];
                return () -> both[1].doFinal(hidden, 0, both[0].doFinal(data, 0, data.length, hidden), shown) + shown[9];
            });
        }
    }

    static final VectorSpecies<Integer> LANES = IntVector.SPECIES_256;
    static final VectorSpecies<Float> FLOATS = FloatVector.SPECIES_256;

    static void vectors() {
        int[] out = new int[1024], places = IntStream.range(0, 1024).map(i -> i * 37 % 1024).toArray();
        add("vectorScatter", ints(1024), xs -> {
            for (int i = 0; i < xs.length; i += LANES.length()) IntVector.fromArray(LANES, xs, i).addIndex(3).intoArray(out, 0, places, i);
            return out[9];
        });
        add("vectorSelect", ints(1024), xs -> {
            IntVector low = IntVector.fromArray(LANES, xs, 0), high = IntVector.fromArray(LANES, xs, 8);
            for (int i = 0; i < xs.length; i += LANES.length()) IntVector.fromArray(LANES, xs, i).selectFrom(low, high).intoArray(out, i);
            return out[9];
        });
        add("vectorMath", () -> {
            float[] xs = new float[1024], ys = new float[1024];
            for (int i = 0; i < xs.length; i++) xs[i] = i / 100f;
            return () -> {
                for (int i = 0; i < xs.length; i += FLOATS.length()) FloatVector.fromArray(FLOATS, xs, i).lanewise(EXP).pow(0.3f).intoArray(ys, i);
                return (long) (ys[900] * 100);
            };
        });
    }
}
