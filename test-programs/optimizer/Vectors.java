import java.lang.invoke.*;
import java.nio.*;
import java.util.Arrays;
import java.util.Random;

/**
 * Loops that run on vectors, and loops that must not. The comments say what each method's IR holds, as in Shapes.java.
 * Once they are hot, they get every length up to several vectors, and arrays that overlap. The argument is the length
 * with which they get hot, from which the compiler chooses the width of the vectors.
 */
public class Vectors {
    // has: VectorStore
    static void down(int[] to, int[] from, int count) {
        for (int i = count - 1; i >= 0; i--) to[i] = from[i] * 3 - to[i];
    }

    // has: VectorStore
    static void bytes(byte[] to, byte[] from, int count) {
        for (int i = 0; i < count; i++) to[i] += (byte) (-from[i] ^ 9);
    }

    // has: VectorStore
    static void atOffsets(int[] to, int toStart, int[] from, int fromStart, int count) {
        for (int i = 0; i < count; i++) to[toStart + i] = from[fromStart + i] + 1;
    }

    // has: VectorStore
    static void downAtOffsets(short[] to, int toStart, short[] from, int fromStart, int count) {
        for (int i = count; i > 0; i--) to[toStart + i - 1] = (short) (from[fromStart + i - 1] * 5);
    }

    // has: VectorStore
    // loop lacks: RangeCheck
    static int twoIndices(char[] to, int at, byte[] from, int count) {
        for (int i = 0; i < count; i++) to[at++] = (char) (from[i] & 0xff);
        return at;
    }

    // has: Convert(Char)
    static void narrowed(byte[] to, char[] from, int count) {
        for (int i = 0; i < count; i++) to[i] = (byte) (from[i] >> 5);
    }

    // has: Convert(Short)
    static void halved(short[] values, int count) {
        for (int i = 0; i < count; i++) values[i] = (short) ((values[i] >> 1) + (byte) values[i]);
    }

    // has: Reduce(Add)
    static long wideSum(int[] values, int count) {
        long total = 1;
        for (int i = 0; i < count; i++) total += values[i] - 2 * (values[i] & 0xffffffffL);
        return total;
    }

    // has: Convert(Long)
    static void highHalves(int[] to, long[] from, int count) {
        for (int i = 0; i < count; i++) to[i] = (int) (from[i] >>> 29) + Integer.rotateLeft(to[i], 7);
    }

    // has: Convert(Double)
    static void scaled(float[] to, int[] from, double[] factors, int count) {
        for (int i = 0; i < count; i++) to[i] = (float) (from[i] * factors[i] + to[i]) / (float) from[i];
    }

    // has: Numbers
    static void ramp(int[] to, int count) {
        for (int i = count - 1; i >= 0; i--) to[i] += i * i;
    }

    // has: Compare(Equal)
    static int matches(byte[] values, int count) {
        int found = 0;
        for (int i = 0; i < count; i++) if ((values[i] & 31) == 3) found++;
        return found;
    }

    // has: Reduce(Max)
    static int greatest(int[] values, int count) {
        int greatest = -5;
        for (int i = 0; i < count; i++) if (values[i] > greatest) greatest = values[i];
        return greatest;
    }

    // has: Compare(Less)
    static void clamped(byte[] to, short[] from, int count) {
        for (int i = 0; i < count; i++) {
            int value = from[i] >> 6;
            to[i] = (byte) (value < 0 ? 0 : value > 255 ? 255 : value);
        }
    }

    // has: Vector Compare
    static long aboveZero(double[] values, int[] weights, int count) {
        int some = 0;
        long more = 0;
        for (int i = 0; i < count; i++) {
            int weight = weights[i];
            if (values[i] > 0) some -= weight;
            if (Integer.compareUnsigned(weight, 1 << 30) < 0) more += weight;
        }
        return some + more;
    }

    // has: Vector Compare
    static void rectified(float[] values, long[] signs, int count) {
        for (int i = 0; i < count; i++) {
            float value = values[i];
            values[i] = signs[i] < 0 || value <= 0.25f ? Math.max(-value, 0f) : value;
        }
    }

    // has: Vector Binary(Shl)
    // has: Vector Binary(Add)
    // lacks: Vector Compare
    static long eitherWay(long[] values, boolean isShifted, int count) {
        long total = 0;
        for (int i = 0; i < count; i++) total ^= isShifted ? values[i] << 3 : values[i] + 1;
        return total;
    }

    // lacks: Vector
    static void runningSum(int[] values, int count) {
        for (int i = 1; i < count; i++) values[i] += values[i - 1];
    }

    // lacks: Vector
    static void someStored(int[] values, int count) {
        for (int i = 0; i < count; i++) if ((values[i] & 1) == 0) values[i] = i;
    }

    // has: Vector Convert(Float)
    static void truncated(int[] to, float[] from, int count) {
        for (int i = 0; i < count; i++) to[i] ^= (int) (from[i] * 1e10f);
    }

    // has: Vector Unary(Floor)
    // has: Vector Unary(ReverseBytes)
    static void rounded(int[] values, int count) {
        for (int i = 0; i < count; i++) values[i] = Integer.reverseBytes((int) Math.floor(values[i] / 7.0));
    }

    static final VarHandle INTS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);

    // has: VectorStore
    static void viewed(byte[] bytes, int count) {
        for (int at = 0; at < 4 * count; at += 4) INTS.set(bytes, at, (int) INTS.get(bytes, at) + at);
    }

    // loop lacks: Load java.nio
    static void buffered(ByteBuffer buffer, int count) {
        for (int at = 0; at < 4 * count; at += 4) buffer.putInt(at, buffer.getInt(at) + at);
    }

    // lacks: Vector
    static int cappedSum(byte[] values, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) if (total < 200) total += values[i];
        return total;
    }

    static final Random RANDOM = new Random(1);
    static final double[] ODD = {Double.NaN, -0.0, 0.0, Double.POSITIVE_INFINITY, 1e-310, 0.25};
    static long checksum;

    static void round(int count, int shift, boolean overlaps) {
        int length = count + 80;
        long[] longs = new long[length];
        double[] doubles = new double[length];
        float[] floats = new float[length];
        int[] ints = new int[length], more = new int[length];
        short[] shorts = new short[length];
        char[] chars = new char[length];
        byte[] bytes = new byte[length], moreBytes = new byte[length];
        for (int i = 0; i < length; i++) {
            long bits = longs[i] = RANDOM.nextLong();
            floats[i] = (float) (doubles[i] = bits % 11 == 0 ? ODD[i % ODD.length] : RANDOM.nextGaussian());
            more[i] = (int) (bits >> 20);
            bytes[i] = (byte) (shorts[i] = (short) (ints[i] = (int) bits));
        }
        down(ints, more, count);
        atOffsets(ints, 40, overlaps ? ints : more, shift, count);
        downAtOffsets(shorts, 40, overlaps ? shorts : shorts.clone(), shift, count);
        checksum += twoIndices(chars, shift, bytes, count);
        narrowed(moreBytes, chars, count);
        bytes(bytes, overlaps ? bytes : moreBytes, count);
        halved(shorts, count);
        highHalves(more, longs, count);
        ramp(ints, count);
        clamped(moreBytes, shorts, count);
        rectified(floats, longs, count);
        checksum = checksum * 31 + Arrays.hashCode(floats);
        scaled(floats, ints, doubles, count);
        long[] results = {
            wideSum(ints, count), matches(bytes, count), greatest(more, count), aboveZero(doubles, more, count),
            eitherWay(longs, shift % 2 == 0, count), cappedSum(bytes, count), Arrays.hashCode(ints), Arrays.hashCode(more),
            Arrays.hashCode(floats), Arrays.hashCode(shorts), Arrays.hashCode(chars), Arrays.hashCode(bytes),
            Arrays.hashCode(moreBytes)
        };
        runningSum(ints, count);
        someStored(ints, count);
        truncated(ints, floats, count);
        rounded(ints, count);
        ByteBuffer buffer = ByteBuffer.allocate(4 * count);
        viewed(buffer.array(), count);
        buffered(buffer, count);
        checksum += buffer.hashCode();
        checksum = (checksum * 31 + Arrays.hashCode(results)) * 31 + Arrays.hashCode(ints);
    }

    public static void main(String[] args) {
        int usual = Integer.parseInt(args[0]);
        for (int round = 0; round < Math.min(300, 600_000 / usual); round++) round(usual + round % 7, round % 80, false);
        for (int count = 0; count < 400; count++) round(count, count * 7 % 80, count % 3 != 0);
        round(70_000, 1, false);
        System.out.println(checksum);
    }
}
