// flags: -Djdk.virtualThreadScheduler.parallelism=2 -Djdk.virtualThreadScheduler.maxPoolSize=2 --add-opens=java.base/jdk.internal.vm=ALL-UNNAMED; since: 21; also: deoptimize
import static support.Observations.*;
import static support.Virtual.*;

import java.lang.reflect.Method;
import java.util.*;
import java.util.concurrent.*;

/** Blocking works where a virtual thread cannot unmount. The library's continuations work by themselves too. */
public class thread_virtual_pinning {
    static final BlockingQueue<Integer> QUEUE = new SynchronousQueue<>();
    static final Object MONITOR = new Object();
    static long counter;

    static class Slow {
        static final int VALUE;

        static {
            try {
                Thread.sleep(5);
                synchronized (MONITOR) { MONITOR.wait(5); }
                Thread.currentThread().interrupt();
                synchronized (MONITOR) { t("an interrupted wait", () -> MONITOR.wait()); }
                p("the interrupt is spent", Thread.currentThread().isInterrupted());
                Thread.yield();
                VALUE = QUEUE.take();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }
    }

    static boolean isIn(Thread thread, String method) {
        return Arrays.stream(thread.getStackTrace()).anyMatch(it -> it.getMethodName().equals(method));
    }

    /** The internal class, which `javac` would not let a program name. */
    record Continuation(Object object) {
        static final Class<?> TYPE = find("Continuation"), SCOPE = find("ContinuationScope");

        static Class<?> find(String name) {
            return Class.forName(Object.class.getModule(), "jdk.internal.vm." + name);
        }

        static Object scope(String name) throws Exception { return SCOPE.getConstructor(String.class).newInstance(name); }

        static Continuation of(Object scope, Action body) throws Exception {
            Runnable task = () -> {
                try {
                    body.run();
                } catch (Throwable e) {
                    throw new IllegalStateException(e.getMessage());
                }
            };
            return new Continuation(TYPE.getConstructor(SCOPE, Runnable.class).newInstance(scope, task));
        }

        static Object call(Method method, Object receiver, Object... arguments) throws Throwable {
            try {
                return method.invoke(receiver, arguments);
            } catch (java.lang.reflect.InvocationTargetException e) {
                throw e.getCause();
            }
        }

        static void leave(Object scope) throws Throwable { call(TYPE.getMethod("yield", SCOPE), null, scope); }

        Object call(String name) throws Throwable { return call(TYPE.getMethod(name), object); }
    }

    static void lockingAround(Action action) throws Throwable {
        synchronized (new Object()) { counter++; }
        action.run();
        synchronized (new Object()) { counter++; }
    }

    /** HotSpot 25 crashes if a continuation yields above a monitor. */
    static void holding(int monitors, Action action) throws Throwable {
        if (monitors == 0 || Runtime.version().feature() > 21) action.run();
        else synchronized (new Object()) { holding(monitors - 1, action); }
    }

    static void continuations() throws Throwable {
        Object outer = Continuation.scope("outer"), inner = Continuation.scope("inner");
        Continuation nested = Continuation.of(outer, () -> {
            Continuation child = Continuation.of(inner, () -> {
                lockingAround(() -> Continuation.leave(outer));
                lockingAround(() -> Continuation.leave(inner));
                throw new Error("from the inside");
            });
            child.call("run");
            p("the child has yielded", child.call("isDone"));
            m("and throws", () -> child.call("run"));
            if (Runtime.version().feature() < 24) synchronized (child) { m("in a monitor", () -> Continuation.leave(outer)); }
            Continuation.TYPE.getMethod("pin").invoke(null);
            m("pinned", () -> Continuation.leave(outer));
            Continuation.TYPE.getMethod("unpin").invoke(null);
        });
        holding(2, () -> nested.call("run"));
        StackTraceElement[] trace = (StackTraceElement[]) nested.call("getStackTrace");
        p("yielded", nested.call("isDone"), Arrays.stream(trace).map(StackTraceElement::getMethodName).filter(it -> it.startsWith("l")).map(it -> it.replaceAll("\\$.*", "")).toList());
        holding(1, () -> nested.call("run"));
        p("done", nested.call("isDone"), counter);
    }

    public static void main(String[] args) throws Throwable {
        Thread initializing = start(() -> p("initialized", Slow.VALUE));
        await(() -> initializing.getState() == Thread.State.WAITING && isIn(initializing, "take"));
        p("in an initializer", isIn(initializing, "<clinit>"));
        start(() -> p("the other carrier goes on", true)).join();
        int[] seen = {0};
        Thread second = start(() -> seen[0] = Slow.VALUE);
        System.gc();
        QUEUE.put(17);
        joinAll(List.of(initializing, second));
        p("a second thread has waited for it", seen[0]);

        // Until 24 a monitor pins.
        joinAll(startMany(20, number -> () -> {
            for (int i = 0; i < 500; i++) {
                synchronized (MONITOR) {
                    long before = counter;
                    if (i % 50 == 0) Thread.sleep(0, 1000);
                    counter = before + 1;
                }
            }
        }));
        p("sleeping in a monitor", counter);
        continuations();
    }
}
