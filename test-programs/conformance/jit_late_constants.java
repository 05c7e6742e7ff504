import java.util.function.IntToLongFunction;

/** A value that turns out to be a constant only after some optimization is treated like any other constant. */
public class jit_late_constants {
    static final class Box { int value; }

    static final int[] CELLS = new int[200];
    static volatile int calls;

    /** Gives `value`, which shows only once the box is gone and then the loop's phi. */
    static int late(int value, int trips) {
        Box zero = new Box();
        calls++;
        for (int rest = trips; rest != 0; rest >>>= 4) value += zero.value;
        return value;
    }

    static int either(int choice, int even, int odd) {
        return (choice & 1) == 0 ? even : odd;
    }

    static long shiftedIndex(int trips) {
        int count = late(-31, trips);
        long sum = 0;
        try {
            for (int i = 0; i < trips; i++) sum += CELLS[i << count];
        } catch (ArrayIndexOutOfBoundsException e) {
            sum = -sum;
        }
        return sum;
    }

    /** As a long, the shifted counter would be zero. */
    static long shiftedAway(int start, int trips) {
        int count = late(-1, trips);
        long sum = 0;
        try {
            for (int i = start; i <= start + trips; i++) sum += CELLS[i << count] + 1;
        } catch (ArrayIndexOutOfBoundsException e) {
            sum = -sum;
        }
        return sum;
    }

    static long shiftedLanes(int seed) {
        int count = late(33, seed);
        long sum = 0;
        for (int i = 0; i < 64; i++) sum ^= CELLS[i];
        int total = 0;
        for (int i = 0; i < 64; i++) total += CELLS[i] << count ^ CELLS[i] >>> -count;
        return sum + total;
    }

    static long divided(int dividend) {
        int minusOne = late(-1, dividend), seven = late(7, dividend);
        return dividend / minusOne + dividend % minusOne + dividend / seven + (long) dividend % seven;
    }

    static long switched(int seed) {
        switch (late(3, seed)) {
            case 0: return seed;
            case 1: return seed * 3L;
            case 2: return seed * 5L;
            case 3: return seed * 7L;
            case 4: return seed * 11L;
            case 5: return seed * 13L;
            default: return -1;
        }
    }

    static void run(String label, IntToLongFunction trip) {
        long total = 0;
        for (int i = 0; i < 40_000; i++) total = 31 * total + trip.applyAsLong(i);
        System.out.println(label + " " + total);
    }

    public static void main(String[] args) {
        java.util.Arrays.setAll(CELLS, i -> i * 0x9e3779b9);
        run("zeros", i -> either(i, late(0, i), 0));
        run("ones", i -> either(i, late(1, i), 1));
        run("both constant", i -> late(4, i) < late(9, i) ? Math.min(late(2, i), 5) : late(6, i) - 6);
        run("constant on the left", i -> late(5, i) * i + (late(8, i) - i) + (late(1, i) << i));
        run("shifted index", i -> shiftedIndex(i < 39_000 ? 20 : 120));
        run("shifted away", i -> shiftedAway(2 * i, i < 39_000 ? 0 : 8));
        run("shifted lanes", jit_late_constants::shiftedLanes);
        run("divided", i -> divided(i == 39_999 ? Integer.MIN_VALUE : i - 20_000));
        run("switched", jit_late_constants::switched);
    }
}
