// flags: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2; since: 25; also: deoptimize fenced
import static com.sun.management.HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN;
import static support.Observations.*;
import static support.Virtual.*;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;

/** Monitors belong to the virtual thread, which frees its carrier while it holds one, enters one or waits on one. */
public class thread_virtual_monitors {
    static final int COUNT = 300;
    static final Object SHARED = new StringBuilder();
    static final ScopedValue<Integer> SCOPED = ScopedValue.newInstance();
    static boolean isOpen;
    static long counter;

    static class First { static { bump(false); } }
    static class Second { static { bump(false); } }

    static void blocked(String label, List<Thread> threads, Thread.State state) throws Exception {
        awaitState(threads, state);
        start(() -> {}).join();
        System.gc();
        p(label, state, hasFewSystemThreads(), threads.get(0).getStackTrace()[0].getMethodName().replaceAll("\\$.*", ""));
    }

    static synchronized void bump(boolean yields) {
        long before = counter;
        if (yields) Thread.yield();
        counter = before + 1;
    }

    static int holding(int depth, CountDownLatch gate) throws InterruptedException {
        Object own = new int[] {depth};
        if (depth == 0) gate.await();
        synchronized (own) {
            synchronized (own) { return (depth == 0 ? 0 : holding(depth - 1, gate)) + (Thread.holdsLock(own) ? 1 : 0); }
        }
    }

    static void dump(String name) throws Exception {
        Path file = Path.of(name).toAbsolutePath();
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpThreads(file.toString(), TEXT_PLAIN);
        for (String entry : Files.readString(file).split("\n\n")) {
            if (!entry.contains('"' + name + '"')) continue;
            p(entry.lines().findFirst().get().replaceAll("#\\d+| 2\\S+", ""), entry.lines().map(String::strip).filter(it -> it.startsWith("- ")).map(it -> it.replaceAll("@\\w+", "")).toList());
        }
    }

    public static void main(String[] args) throws Throwable {
        CountDownLatch gate = new CountDownLatch(1);
        AtomicInteger held = new AtomicInteger();
        List<Thread> threads = startMany(COUNT, number -> () -> {
            ScopedValue.where(SCOPED, number).call(() -> held.addAndGet(holding(number, gate) + SCOPED.get()));
        });
        blocked("parked inside monitors", threads, Thread.State.WAITING);
        gate.countDown();
        joinAll(threads);
        p("still owners", held);

        synchronized (SHARED) {
            threads = startMany(COUNT, _ -> () -> { synchronized (new BitSet()) { synchronized (SHARED) { counter++; } } });
            blocked("entering", threads, Thread.State.BLOCKED);
            threads.forEach(Thread::interrupt);
            p("nobody has entered", counter);
        }
        joinAll(threads);

        for (long timeout : new long[] {0, 600_000}) {
            isOpen = false;
            threads = startMany(COUNT, _ -> () -> {
                synchronized (SHARED) {
                    synchronized (SHARED) { while (!isOpen) SHARED.wait(timeout); }
                    counter++;
                }
            });
            blocked("waiting", threads, timeout == 0 ? Thread.State.WAITING : Thread.State.TIMED_WAITING);
            synchronized (SHARED) {
                isOpen = true;
                SHARED.notifyAll();
                blocked("notified", threads, Thread.State.BLOCKED);
            }
            joinAll(threads);
            p("all have woken", counter);
        }

        Thread waiter = start(() -> {
            synchronized (gate) {
                synchronized (SHARED) {
                    t("a wait times out", () -> SHARED.wait(20));
                    t("a wait is interrupted", () -> SHARED.wait());
                    p("afterwards", Thread.holdsLock(SHARED), Thread.interrupted());
                }
            }
        });
        waiter.setName("waiter");
        awaitState(List.of(waiter), Thread.State.WAITING);
        start(() -> t("a stranger", () -> gate.notify())).join();
        Thread knocker = start(() -> { synchronized (gate) { counter++; } });
        knocker.setName("knocker");
        awaitState(List.of(knocker), Thread.State.BLOCKED);
        dump("knocker");
        waiter.interrupt();
        joinAll(List.of(waiter, knocker));

        // Both carriers are pinned behind threads that have none.
        synchronized (thread_virtual_monitors.class) {
            threads = new ArrayList<>(startMany(10, _ -> () -> bump(false)));
            awaitState(threads, Thread.State.BLOCKED);
            threads.addAll(List.of(start(First::new), start(Second::new)));
            awaitState(threads, Thread.State.BLOCKED);
        }
        joinAll(threads);

        // Timeouts and notifications cross.
        joinAll(startMany(40, _ -> () -> {
            for (int i = 0; i < 100; i++) synchronized (SHARED) { SHARED.notify(); SHARED.wait(1); counter++; }
        }));
        Action work = () -> { for (int i = 0; i < 10_000; i++) bump(i % 200 == 0); };
        threads = new ArrayList<>(startMany(20, _ -> work));
        threads.addAll(List.of(go(work), go(work)));
        joinAll(threads);
        p("mutual exclusion", counter);
    }
}
