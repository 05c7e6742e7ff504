/** Loops that only count give what their trips would have given, at the ends of the ints too. */
public class jit_counting_loops {
    static long up(int from, int to) {
        int sum = 5, i = from;
        long wide = -3;
        for (; i < to; i++) {
            sum += 7;
            wide -= 1L << 33;
        }
        return wide + sum * 31L + i;
    }

    static long down(int from, int to) {
        long wide = 1;
        for (int i = from; i > to; i--) wide += 3;
        return wide;
    }

    /** The second loop starts where the first has ended, and the element is read where both have. */
    static int twice(int[] cells, int first, int second) {
        int i = 0, before = 0;
        for (; i < first; i++) before += 2;
        for (; i < second; i++) before--;
        return cells[i] + before;
    }

    static int nested(int outer, int inner) {
        int sum = 0;
        for (int i = 0; i < outer; i++) for (int j = 0; j < 100; j++) sum += 3;
        for (int i = 0; i < outer; i++) for (int j = i; j < inner; j++) sum++;
        return sum;
    }

    /** An addition of floats is no step. */
    static float rounding(int trips) {
        float sum = 16_777_200f;
        for (int i = 0; i < trips; i++) sum += 1f;
        return sum;
    }

    public static void main(String[] args) {
        int[] cells = new int[40];
        java.util.Arrays.setAll(cells, i -> i * i);
        long[] sums = new long[5];
        for (int i = 0; i < 20_000; i++) {
            int a = i % 37, b = i % 23, edge = i % 3 == 0 ? Integer.MAX_VALUE - 36 : i % 3 == 1 ? Integer.MIN_VALUE : -10;
            sums[0] = sums[0] * 3 + up(edge + a, edge + b);
            sums[1] = sums[1] * 3 + down(edge + a, edge + b);
            sums[2] = sums[2] * 3 + twice(cells, a, b);
            sums[3] = sums[3] * 3 + nested(i % 4, b);
            sums[4] = sums[4] * 3 + (long) rounding(a);
        }
        System.out.println(java.util.Arrays.toString(sums));
        System.out.println(up(Integer.MAX_VALUE, Integer.MIN_VALUE) + " " + down(Integer.MIN_VALUE, Integer.MAX_VALUE));
    }
}
