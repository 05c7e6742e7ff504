import java.lang.reflect.Array;

/** Makes 2 + 30000 objects. A trip with n elements touches 5 n, in loops that become vectors or nothing at all. */
public class Strides {
    static Object sink;

    static void trip(int[] from, int[] to, int n) {
        for (int i = 0; i < n; i++) to[i] = from[i] + to[i];
        System.arraycopy(to, 0, from, 0, n);
        sink = Array.newInstance(String.class, n & 3);
    }

    public static void main(String[] args) {
        int[] from = new int[300], to = new int[300];
        for (int round = 0; round < 30_000; round++) trip(from, to, round % 300);
    }
}
