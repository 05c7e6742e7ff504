import java.util.TreeSet;
import java.util.function.ToLongFunction;

/** A total in an array loop is a reduction only if nothing else in the loop sees it. */
public class jit_shared_accumulators {
    static long twoNames(int[] cells) {
        int p = 3, q = 5;
        for (int i = 0; i < cells.length; i++) {
            cells[i] ^= 1;
            p = q = p ^ q;
        }
        return p * 31L + q;
    }

    static long largerOfBoth(int[] cells) {
        int p = 3, q = 5;
        for (int i = 0; i < cells.length; i++) {
            cells[i] ^= 1;
            p = q = Math.max(p, q);
        }
        return p * 31L + q;
    }

    static long wideNames(long[] cells) {
        long p = 3, q = 5;
        for (int i = 0; i < cells.length; i++) {
            cells[i] ^= 1;
            p = q = p + q;
        }
        return p * 31 + q;
    }

    static long doubled(int[] cells) {
        int sum = 1;
        for (int i = 0; i < cells.length; i++) {
            cells[i] ^= 1;
            sum += sum;
        }
        return sum;
    }

    static long lagging(int[] cells) {
        int sum = 0, before = 0;
        for (int i = 0; i < cells.length; i++) {
            before = sum;
            sum += cells[i] | 1;
        }
        return sum * 31L + before;
    }

    static long sumOfSums(int[] cells) {
        int sum = 0, sums = 0;
        for (int i = 0; i < cells.length; i++) {
            sum += cells[i] | 1;
            sums += sum;
        }
        return sum * 31L + sums;
    }

    static long prefixes(int[] cells) {
        int[] partial = new int[cells.length];
        int sum = 0;
        for (int i = 0; i < cells.length; i++) partial[i] = sum += cells[i] | 1;
        return partial[11] * 31L + partial[cells.length - 1];
    }

    static long crossed(int[] cells) {
        int p = 1, q = 2;
        for (int i = 0; i < cells.length; i++) {
            int next = q + (cells[i] | 1);
            q = p + (cells[i] | 2 | 1);
            p = next;
        }
        return p * 31L + q;
    }

    static void run(String label, ToLongFunction<int[]> total) {
        int[] cells = new int[27];
        java.util.Arrays.setAll(cells, i -> i * i);
        TreeSet<Long> results = new TreeSet<>();
        for (int i = 0; i < 20_000; i++) results.add(total.applyAsLong(cells));
        System.out.println(label + " " + results);
    }

    public static void main(String[] args) {
        long[] wide = new long[27];
        run("two names", jit_shared_accumulators::twoNames);
        run("larger of both", jit_shared_accumulators::largerOfBoth);
        run("wide names", cells -> wideNames(wide));
        run("doubled", jit_shared_accumulators::doubled);
        run("lagging", jit_shared_accumulators::lagging);
        run("sum of sums", jit_shared_accumulators::sumOfSums);
        run("prefixes", jit_shared_accumulators::prefixes);
        run("crossed", jit_shared_accumulators::crossed);
    }
}
