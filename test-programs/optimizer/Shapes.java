import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;
import java.util.function.IntUnaryOperator;

/**
 * Small methods whose optimized IR is checked. The comment lines above a method say what its IR must have:
 * "has" and "lacks" look at all of it, "loop has" and "loop lacks" only at the blocks inside loops. A text
 * that starts with a number and a star has to be there just so often.
 */
public class Shapes {
    record Point(int x, int y) {}

    static final class Cell {
        int value;
        volatile int shared;

        synchronized int locked() { return value + 1; }
        synchronized void add(int amount) { value += amount; }
        synchronized int lockedTwice() { return locked() + 1; }
    }

    abstract static class Animal { int legs() { return 4; } }
    static class Cat extends Animal {}
    interface Sound { int pitch(); }
    record Low() implements Sound { public int pitch() { return 1; } }
    record High() implements Sound { public int pitch() { return 2; } }

    static final IntUnaryOperator TWICE = x -> x * 2;
    static final VarHandle VALUE;
    static final MethodHandle ONE_WAY, BOTH_WAYS;
    static Object sink;

    static {
        try {
            VALUE = MethodHandles.lookup().findVarHandle(Cell.class, "value", int.class);
            MethodType onInt = MethodType.methodType(int.class, int.class);
            MethodHandle test = MethodHandles.lookup().findStatic(Shapes.class, "isEven", onInt.changeReturnType(boolean.class));
            MethodHandle reverse = MethodHandles.lookup().findStatic(Integer.class, "reverseBytes", onInt);
            MethodHandle count = MethodHandles.lookup().findStatic(Integer.class, "bitCount", onInt);
            ONE_WAY = MethodHandles.guardWithTest(test, reverse, count);
            BOTH_WAYS = MethodHandles.guardWithTest(test, reverse, count);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    // lacks: Call
    static int lambda(int x) { return TWICE.applyAsInt(x); }

    // has: CompareAndSet ordered Shapes$Cell.value
    // lacks: Call
    static boolean varHandle(Cell cell, int x) { return VALUE.compareAndSet(cell, x, x + 1); }

    static boolean isEven(int x) { return x % 2 == 0; }

    // has: Guard Unreached
    // lacks: BitCount
    // lacks: Call
    static int guardedHandle(int x) throws Throwable { return (int) ONE_WAY.invokeExact(x); }

    // has: BitCount
    // lacks: Call
    static int branchingHandle(int x) throws Throwable { return (int) BOTH_WAYS.invokeExact(x); }

    // lacks: Throw
    static int ignoredException(int[] array, int index) {
        try {
            return array[index];
        } catch (IndexOutOfBoundsException e) {
            return -1;
        }
    }

    // has: Throw
    static int usedException(int[] array, int index) {
        try {
            return array[index];
        } catch (IndexOutOfBoundsException e) {
            sink = e;
            return -1;
        }
    }

    static void requireBelow(int index, int length) {
        if (index < 0 || index >= length) throw new IllegalArgumentException("no " + index + " among " + length);
    }

    // lacks: Call
    static void rarelyChecked(int x) {
        requireBelow(x, 20_000);
        if (x % 1000 == 0) requireBelow(x, 30_000);
    }

    // has: Load unsigned byte
    // lacks: And
    static int withoutSign(byte[] bytes, int at) { return bytes[at] & 0xff; }

    // lacks: Load unsigned byte
    static int withAndWithoutSign(byte[] bytes, int at) { return (bytes[at] & 0xff) * bytes[at]; }

    // lacks: Call
    static int parent(Class<?> type) {
        Class<?> parent = type.getSuperclass();
        return parent == null ? 0 : parent == Object.class ? 1 : parent == Animal.class ? 5 : 25;
    }

    // loop has: Load char
    // loop lacks: Call
    static int commas(String text) {
        int count = 0;
        for (int i = 0; i < text.length(); i++) count += text.charAt(i) == ',' ? 1 : 0;
        return count;
    }

    // has: VectorStore
    static void clamp(float[] values) {
        for (int i = 0; i < values.length; i++) values[i] = Math.min(Math.abs(values[i]), 6f);
    }

    // loop lacks: Load Shapes$Cell.value
    static void sumInField(Cell cell, int[] terms) {
        for (int term : terms) cell.value += term;
    }

    // loop has: Load Shapes$Cell.value
    static void sumsInFields(Cell cell, Cell other, int[] terms) {
        for (int term : terms) {
            cell.value += term;
            other.value ^= term;
        }
    }

    static class Sheep implements Cloneable {
        int wool = 3;

        Sheep twin() throws CloneNotSupportedException { return (Sheep) clone(); }
    }

    // has: assumes NoSubtypes
    // lacks: Call
    // lacks: New
    static int cloned(Sheep sheep) throws CloneNotSupportedException { return sheep.twin().wool; }

    // has: Overflows
    // lacks: Div
    static long exactProduct(long x) { return Math.multiplyExact(x, x >> 30); }

    // has: assumes NotOverridden
    // lacks: Call
    static int hierarchy(Animal animal) { return animal.legs(); }

    // has: exactly Shapes$Low
    // has: exactly Shapes$High
    // lacks: Call
    static int bimorphic(Sound sound) { return sound.pitch(); }

    // lacks: Load Shapes$Cell.value
    static int forwarded(Cell cell, int x) {
        cell.value = x;
        return cell.value;
    }

    // has: Load Shapes$Cell.value
    static int mayAlias(Cell first, Cell second, int x) {
        first.value = x;
        second.value = 0;
        return first.value;
    }

    // lacks: Div
    static int constantDivisor(int x) { return x / 7; }

    // has: Div
    static int unknownDivisor(int x, int y) { return x / y; }

    // lacks: New
    static int temporary(int x) {
        Point point = new Point(x, x + 1);
        return 100 / (x | 1) + point.x() * point.y();
    }

    // has: New Shapes$Point
    static void escaping(int x) { sink = new Point(x, x); }

    // lacks: Lock
    static int privateLock() { return new Cell().lockedTwice(); }

    // has: Lock
    static int sharedLock(Cell cell) { return cell.lockedTwice(); }

    // has: Select
    static int unpredictable(int x, int a, int b) { return x + ((x & 1) == 0 ? a : b); }

    // lacks: Select
    static int predictable(int x, int a, int b) { return x + ((x & 63) == 0 ? a : b); }

    // has: Load Shapes$Cell.value
    // loop lacks: Load Shapes$Cell.value
    static int invariant(Cell cell, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = total * 31 + cell.value;
        return total;
    }

    // loop has: Load ordered Shapes$Cell.shared
    static int notInvariant(Cell cell, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = total * 31 + cell.shared;
        return total;
    }

    // has: Guard RangePredicate
    // loop lacks: RangeCheck
    static int linearIndex(int[] values, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = total * 31 + values[2 * i + 1];
        return total;
    }

    // loop has: RangeCheck
    static int indirectIndex(int[] values) {
        int total = 0;
        for (int i = 0; i < values.length; i++) total = total * 31 + values[values[i] & 127];
        return total;
    }

    // has: VectorStore
    static void map(int[] to, int[] from) {
        for (int i = 0; i < to.length; i++) to[i] = from[i] ^ 5;
    }

    // has: Reduce
    static int reduce(int[] values) {
        int total = 0;
        for (int value : values) total += value;
        return total;
    }

    // lacks: Vector
    static void carried(int[] values) {
        for (int i = 1; i < values.length; i++) values[i] = values[i - 1] + 1;
    }

    // lacks: Vector
    static float orderedSum(float[] values) {
        float total = 0;
        for (float value : values) total += value;
        return total;
    }

    // has: Leaf(CopyBytes
    // lacks: Call
    static void copy(int[] to, int[] from) { System.arraycopy(from, 0, to, 0, 10); }

    // has: Leaf(CompareLatin1
    static int ordered(String first, String second) { return first.compareTo(second); }

    // lacks: New
    // lacks: Integer.value
    static int unboxed(int x, Cell cell) {
        Integer box = x;
        return cell.value + box;
    }

    // lacks: New
    static long boxedSum(int count) {
        Long total = 0L;
        for (int i = 0; i < count; i++) total += i * 5;
        return total;
    }

    // has: 2 * New java.lang.Integer
    static boolean sameBox(int x, int y) { return Integer.valueOf(x) == Integer.valueOf(y); }

    // has: 1 * Unlock
    static void lockedAgain(Cell cell, int x) {
        cell.add(x);
        cell.add(x + 1);
    }

    // has: 2 * Unlock
    static void lockedApart(Cell cell, int x) {
        cell.add(x);
        cell.add(cell.shared);
    }

    // lacks: Lock
    static int confinedLocks(int x) {
        Cell[] cells = new Cell[3];
        for (int i = 0; i < cells.length; i++) cells[i] = new Cell();
        cells[x % 3].add(x);
        return cells[1].value;
    }

    // has: Lock
    static void lockedAndKept(Cell[] kept, int x) {
        Cell[] cells = new Cell[3];
        for (int i = 0; i < cells.length; i++) cells[i] = new Cell();
        kept[0] = cells[x % 2];
        cells[x % 3].add(x);
    }

    // loop has: 5 * Load int
    static int search(int[] values, int from, int wanted) {
        for (int i = from; i < values.length; i++) if (values[i] + i == wanted) return i;
        return -1;
    }

    // loop lacks: Branch Equal
    static int eitherWay(int way, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = way != 1 ? total / 7 + i : total / 3 - i;
        return total;
    }

    // loop has: Branch Equal
    static int bothWays(int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = i != 1 ? total / 7 + i : total / 3 - i;
        return total;
    }

    // loop lacks: RangeCheck
    static void twoIndices(long[] to, int at, int count) {
        for (int i = 0; i < count; i++) to[--at] = i;
    }

    // loop has: RangeCheck
    static void indexOutOfStep(long[] to, int at, int count) {
        for (int i = 0; i < count; i++) to[at -= 2] = i;
    }

    // has: 3 * Branch
    // loop lacks: Load Shapes$Cell.value
    static int nullIfEmpty(Cell cell, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = total * 31 + cell.value;
        return total;
    }

    // has: 2 * Branch
    static int neverNull(Cell cell, int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = total * 31 + cell.value;
        return total;
    }

    // loop has: 5 * Xor
    // loop has: 2 * Poll
    static int small(int count) {
        int total = 0;
        for (int i = 0; i < count; i++) total = total * 31 ^ i;
        return total;
    }

    // lacks: Poll
    static long onlyCounts(int rows) {
        long total = 0;
        for (int row = 0; row < rows; row++) for (int column = 10; column > 0; column--) total += 3;
        return total;
    }

    // loop has: 1 * Xor
    static int uncounted(int x) {
        int total = 0;
        for (; x != 0; x >>>= 1) total = total * 31 ^ x;
        return total;
    }

    public static void main(String[] args) throws Throwable {
        Cell cell = new Cell(), other = new Cell();
        Sound[] sounds = {new Low(), new High()};
        int[] ints = new int[200], more = new int[200], zeros = new int[200];
        long[] longs = new long[100];
        Cell[] kept = new Cell[1];
        float[] floats = new float[200];
        byte[] bytes = {1, -1, -128};
        Class<?>[] types = {Cat.class, Sound.class, Object.class, int.class, Cat[].class};
        long total = 0;
        for (int i = 0; i < 10_000; i++) {
            total += withoutSign(bytes, i % 3) + withAndWithoutSign(bytes, i % 3) + parent(types[i % 5]);
            total += lambda(i) + (varHandle(cell, i) ? 1 : 0) + hierarchy(new Cat()) + bimorphic(sounds[i & 1]);
            total += forwarded(cell, i) + mayAlias(cell, other, i) + constantDivisor(i) + unknownDivisor(i, 1 + i % 5);
            total += temporary(i) + privateLock() + sharedLock(cell) + unpredictable(i, 1, 7) + predictable(i, 3, 9);
            total += invariant(cell, 50) + notInvariant(cell, 50) + linearIndex(ints, 90) + indirectIndex(ints);
            total += ordered("shape", i % 2 == 0 ? "shade" : "shapes") + unboxed(i % 300, cell) + boxedSum(20);
            total += (sameBox(i % 300, i % 200) ? 1 : 0) + small(50) + uncounted(-i) + neverNull(cell, 50);
            total += i % 20 == 0 ? nullIfEmpty(null, 0) : nullIfEmpty(cell, 50);
            total += guardedHandle(2 * i) + branchingHandle(i);
            total += ignoredException(ints, i % 250) + usedException(ints, i % 250) + cloned(new Sheep());
            total += exactProduct((long) i << 30) + commas(i == 100 ? "\u4e16" : "a,b,c,d");
            total += onlyCounts(i % 7);
            total += confinedLocks(i) + search(zeros, i % 3, i % 250) + eitherWay(i % 2, 50) + bothWays(50);
            lockedAndKept(kept, i);
            twoIndices(longs, 90 + i % 5, 40);
            indexOutOfStep(longs, 90 + i % 5, 40);
            rarelyChecked(i);
            clamp(floats);
            sumInField(cell, ints);
            sumsInFields(cell, other, ints);
            lockedAgain(other, i);
            lockedApart(other, i);
            escaping(i);
            map(ints, more);
            carried(more);
            copy(more, ints);
            total += reduce(ints) + (long) orderedSum(floats);
        }
        System.out.println(total);
    }
}
