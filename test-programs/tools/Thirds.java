/** Spends 60%, 30% and 10% of its time in three small methods, which all get inlined into one. */
public class Thirds {
    static long most(long state, int steps) {
        for (int i = 0; i < steps; i++) state = state * state + 1;
        return state;
    }

    static long some(long state, int steps) {
        for (int i = 0; i < steps; i++) state = state * state + 3;
        return state;
    }

    static long least(long state, int steps) {
        for (int i = 0; i < steps; i++) state = state * state + 5;
        return state;
    }

    static long round(long state, int steps) {
        return least(some(most(state, 6 * steps), 3 * steps), steps);
    }

    /** The argument is the number of rounds, each of which takes about a tenth of a second. */
    public static void main(String[] args) {
        long state = 0;
        for (int i = 0; i < 30_000; i++) state = round(state, 10);
        System.out.println("warm");
        for (int i = Integer.parseInt(args[0]); i > 0; i--) state = round(state, 8_000_000);
        System.out.println(state);
    }
}
