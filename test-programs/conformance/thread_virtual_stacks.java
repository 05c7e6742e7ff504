// flags: -Xmx128m -Xss1m -XX:ReservedCodeCacheSize=8m -Djdk.virtualThreadScheduler.parallelism=2; since: 21; also: deoptimize refined
import static support.Observations.*;
import static support.Virtual.*;

import java.lang.ref.*;
import java.util.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.*;

/** Parked frames stay right while objects move, assumptions break, and classes and code are freed. */
public class thread_virtual_stacks {
    static class Scale { long of(long x) { return x + 1; } }
    static class Late extends Scale { long of(long x) { return x * 3; } }
    record Pair(int left, double right) {}

    /** A loader of its own defines it, and only frames keep that alive. */
    public static class Guest implements LongUnaryOperator {
        public static void run(Runnable pause, LongConsumer result) {
            long sum = 0;
            for (int i = 0; i < 200_000; i++) sum += step(i, i == 199_000 ? pause : null);
            result.accept(sum);
        }

        static long step(int i, Runnable pause) {
            if (pause != null) pause.run();
            return new Guest().applyAsLong(i);
        }

        public long applyAsLong(long x) { return x ^ 5; }
    }

    static class Host extends ClassLoader {
        Class<?> define() throws Exception {
            byte[] bytes = getSystemResourceAsStream("thread_virtual_stacks$Guest.class").readAllBytes();
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static Scale scale = new Scale();
    static volatile Object sink;
    static volatile int stage;

    static void hold(int until) { while (stage < until) LockSupport.park(); }

    /** Each frame keeps references, wide values, arguments on the stack and an object that need not be allocated. */
    static long descend(int depth, int seed, int until, long a, long b, long c, String d, long[] e) {
        int[] cells = {depth, seed};
        Pair pair = new Pair(seed ^ depth, depth * 0.5);
        long wide = scale.of((long) seed << 32 | depth);
        if (depth == 0) hold(until);
        long below = depth == 0 ? 1 : descend(depth - 1, seed, until, b, c, a + 1, d, new long[] {e[0] + 1});
        if (depth == 40) hold(until * 2);
        return below * 31 + cells[0] + cells[1] + pair.left + (long) (pair.right * 2) + wide + scale.of(a + c) + d.length() + e[0];
    }

    static long descend(int depth, int seed, int until) { return descend(depth, seed, until, 1, 2, 3, "s" + seed, new long[1]); }

    static double halves(int depth) {
        if (depth % 50 == 0) Thread.yield();
        return depth == 0 ? 1 : halves(depth - 1) + 0.5;
    }

    static void throwing(int depth, int[] unwound) {
        try {
            if (depth > 0) throwing(depth - 1, unwound);
            hold(2);
            throw new IllegalStateException();
        } finally {
            unwound[0] += depth;
        }
    }

    static long below(int depth, Action bottom) throws Throwable {
        if (depth > 0) return below(depth - 1, bottom) + depth;
        bottom.run();
        return 0;
    }

    static int endless(int depth) { return endless(depth + 1) + 1; }

    static long count(StackTraceElement[] trace) { return Arrays.stream(trace).filter(it -> it.getMethodName().equals("below")).count(); }

    static void churn() {
        for (int round = 0; round < 3; round++) {
            for (int i = 0; i < 100_000; i++) sink = new long[60];
            System.gc();
        }
    }

    static void advance(List<Thread> threads) throws Exception {
        for (Thread thread : threads) await(() -> thread.getState() == Thread.State.WAITING || !thread.isAlive());
        churn();
        stage++;
        threads.forEach(LockSupport::unpark);
    }

    static Reference<ClassLoader> startGuest(List<Thread> threads) throws Exception {
        Host host = new Host();
        java.lang.reflect.Method[] run = {host.define().getMethod("run", Runnable.class, LongConsumer.class)};
        threads.add(start(() -> {
            var method = run[0];
            run[0] = null;
            method.invoke(null, (Runnable) () -> hold(2), (LongConsumer) sum -> sink = guestSum = sum);
        }));
        return new WeakReference<>(host);
    }

    static volatile Long guestSum;

    public static void main(String[] args) throws Throwable {
        start(() -> { for (int i = 0; i < 5000; i++) sink = descend(50, i, 0); }).join();
        long[] results = new long[200];
        List<Thread> threads = new ArrayList<>(startMany(200, me -> () -> results[me] = descend(me % 50 == 0 ? 1500 : 50 + me, me, 1)));
        int[] unwound = {0};
        threads.add(start(() -> t("thrown through parked frames", () -> throwing(500, unwound))));
        Reference<?>[] weak = new Reference<?>[2];
        threads.add(start(() -> {
            Object kept = new Object(), dropped = new Object();
            weak[0] = new WeakReference<>(kept);
            weak[1] = new WeakReference<>(dropped);
            hold(1);
            Reference.reachabilityFence(dropped);
            dropped = null;
            hold(2);
            Reference.reachabilityFence(kept);
        }));
        Reference<ClassLoader> host = startGuest(threads);
        awaitState(threads, Thread.State.WAITING);
        p("parked", hasFewSystemThreads());
        scale = (Scale) Class.forName("thread_virtual_stacks$Late").getDeclaredConstructor().newInstance();
        advance(threads);
        p("what a frame has let go of dies", gcUntil(() -> weak[1].refersTo(null)));
        p("the rest lives", !weak[0].refersTo(null), !host.refersTo(null));
        advance(threads);
        joinAll(threads);
        p("results", results[0], results[7], Arrays.hashCode(results), unwound[0], guestSum);
        p("freed when the threads have ended", gcUntil(() -> weak[0].refersTo(null) && host.refersTo(null)), threads.size());

        start(() -> {
            p("a double comes back through parked frames", halves(2000));
            p("deep", below(700, () -> {
                Thread.yield();
                p("own trace", count(new Throwable().getStackTrace()));
                Thread.yield();
                p("walker", StackWalker.getInstance().<Long>walk(frames -> frames.filter(it -> it.getMethodName().equals("below")).count()));
                Thread.yield();
                t("overflow", () -> endless(0));
                Thread.yield();
            }));
            StackTraceElement[] trace = new Throwable().getStackTrace();
            p("no carrier's frames", trace[trace.length - 1].getClassName());
        }).join();

        // Another thread walks the stack while it comes and goes.
        stage = 0;
        Thread watched = start(() -> below(600, () -> { for (stage = 1; stage == 1; ) { Thread.yield(); sink = new int[100]; } hold(3); }));
        await(() -> stage == 1);
        Set<Long> depths = new TreeSet<>();
        for (int i = 0; i < 200; i++) depths.add(count(watched.getStackTrace()));
        stage = 2;
        awaitState(List.of(watched), Thread.State.WAITING);
        p("seen from outside", depths, count(watched.getStackTrace()), Arrays.toString(watched.getStackTrace()).contains("ForkJoin"));
        advance(List.of(watched));
        watched.join();
    }
}
