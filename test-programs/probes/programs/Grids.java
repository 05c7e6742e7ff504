import java.lang.reflect.Array;

/** Makes arrays of arrays 20,000 times over. */
public class Grids {
    static Object made;

    static void full() { made = new int[2][3][4]; }

    static void partial() { made = new int[2][3][]; }

    static void empty() { made = new int[2][0][4]; }

    static void reflective(int[] lengths) { made = Array.newInstance(int.class, lengths); }

    public static void main(String[] args) {
        int[] lengths = {3, 1, 4};
        for (int round = 0; round < 20_000; round++) {
            full();
            partial();
            empty();
            reflective(lengths);
        }
    }
}
