import static jdk.incubator.vector.VectorOperators.*;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.reflect.Array;
import java.util.*;
import jdk.incubator.vector.*;
import jdk.incubator.vector.Vector;

/**
 * Runs the Vector API's operations on random and boundary values, first in the interpreter and so by the library's Java
 * code, and then until they are compiled. The results must not change.
 *
 * <p>The arguments are a number of passes and species such as {@code int:256}. Older JDKs get this file without the
 * lines that end by naming a newer one.
 */
public class VectorApi {
    static final int INPUTS = 12, GROUPS = 14;
    static final Random RANDOM = new Random(7);

    interface Operation { Object run(int group, Object first, Object second, long bits); }

    /** The compiler needs a constant species, so each gets a copy of this class. */
    @SuppressWarnings({"rawtypes", "unchecked"})
    static final class Operations implements Operation {
        static final VectorSpecies S = species;
        static final boolean IS_FLOATING = S.elementType() == float.class || S.elementType() == double.class;

        static Vector v(Object array) { return S.fromArray(array, 1); }
        static VectorMask m(long bits) { return VectorMask.fromLong(S, bits); }
        static Object all(Vector... vectors) {
            Object[] arrays = new Object[vectors.length];
            for (int i = 0; i < arrays.length; i++) arrays[i] = vectors[i].toArray();
            return arrays;
        }

        static Object all(VectorMask mask) {
            return new Object[] {mask.toLong(), mask.trueCount(), mask.firstTrue(), mask.lastTrue(), mask.anyTrue(),
                    mask.allTrue(), mask.laneIsSet(S.length() - 1), mask.toArray()};
        }

        /** The vectors live across polls and a call, and the last trip takes a branch that has never been taken. */
        static Object loop(Object first, Object second, long bits) {
            Vector sum = v(first), step = v(second);
            VectorMask greater = sum.compare(GT, step);
            for (int i = 0; i < 9; i++) {
                sum = sum.add(step).blend(step, greater);
                greater = greater.not().and(sum.compare(NE, step));
                if (i == 4) sink = System.nanoTime();
                if (i == 6) sink = new int[100];
                if (i == 8 && isLastPass) sink = sum.toString();
            }
            return new Object[] {sum.toArray(), greater.toArray()};
        }

        static Object masked(Object first, Object second, long bits) {
            int last = Array.getLength(first) - 1;
            VectorMask mask = m(bits), inRange = S.indexInRange(last, last + 1);
            if (first instanceof int[] ints) {
                int[] out = ints.clone();
                IntVector.fromArray(S, (int[]) second, 1, mask).intoArray(out, 2, mask.not());
                IntVector.fromArray(S, ints, last, inRange).add(1).intoArray(out, last, inRange);
                return new Object[] {out, ((IntVector) v(first)).withLane(0, 5).lane(S.length() - 1)};
            } else if (first instanceof byte[] bytes) {
                byte[] out = bytes.clone();
                ByteVector.fromArray(S, (byte[]) second, 1, mask).intoArray(out, 2, mask.not());
                ByteVector.fromArray(S, bytes, last, inRange).neg().intoArray(out, last, inRange);
                return new Object[] {out, ((ByteVector) v(first)).withLane(0, (byte) 5).lane(S.length() - 1)};
            } else if (first instanceof double[] doubles) {
                double[] out = doubles.clone();
                DoubleVector.fromArray(S, (double[]) second, 1, mask).intoArray(out, 2, mask.not());
                return new Object[] {out, ((DoubleVector) v(first)).withLane(0, 5).lane(S.length() - 1)};
            }
            return S.loadMask(mask.toArray(), 0).toLong();
        }

        /** Some of the indices are the same. */
        static Object mapped(Object first, Object second, long bits) {
            int[] map = new int[S.length() + 2];
            for (int i = 0; i < map.length; i++) map[i] = (int) ((bits >>> i) % S.length() + S.length()) % S.length();
            if (first instanceof int[] ints) {
                int[] out = ints.clone();
                IntVector.fromArray(S, (int[]) second, 1, map, 2).intoArray(out, 2, map, 0, m(bits));
                return new Object[] {out, IntVector.fromArray(S, ints, 0, map, 1, m(bits)).toArray()};
            } else if (first instanceof double[] doubles && S.length() > 1) {
                double[] out = doubles.clone();
                DoubleVector.fromArray(S, (double[]) second, 1, map, 2, m(bits)).intoArray(out, 2, map, 0);
                return new Object[] {out, DoubleVector.fromArray(S, doubles, 0, map, 1).toArray()};
            }
            return 0;
        }

        @Override
        public Object run(int group, Object a, Object b, long bits) {
            return switch (group) {
                case 0 -> arithmetic(a, b, bits);
                case 1 -> extremes(a, b, bits);
                case 2 -> IS_FLOATING ? floating(a, b, bits) : bitwise(a, b, bits);
                case 3 -> IS_FLOATING ? 0 : shifts(a, b, bits);
                case 4 -> comparisons(a, b, bits);
                case 5 -> masks(a, b, bits);
                case 6 -> reductions(a, b, bits);
                case 7 -> shuffles(a, b, bits);
                case 8 -> narrowing(a, b, bits);
                case 9 -> widening(a, b, bits);
                case 10 -> loop(a, b, bits);
                case 11 -> newer(a, b, bits); // JDK 25
                case 12 -> mapped(a, b, bits);
                default -> masked(a, b, bits);
            };
        }

        static Object arithmetic(Object a, Object b, long bits) {
            Vector x = v(a), y = v(b);
            return all(x.add(y), x.sub(y, m(bits)), x.mul(y), x.neg(), x.abs(), x.lanewise(ADD, (byte) bits));
        }

        static Object extremes(Object a, Object b, long bits) {
            Vector x = v(a), y = v(b);
            return all(x.min(y), x.max(y), x.blend(y, m(bits)), S.zero(), S.broadcast((byte) bits));
        }

        static Object floating(Object a, Object b, long bits) {
            Vector x = v(a), y = v(b);
            return all(x.div(y), x.lanewise(SQRT), x.lanewise(FMA, y, x), x.lanewise(FMA, y, y, m(bits)));
        }

        static Object bitwise(Object a, Object b, long bits) {
            Vector x = v(a), y = v(b);
            return all(x.lanewise(AND, y), x.lanewise(OR, y), x.lanewise(XOR, y), x.lanewise(NOT));
        }

        static Object shifts(Object a, Object b, long bits) {
            Vector x = v(a), y = v(b);
            return all(x.lanewise(LSHL, 3), x.lanewise(ASHR, 5), x.lanewise(LSHR, 7), x.lanewise(ROL, 2),
                    x.lanewise(ASHR, (byte) bits), x.lanewise(ROR, (byte) bits), x.lanewise(LSHL, y), x.lanewise(ASHR, y));
        }

        static Object comparisons(Object a, Object b, long bits) {
            Vector x = v(a), y = v(b);
            return new long[] {x.eq(y).toLong(), x.compare(NE, y).toLong(), x.lt(y).toLong(), x.compare(LE, y).toLong(),
                    x.compare(GT, y, m(bits)).toLong(), x.compare(GE, y).toLong(), x.test(IS_NEGATIVE).toLong()};
        }

        static Object masks(Object a, Object b, long bits) {
            VectorMask less = v(a).lt(v(b));
            return new Object[] {all(less.or(m(bits))), all(less.and(m(bits)).not()), S.maskAll(bits < 0).toLong()};
        }

        static Object reductions(Object a, Object b, long bits) {
            Vector x = v(a);
            return new long[] {x.reduceLanesToLong(ADD), x.reduceLanesToLong(MUL), x.reduceLanesToLong(MIN),
                    x.reduceLanesToLong(MAX, m(bits)), IS_FLOATING ? 0 : x.reduceLanesToLong(XOR),
                    IS_FLOATING ? 0 : x.reduceLanesToLong(AND, m(bits))};
        }

        static Object shuffles(Object a, Object b, long bits) {
            Vector x = v(a), y = v(b);
            VectorShuffle shuffle = S.iotaShuffle((int) bits & 7, 3, true);
            return all(x.rearrange(shuffle), x.rearrange(shuffle, m(bits)), x.slice(S.length() / 2, y),
                    shuffle.toVector().selectFrom(y), x.reinterpretAsBytes());
        }

        static Object newer(Object a, Object b, long bits) { // JDK 25
            Vector x = v(a), y = v(b); // JDK 25
            if (IS_FLOATING) return all(x.compress(m(bits)), x.expand(m(bits))); // JDK 25
            return all(x.compress(m(bits)), x.expand(m(bits)), x.lanewise(BIT_COUNT), x.lanewise(UMIN, y), // JDK 25
                    x.lanewise(REVERSE_BYTES), x.selectFrom(y, x), // JDK 25
                    x.lanewise(UMAX, y), x.compare(ULT, y).toVector(), x.compare(UGE, y).toVector()); // JDK 25
        } // JDK 25

        static final VectorSpecies BYTES = S.withLanes(byte.class), SHORTS = S.withLanes(short.class),
                INTS = S.withLanes(int.class), LONGS = S.withLanes(long.class), FLOATS = S.withLanes(float.class),
                DOUBLES = S.withLanes(double.class);

        static Object narrowing(Object a, Object b, long bits) {
            Vector x = v(a);
            return all(x.castShape(BYTES, 0), x.castShape(SHORTS, 0), x.castShape(INTS, 0));
        }

        static Object widening(Object a, Object b, long bits) {
            Vector x = v(a);
            return all(x.castShape(LONGS, 0), x.castShape(FLOATS, 0), x.castShape(DOUBLES, 0));
        }
    }

    static VectorSpecies<?> species;
    static boolean isLastPass;
    static Object sink;

    static Object input(Class<?> type, int length) {
        long[] integers = {0, 1, -1, Byte.MIN_VALUE, Short.MIN_VALUE, Integer.MIN_VALUE, Integer.MAX_VALUE, Long.MIN_VALUE};
        double[] reals = {0, -0.0, 1, Double.NaN, Double.NEGATIVE_INFINITY, 0x1p31, -0x1p63, Float.MIN_VALUE};
        Object array = Array.newInstance(type, length);
        int share = RANDOM.nextInt(3);
        for (int i = 0; i < length; i++) {
            boolean isEdge = RANDOM.nextInt(2) < share;
            long integer = isEdge ? integers[RANDOM.nextInt(8)] : RANDOM.nextLong();
            double real = isEdge ? reals[RANDOM.nextInt(8)] : RANDOM.nextGaussian() * 300;
            if (array instanceof byte[] bytes) bytes[i] = (byte) integer;
            if (array instanceof short[] shorts) shorts[i] = (short) integer;
            if (array instanceof int[] ints) ints[i] = (int) integer;
            if (array instanceof long[] longs) longs[i] = integer;
            if (array instanceof float[] floats) floats[i] = (float) real;
            if (array instanceof double[] doubles) doubles[i] = real;
        }
        return array;
    }

    static void check(String name, int passes) throws Throwable {
        String[] parts = name.split(":");
        Class<?> lane = Map.of("byte", byte.class, "short", short.class, "int", int.class, "long", long.class, "float",
                float.class, "double", double.class).get(parts[0]);
        species = VectorSpecies.of(lane, VectorShape.forBitSize(Integer.parseInt(parts[1])));
        byte[] code = VectorApi.class.getResourceAsStream("VectorApi$Operations.class").readAllBytes();
        Lookup copy = MethodHandles.lookup().defineHiddenClass(code, true);
        Operation operations = (Operation) copy.lookupClass().getDeclaredConstructor().newInstance();
        Object[] arrays = new Object[INPUTS + 1];
        Arrays.setAll(arrays, i -> input(species.elementType(), species.length() + 3));
        long[] bits = RANDOM.longs(INPUTS).toArray();
        bits[0] = 0;
        bits[1] = -1;
        Object[][] first = new Object[GROUPS][INPUTS];
        for (int pass = 0; pass < passes; pass++) {
            isLastPass = pass == passes - 1;
            for (int group = 0; group < GROUPS; group++) {
                for (int i = 0; i < INPUTS; i++) {
                    Object[] result = {operations.run(group, arrays[i], arrays[i + 1], bits[i])};
                    if (pass == 0) first[group][i] = result;
                    if (!Objects.deepEquals(result, first[group][i])) {
                        throw new AssertionError("%s, group %d, pass %d: %s became %s".formatted(name, group, pass,
                                Arrays.deepToString((Object[]) first[group][i]), Arrays.deepToString(result)));
                    }
                }
            }
        }
        System.out.println(name + " " + Arrays.deepHashCode(first));
    }

    public static void main(String[] args) throws Throwable {
        for (int i = 1; i < args.length; i++) check(args[i], Integer.parseInt(args[0]));
    }
}
