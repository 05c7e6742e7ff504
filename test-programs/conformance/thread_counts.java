import static support.Observations.*;

import java.lang.management.*;
import java.util.concurrent.locks.LockSupport;

/** How often a thread has blocked and waited, as ThreadInfo tells it. */
public class thread_counts {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    interface Action { void run() throws Exception; }

    public static void main(String[] args) throws Exception {
        Object lock = new Object();
        count("nothing", () -> {});
        count("sleep", () -> Thread.sleep(1));
        count("park", () -> LockSupport.parkNanos(1_000_000));
        count("free monitor", () -> { synchronized (lock) { lock.notify(); } });

        Thread contender = new Thread(() -> count("held monitor", () -> { synchronized (lock) { lock.notify(); } }));
        synchronized (lock) {
            contender.start();
            while (contender.getState() != Thread.State.BLOCKED) Thread.yield();
        }
        contender.join();

        Thread waiter = new Thread(() -> count("notified", () -> { synchronized (lock) { lock.wait(); } }));
        waiter.start();
        while (waiter.getState() != Thread.State.WAITING) Thread.yield();
        synchronized (lock) {
            lock.notify();
        }
        waiter.join();
    }

    static void count(String label, Action action) {
        long id = Thread.currentThread().getId();
        ThreadInfo before = THREADS.getThreadInfo(id);
        try {
            action.run();
        } catch (Exception e) {
            throw new AssertionError(e);
        }
        ThreadInfo after = THREADS.getThreadInfo(id);
        p(label, after.getBlockedCount() - before.getBlockedCount(), after.getWaitedCount() - before.getWaitedCount());
    }
}
