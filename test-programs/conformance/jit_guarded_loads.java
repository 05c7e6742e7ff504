import java.util.function.IntToLongFunction;

/** Whatever follows a pointer in a loop stays below the test that makes it safe, however indirectly the test does so. */
public class jit_guarded_loads {
    static class Shape {
        int sides() { return 0; }
    }

    static class Polygon extends Shape {
        Polygon next = this;
        int corners = 5;

        @Override int sides() { return next.corners; }
    }

    static class Square extends Polygon {}

    static class Circle extends Shape {
        int radius = -8;
    }

    static final class Holder {
        Object held;
        int index;
    }

    static final Polygon[] TABLE = {new Polygon(), new Square()};
    static final Shape[] SHAPES = {new Polygon(), new Square(), new Polygon(), new Circle()};
    static final Object[] THINGS = {TABLE, new Object[] {new Circle()}, new int[] {-8, -8}, TABLE, null, TABLE, "text"};
    static Object kept;
    static volatile int calls;

    /** The two classes share a method, so the test is one of the vtable. */
    static long inherited(Shape shape) {
        long sum = 0;
        for (int i = 0; i < 20; i++) sum += shape.sides();
        return sum;
    }

    static long nestedElement(Object thing) {
        long sum = 0;
        for (int i = 0; i < 20; i++) {
            if (thing instanceof Object[] items && items.length > 0 && items[0] != null && items instanceof Polygon[] polygons) {
                sum += polygons[0].next.corners;
            }
        }
        return sum;
    }

    /** The test of the store looks at the component of what has to be an array. */
    static long storeInto(Object thing, Polygon polygon) {
        long sum = 0;
        for (int i = 0; i < 20; i++) {
            if (thing instanceof Shape[] shapes) shapes[0] = polygon;
            else sum++;
        }
        return sum;
    }

    static long reflected(Class<?> type, Object thing) {
        long sum = 0;
        for (int i = 0; i < 20; i++) {
            if (type.isInstance(thing) && type == Polygon[].class) sum += ((Polygon[]) thing)[1].next.corners;
        }
        return sum;
    }

    /** The type is in the field's declaration, and the load is forwarded from the store. */
    static long forwarded(Object thing) {
        Holder holder = new Holder();
        holder.held = thing;
        calls++;
        long sum = 0;
        for (int i = 0; i < 20; i++) {
            if (holder.held instanceof Polygon[] polygons) sum += polygons[polygons.length - 1].next.corners;
        }
        return sum;
    }

    /** The index is shown to fit by two signed tests, of which one is in the loop. */
    static long signedBounds(Polygon[] table, int index) {
        if (index >= table.length) return -1;
        long sum = 0;
        for (int i = 0; i < 20; i++) {
            if (index > -1) sum += table[index].next.corners;
        }
        return sum;
    }

    static long sizedByAllocation(Polygon[] table, int size) {
        if (size >= table.length) return -1;
        long sum = 0;
        try {
            for (int i = 0; i < 20; i++) {
                kept = new long[size];
                sum += table[size].next.corners;
            }
        } catch (NegativeArraySizeException e) {
            sum = -2;
        }
        return sum;
    }

    static long freshTable(int size, int hash) {
        Polygon[] table = new Polygon[size];
        long sum = 0;
        for (int i = 0; i < 20; i++) {
            if (size != 0) sum += table[hash & (size - 1)] == null ? 1 : 2;
        }
        return sum;
    }

    static long lateIndex(int choice) {
        Holder holder = new Holder();
        holder.index = -100_000_000;
        calls++;
        long sum = choice;
        for (int i = 0; i < 20; i++) {
            if (holder.index >= 0 && holder.index < TABLE.length) sum += TABLE[holder.index].corners;
        }
        return sum;
    }

    static long quotient(int dividend, int divisor) {
        long sum = 0;
        for (int i = 0; i < 20; i++) {
            if (divisor != 0) sum += dividend / divisor + dividend % divisor;
        }
        return sum;
    }

    static void run(String label, IntToLongFunction trip) {
        long total = 0;
        for (int i = 0; i < 40_000; i++) total = 31 * total + trip.applyAsLong(i);
        System.out.println(label + " " + total);
    }

    public static void main(String[] args) {
        // Each is rare or absent until the code has been compiled.
        run("inherited", i -> inherited(SHAPES[i % (i < 30_000 ? 3 : 4)]));
        run("nested element", i -> nestedElement(THINGS[i % THINGS.length]));
        run("store", i -> storeInto(THINGS[i % THINGS.length], TABLE[0]));
        run("reflected", i -> reflected(i % 5 == 0 ? Object.class : Polygon[].class, THINGS[i % THINGS.length]));
        run("forwarded", i -> forwarded(THINGS[i % THINGS.length]));
        run("signed bounds", i -> signedBounds(TABLE, i % 4 == 0 ? -i * 4099 - 1 : i % 3));
        run("allocation", i -> sizedByAllocation(TABLE, i > 30_000 && i % 100 == 0 ? -i : i % 3));
        run("fresh table", i -> freshTable(i % 4 == 0 ? 0 : 8, i * 0x9e3779b9));
        run("late index", jit_guarded_loads::lateIndex);
        run("quotient", i -> quotient(i == 39_999 ? Integer.MIN_VALUE : i, i % 5 - 2));
    }
}
