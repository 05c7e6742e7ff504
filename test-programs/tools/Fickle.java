/** Takes a new branch in each of its phases, so the optimized code of its hot loop is thrown away again and again. */
public class Fickle {
    static long mix(long state, int phase) {
        for (int i = 0; i < 100; i++) {
            state = state * state + 1;
            if (phase == 1) state ^= 3;
            if (phase == 2) state ^= 5;
            if (phase == 3) state ^= 7;
        }
        return state;
    }

    public static void main(String[] args) {
        long state = 0;
        for (int phase = 0; phase < 4; phase++) {
            for (int i = 0; i < 1_000_000; i++) state = mix(state, phase);
        }
        System.out.println(state);
    }
}
