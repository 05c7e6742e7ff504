/** Loads in loops that are safe only behind a test, which a compiler must not move above it. */
public class jit_hoisting {
    static final class Box {
        int[] values;
        Object thing;

        int size() { return values == null || values.length == 0 ? 0 : values.length; }
    }

    static int[] shared = new int[3];

    /** The box is fresh, so its field is known to be null only once the allocation is removed. */
    static int freshBox(int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total += new Box().size() + i;
        return total;
    }

    static int behindNullTest(Box box, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = total * 3 + (box == null ? i : box.size());
        return total;
    }

    static int behindTypeTest(Object thing, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = total * 3 + (thing instanceof Box box ? box.size() : i);
        return total;
    }

    static int behindRangeTest(int[] values, int index, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = total * 3 + (index >= 0 && index < values.length ? values[index] : i);
        return total;
    }

    static int behindZeroTest(int divisor, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = total * 3 + (divisor != 0 ? 1000 / divisor : i);
        return total;
    }

    /** An empty loop whose limit is so low that subtracting from it wraps around. */
    static int fill(int[] values, int from, int to) {
        for (int i = from; i < to; i++) values[i] = 7;
        return values[0];
    }

    public static void main(String[] args) {
        Box full = new Box(), empty = new Box();
        full.values = shared;
        int[] many = new int[100];
        long total = 0;
        for (int round = 0; round < 30_000; round++) {
            total = total * 31 + full.size() + empty.size() + freshBox(20);
            total += behindNullTest(round % 3 == 0 ? null : round % 3 == 1 ? full : empty, 20);
            total += behindTypeTest(round % 3 == 0 ? null : round % 3 == 1 ? full : "text", 20);
            total += behindRangeTest(shared, round % 2 == 0 ? round % 3 : round << 12, 20);
            total += behindZeroTest(round % 4, 20);
            total += round % 100 == 99 ? fill(many, Integer.MIN_VALUE + 5, Integer.MIN_VALUE) : fill(many, 0, 100);
        }
        System.out.println("total: " + total);
    }
}
