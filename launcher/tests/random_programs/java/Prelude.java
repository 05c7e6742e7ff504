/** The superclass of every program: the state that its methods work on, and the clock that drives them. */
abstract class Prelude {
    /** How often to run the clock's steady half beforehand, for a VM whose thresholds have not been lowered. */
    private static final int REHEARSALS = Integer.getInteger("rehearsals", 0);
    private static final int TICKS_PER_CHECKPOINT = 128;

    static boolean sZ; static byte sB; static short sS; static char sC;
    static int sI; static long sJ; static float sF; static double sD;
    static volatile int vI; static volatile long vJ; static volatile double vD;
    // Every ordinary array has the program's LENGTH, which a compiler cannot know.
    static boolean[] aZ, bZ; static byte[] aB, bB; static short[] aS, bS; static char[] aC, bC;
    static int[] aI, bI; static long[] aJ, bJ; static float[] aF, bF; static double[] aD, bD;
    static byte[][] gB; static int[][] gI; static double[][] gD;
    static Cell sCell;
    static Object sObject;
    /** Always false, which a compiler cannot know either. */
    static boolean never;
    static final Cell[] cells = new Cell[4];
    static final Object[] objects = new Object[8];
    static final Object LOCK = new Object();
    static final String LATIN = "0123456789abcd\u00e9\u00ff", WIDE = "0123456789abcd\u65e5\uffff";

    private static int length, edgesFrom;
    private static long randomState;

    static class Cell implements Cloneable, java.util.function.IntSupplier {
        boolean fZ; byte fB; short fS; char fC; int fI; long fJ; float fF; double fD;
        volatile int vI; volatile long vJ; volatile double vD;
        Cell next;
        Cell(int i, long j, double d) { fI = i; fJ = j; fD = d; fB = (byte) i; fC = (char) j; fF = (float) d; }
        Cell link(Cell other) { next = other; return this; }
        synchronized int bump(int by) { return fI += by; }
        /** A tool calls this too. */
        @Override public int getAsInt() { return fI * 3 + fB; }
        Cell copy() {
            try { return (Cell) clone(); } catch (CloneNotSupportedException e) { throw new AssertionError(e); }
        }
    }

    static final class SubCell extends Cell {
        final int extra;
        SubCell(int i) { super(i, ~i, 0.5); extra = i * 3; }
        @Override int bump(int by) { return fS -= by + extra; }
    }

    /** It has to be registered with the collector. Nothing shows whether its finalizer has run. */
    static final class Finalizable extends Cell {
        private static volatile boolean hasRun;
        Finalizable(int i) { super(i, 1, 2); }
        @Override @SuppressWarnings("deprecation") protected void finalize() { hasRun = true; }
    }

    static class Pair implements Cloneable {
        final long number; final Cell cell;
        Pair(long number, Cell cell) { this.number = number; this.cell = cell; }
        Pair copy() {
            try { return (Pair) clone(); } catch (CloneNotSupportedException e) { throw new AssertionError(e); }
        }
    }

    /** The root of a program's own hierarchy, if it has one. */
    static class Stateful {
        int state;
    }

    /** What every value class implements. */
    interface Measured { long measure(); }

    static class Failure extends RuntimeException {
        final int code;
        Failure(int code) { super(null, null, false, false); this.code = code; }
    }

    static final class SubFailure extends Failure {
        SubFailure(int code) { super(code); }
    }

    interface IntOperator { int apply(int p, long q); }
    interface DoubleOperator { double apply(double p, int q); }
    interface Mapper<T, R> { R apply(T p); }

    static long random() {
        randomState = randomState * 6364136223846793005L + 1442695040888963407L;
        return randomState ^ randomState >>> 29;
    }

    private static final long[] EDGE_LONGS = {
        0, 1, -1, 32, 64, 255, 65536, Integer.MIN_VALUE, Integer.MAX_VALUE, Long.MIN_VALUE, Long.MAX_VALUE};
    private static final double[] EDGE_DOUBLES = {
        0.0, -0.0, Double.NaN, 1 / 0.0, -1 / 0.0, Float.MIN_VALUE, 0x1p31, -0x1p63, 1e300, 0.5, -2.5};

    /** Small, large and edge values. */
    static long anyLong() {
        long r = random();
        return (r & 7) == 0 ? EDGE_LONGS[(int) (r >>> 40) % EDGE_LONGS.length] : r >> (r >>> 8);
    }

    /** Until the clock passes {@code edgesFrom}, these are all ordinary. */
    static double anyDouble(int n) {
        long r = random();
        boolean isEdge = (r & 31) == 0 && n > edgesFrom;
        return isEdge ? EDGE_DOUBLES[(int) (r >>> 40) % EDGE_DOUBLES.length] : (r >> 44) / 977.0;
    }

    static int kind(RuntimeException e) {
        if (e instanceof Failure f) return f.code;
        if (e instanceof ArithmeticException) return 1;
        if (e instanceof ArrayIndexOutOfBoundsException) return 2;
        if (e instanceof NullPointerException) return 3;
        if (e instanceof ClassCastException) return 4;
        if (e instanceof NegativeArraySizeException) return 5;
        return e instanceof ArrayStoreException ? 6 : 7;
    }

    static long descend(int depth, long value, Cell cell) {
        if (depth <= 0) return value + cell.fI;
        return descend(depth - 1, value * 3 + depth, cell) ^ cell.fJ++;
    }

    // floatToIntBits and doubleToLongBits give every NaN the same bits.
    static long hash(float f) { return Float.floatToIntBits(f); }
    static long hash(double d) { long bits = Double.doubleToLongBits(d); return bits ^ bits >>> 32; }

    static long hash(Object o) {
        if (o instanceof Cell c) {
            long h = (c.fZ ? 1 : 0) + 3 * c.fB + 5 * c.fS + 7 * c.fC + 11L * c.fI + 13 * c.fJ;
            h += 17 * hash(c.fF) + 19 * hash(c.fD) + 23L * c.vI + 29 * c.vJ + 31 * hash(c.vD);
            return h + (c.next == null ? 0 : 37L * c.next.fI + c.next.fJ);
        }
        if (o instanceof Stateful s) return s.state;
        if (o instanceof Measured m) return m.measure();
        boolean hasContent = o instanceof Number || o instanceof String || o instanceof Character || o instanceof Boolean;
        return hasContent ? o.hashCode() : o == null ? -1 : -2;
    }

    private static long hashArrays(boolean[] z, byte[] b, short[] s, char[] c, int[] i, long[] j, float[] f, double[] d) {
        long h = 0;
        for (int k = 0; k < length; k++) {
            h = h * 31 + (z[k] ? 1 : 0) + 3 * b[k] + 5 * s[k] + 7 * c[k] + 11L * i[k] + 13 * j[k];
            h += 17 * hash(f[k]) + 19 * hash(d[k]);
        }
        return h;
    }

    /** Calls the program's test method of this number at time {@code n}. */
    abstract long call(int test, int n);

    /** Renews the state that only this program has, and gives a checksum of what it was. */
    long renew() { return 0; }

    /** Gives all shared state new values, before it can decay to zeros and NaNs. */
    private static void refresh(int n) {
        aZ = new boolean[length]; aB = new byte[length]; aS = new short[length]; aC = new char[length];
        aI = new int[length]; aJ = new long[length]; aF = new float[length]; aD = new double[length];
        for (int k = 0; k < length; k++) {
            long r = anyLong();
            double d = anyDouble(n);
            aZ[k] = (r & 2) == 0; aB[k] = (byte) r; aS[k] = (short) r; aC[k] = (char) ~r;
            aI[k] = (int) r; aJ[k] = r; aF[k] = (float) -d; aD[k] = d;
        }
        bZ = aZ.clone(); bB = aB.clone(); bS = aS.clone(); bC = aC.clone();
        bI = aI.clone(); bJ = aJ.clone(); bF = aF.clone(); bD = aD.clone();
        gB = new byte[][] {aB, bB, bB, aB}; gI = new int[][] {aI, bI, bI, aI}; gD = new double[][] {aD, bD, bD, aD};
        sZ = aZ[0]; sB = aB[1]; sS = aS[2]; sC = aC[3]; sI = aI[4]; sJ = aJ[5]; sF = aF[6]; sD = aD[7];
        vI = aI[8]; vJ = aJ[9]; vD = aD[10];
        for (int k = 0; k < 3; k++) cells[k] = new Cell(aI[k + 11], aJ[k + 14], aD[k + 17]);
        cells[3] = new SubCell(aI[20]).link(cells[0]);
        sObject = sCell = cells[1];
        objects[0] = cells[0]; objects[1] = cells[3]; objects[2] = new Stateful(); objects[3] = cells;
        objects[4] = sI; objects[5] = LATIN; objects[6] = aI; objects[7] = null;
    }

    private static Prelude running;

    /** Folds all state into a checksum, and refreshes it. */
    static long checkpoint(long h, int n) {
        h = h * 31 + (sZ ? 1 : 0) + 3 * sB + 5 * sS + 7 * sC + 11L * sI + 13 * sJ + 17 * hash(sF) + 19 * hash(sD);
        h = h * 31 + vI + 3 * vJ + 5 * hash(vD) + 7 * hash(sCell) + 11 * hash(sObject);
        h = h * 31 + hashArrays(aZ, aB, aS, aC, aI, aJ, aF, aD) + 3 * hashArrays(bZ, bB, bS, bC, bI, bJ, bF, bD);
        for (int k = 0; k < 4; k++) h = h * 31 + gB[k][k] + 3L * gI[k][k] + 5 * hash(gD[k][k]) + 7 * hash(cells[k]);
        for (Object o : objects) h = h * 31 + hash(o);
        refresh(n);
        h = h * 31 + running.renew();
        return h ^ h >>> 31;
    }

    /** Drives each test method with its step of the clock, and prints a line for each. */
    final void run(long seed, int length, int edgesFrom, int ticks, int... steps) {
        Prelude.running = this;
        Prelude.length = length;
        Prelude.edgesFrom = edgesFrom;
        for (int test = 0; test < steps.length; test++) {
            for (int rehearsal = 0; rehearsal < REHEARSALS; rehearsal++) drive(seed, test, steps[test], ticks / 2);
            System.out.println(drive(seed, test, steps[test], ticks));
        }
    }

    private String drive(long seed, int test, int step, int end) {
        randomState = seed;
        refresh(0);
        renew();
        long checksum = 0;
        int calls = 0, thrown = 0;
        for (int n = 0; n < end; n += step, calls++) {
            try {
                checksum = Long.rotateLeft(checksum, 5) * 31 + call(test, n);
            } catch (RuntimeException e) {
                checksum = checksum * 31 + kind(e);
                thrown++;
            }
            if (n % TICKS_PER_CHECKPOINT < step) checksum = checkpoint(checksum, n);
        }
        StringBuilder line = new StringBuilder(getClass().getName()).append(" test").append(test).append(' ');
        line.append(Long.toHexString(checkpoint(checksum, 0)));
        return line.append(", ").append(thrown).append(" of ").append(calls).append(" calls threw").toString();
    }
}
