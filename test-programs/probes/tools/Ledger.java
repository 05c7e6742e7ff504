import derny.probe.*;

/** Counts the events of Abyss.descend, with snippets that need far more stack than it does. */
public final class Ledger {
    private static final int[] COUNTS = new int[5];

    private static void count(int event, int site, int depth) {
        if (depth > 0) {
            count(event, site, depth - 1);
        } else if (Site.of(site).methodName().equals("descend") || event > 2) {
            COUNTS[event]++;
        }
    }

    private static boolean isWatched(Sync kind, Object lock) {
        return kind == Sync.MONITOR
                && (lock instanceof Class<?> type ? type.getName().equals("Abyss") : lock == watchedLock);
    }

    private static Object watchedLock;

    @OnEnter static void entered(int site) { count(0, site, 20); }

    @OnExit static void left(int site) { count(1, site, 20); }

    @AfterNew static void made(Object fresh, int site) {
        if (watchedLock == null && fresh.getClass() == Object.class) watchedLock = fresh;
        count(2, site, 20);
    }

    @OnAcquire static void acquired(Sync kind, Object lock, long offset, int site) {
        if (isWatched(kind, lock)) count(3, site, 20);
    }

    @OnRelease static void releasing(Sync kind, Object lock, long offset, int site) {
        if (isWatched(kind, lock)) count(4, site, 20);
    }

    @AtExit static void report() {
        System.err.println(java.util.Arrays.toString(COUNTS));
    }
}
