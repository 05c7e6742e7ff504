import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/** Writes 200,000 elements, and none of them by an instruction of its own. */
public class Indirect {
    static final VarHandle ELEMENT = MethodHandles.arrayElementVarHandle(int[].class);

    static void add(int[] array, int index) {
        int unused = (int) ELEMENT.getAndAdd(array, index, 1);
    }

    /** Doing this twice, or not at all, leaves something else in the array. */
    static void shift(int[] array, int count) {
        System.arraycopy(array, 0, array, 1, count);
    }

    public static void main(String[] args) {
        int[] array = new int[8];
        long sum = 0;
        // The last of a trip's eight writes is an add in the first half of the run, and a copy in the second.
        for (int i = 0; i < 25_000; i++) {
            int late = i / 12_000 * (1 + i % 3);
            shift(array, 7 - late);
            add(array, 0);
            shift(array, late);
            sum = 31 * sum + array[i & 7];
        }
        System.out.println(sum);
    }
}
