import java.util.ArrayList;
import java.util.List;

/** A program with a known bug, which `-Dfixed=true` turns into its correct twin. */
public class Pattern {
    static final boolean FIXED = Boolean.getBoolean("fixed");
    private static final Object GUARD = new Object();

    interface Action {
        void run() throws Exception;
    }

    /** Runs each action on a thread of its own, and waits for all. */
    static void together(Action... actions) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (Action action : actions) {
            threads.add(new Thread(() -> {
                try {
                    action.run();
                } catch (Exception e) {
                    throw new AssertionError(e);
                }
            }));
        }
        threads.forEach(Thread::start);
        for (Thread thread : threads) thread.join();
    }

    /** Only the twin runs the action under a lock. */
    static void atomicIfFixed(Action action) throws Exception {
        if (!FIXED) {
            action.run();
            return;
        }
        synchronized (GUARD) {
            action.run();
        }
    }

    static void check(boolean holds) {
        if (!holds) throw new AssertionError();
    }
}
