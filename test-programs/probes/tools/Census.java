import derny.probe.*;

/** Counts calls in every way there is, while a thread of its own moves and rewrites the counters. */
public final class Census {
    private static final int SMALL = Counters.register(4);
    /** Too large for each thread to have its own copy. */
    private static final int HUGE = Counters.register(1 << 22);
    private static int one = 1;
    private static int three = 3;

    @OnEnter static void entered(int site) {
        Counters.add(SMALL, 0, 1);
        Counters.add(SMALL, one, (long) three);
        Counters.add(SMALL, 2, one / 2.0);
        Counters.add(HUGE, three, 1);
    }

    @AtStart static void start(String[] options) {
        Thread meddler = new Thread(() -> {
            for (int round = 0; ; round++) {
                Counters.decay(SMALL, 1);
                Counters.resize(SMALL, 4 + Math.min(round, 40));
                java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
            }
        });
        meddler.setDaemon(true);
        meddler.start();
    }

    @AtExit static void report() {
        System.err.println((long) Counters.get(SMALL, 0) + " " + (long) Counters.get(SMALL, 1) + " "
                + (long) Counters.get(SMALL, 2) + " " + (long) Counters.get(HUGE, 3));
    }
}
