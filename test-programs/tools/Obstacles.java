import java.util.function.IntUnaryOperator;

/** One hot loop that is slow for each of the reasons that a profile can name, after a little that optimizes well. */
public class Obstacles {
    record Pair(int first, int second) {}

    static Pair last;

    static int scatter(int[] values, int[] order, IntUnaryOperator[] steps) {
        int sum = 0;
        for (int i = 0; i < order.length; i++) {
            int value = values[order[i]];
            Pair pair = new Pair(value, sum);
            last = pair;
            sum += steps[i & 7].applyAsInt(value);
        }
        return sum;
    }

    static int tidy(int first, int second) {
        Pair pair = new Pair(first, second);
        synchronized (pair) {
            return Integer.bitCount(pair.first() + pair.second());
        }
    }

    /** The argument is the number of calls of the hot loop. */
    public static void main(String[] args) {
        IntUnaryOperator[] steps = {
            x -> x + 1, x -> x + 2, x -> x + 3, x -> x + 4, x -> x + 5, x -> x + 6, x -> x + 7, x -> x + 8
        };
        int[] values = new int[1000];
        int[] order = new int[values.length];
        for (int i = 0; i < order.length; i++) order[i] = i * 7 % order.length;
        int total = 0;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) total += scatter(values, order, steps) + tidy(i, total);
        System.out.println(total);
    }
}
