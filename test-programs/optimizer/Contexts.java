import java.util.function.IntUnaryOperator;

/**
 * Hot methods that share helpers, whose own profiles are therefore of no use. The comments say what each method's refined
 * IR holds, as in Shapes.java. Some of them later meet what their context has never seen.
 */
public class Contexts {
    static IntUnaryOperator[] operators = {x -> x + 1, x -> x ^ 77, x -> x * 3, x -> x - 9, x -> ~x, x -> x << 2, x -> -x};
    static boolean[] choices = {false, true};
    static int sink;

    static int apply(IntUnaryOperator operator, int x) {
        return operator.applyAsInt(x);
    }

    static int maybeStore(boolean stores, int x) {
        if (stores) sink = x;
        return x + 2;
    }

    // has: Xor
    // lacks: Call
    static int oneOperator(int x) {
        for (int i = 0; i < 40; i++) x = apply(operators[1], x + i);
        return x;
    }

    // has: Call
    static int allOperators(int x) {
        for (int i = 0; i < 42; i++) x = apply(operators[i % 7], x + i);
        return x;
    }

    // lacks: Store
    static int neverStores(int x) {
        for (int i = 0; i < 40; i++) x = maybeStore(choices[i >> 8], x * 5);
        return x;
    }

    // has: Store
    static int storesLater(int x, int choice) {
        for (int i = 0; i < 40; i++) x = maybeStore(choices[choice], x * 5);
        return x;
    }

    static int changesLater(int x, int operator) {
        for (int i = 0; i < 40; i++) x = apply(operators[operator], x + i);
        return x;
    }

    public static void main(String[] args) {
        int x = 0;
        for (int i = 0; i < 60_000; i++) {
            x = maybeStore(i % 2 == 0, apply(operators[i % 7], x));
            int phase = i < 40_000 ? 0 : 1;
            if (i >= 10_000) x = changesLater(storesLater(neverStores(allOperators(oneOperator(x))), phase), 2 + phase) + sink;
        }
        System.out.println(x);
    }
}
