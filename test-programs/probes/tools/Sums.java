import derny.probe.*;

/** Adds amounts that fill a word many times over, upward and downward, and counts the elements that loops touch. */
public final class Sums {
    private static final int SPACE = Counters.register(5);
    private static final boolean ADDS_INDICES = Boolean.getBoolean("indices");
    private static long step = 1L << 61;

    @AfterNew static void allocated(Object fresh, int site) {
        Counters.add(SPACE, 0, step);
        Counters.add(SPACE, 1, -step);
        Counters.add(SPACE, 2, 1);
    }

    @BeforeArrayRead @BeforeArrayWrite static void element(Object array, int index, int site) {
        Counters.add(SPACE, 3, 1);
        if (ADDS_INDICES) Counters.add(SPACE, 4, index);
    }

    @AtExit static void report() {
        System.err.printf("%.0f %.0f %.0f %.0f %.0f%n", Counters.get(SPACE, 0) / step, Counters.get(SPACE, 1) / step,
                Counters.get(SPACE, 2), Counters.get(SPACE, 3), Counters.get(SPACE, 4));
    }
}
