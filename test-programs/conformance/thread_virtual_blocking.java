// flags: -Djdk.virtualThreadScheduler.parallelism=1 -Djdk.virtualThreadScheduler.maxPoolSize=1; since: 21; also: deoptimize
import static support.Observations.*;
import static support.Virtual.*;

import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.function.Consumer;

/** Each way of blocking gives up the only carrier, and what belongs to a virtual thread goes with it. */
public class thread_virtual_blocking {
    static final int COUNT = 300;
    static final ThreadLocal<Integer> LOCAL = new ThreadLocal<>();

    static void blocking(String label, Action block, Consumer<Thread> wake, Action release) throws Throwable {
        AtomicInteger done = new AtomicInteger();
        List<Thread> threads = startMany(COUNT, number -> () -> {
            Thread self = Thread.currentThread();
            LOCAL.set(number);
            block.run();
            if (LOCAL.get() == number && Thread.currentThread() == self) done.incrementAndGet();
        });
        // A socket may block once to connect, and again to read.
        Set<Thread.State> states = new HashSet<>();
        await(() -> {
            states.clear();
            threads.forEach(thread -> states.add(thread.getState()));
            return !states.contains(Thread.State.RUNNABLE);
        });
        start(() -> {}).join();
        p(label, states, hasFewSystemThreads(), done);
        threads.forEach(wake);
        release.run();
        joinAll(threads);
        p(label + " is over", done);
    }

    static void sleepUntilInterrupted() {
        try {
            Thread.sleep(600_000);
        } catch (InterruptedException expected) {
            if (Thread.interrupted()) throw new AssertionError("the interrupt has stayed");
        }
    }

    public static void main(String[] args) throws Throwable {
        Consumer<Thread> nothing = thread -> {};
        blocking("park", LockSupport::park, LockSupport::unpark, () -> {});
        blocking("sleep", thread_virtual_blocking::sleepUntilInterrupted, Thread::interrupt, () -> {});
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        blocking("lock", () -> { lock.lock(); lock.unlock(); }, nothing, lock::unlock);
        CountDownLatch reflected = new CountDownLatch(1), joined = new CountDownLatch(1);
        blocking("reflection", () -> CountDownLatch.class.getMethod("await").invoke(reflected), nothing, reflected::countDown);
        blocking("join", start(joined::await)::join, nothing, joined::countDown);
        try (ServerSocket server = new ServerSocket(0, COUNT, InetAddress.getLoopbackAddress())) {
            Action read = () -> {
                try (Socket socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
                    if (socket.getInputStream().read() != 42) throw new AssertionError();
                }
            };
            blocking("socket", read, nothing, () -> {
                for (int i = 0; i < COUNT; i++) try (Socket peer = server.accept()) { peer.getOutputStream().write(42); }
            });
        }

        // Threads take turns on the carrier, and half of them are interrupted meanwhile.
        int[] intact = {0};
        joinAll(startMany(4, number -> () -> {
            Thread self = Thread.currentThread();
            if (number % 2 == 0) self.interrupt();
            for (int round = 0; round < 10_000; round++) {
                Thread.yield();
                if (Thread.currentThread() == self && self.isInterrupted() == (number % 2 == 0)) intact[0]++;
            }
        }));
        p("yield", intact[0]);

        LongAdder sum = new LongAdder();
        CountDownLatch gate = new CountDownLatch(1);
        List<Thread> crowd = startMany(20_000, number -> () -> { gate.await(); sum.add(number); });
        awaitState(crowd, Thread.State.WAITING);
        p("a crowd", hasFewSystemThreads());
        gate.countDown();
        joinAll(crowd);
        p("its sum", sum);
    }
}
