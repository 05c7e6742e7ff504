import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.lang.management.MonitorInfo;
import java.lang.management.ThreadInfo;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/** Each monitor of a stuck thread is reported in the frame that first entered it, whatever the tier has left out. */
public class jit_monitor_owners {
    static class First { synchronized void lockFirst(Target target) { SECOND.lockSecond(target); } }
    static class Second { synchronized void lockSecond(Target target) { target.enter(); } }
    static class Local {}

    /** Where a thread gets stuck, if it is `STUCK`. */
    static class Target {
        boolean stops;

        synchronized void enter() { count++; }
        void enterBlock() { synchronized (this) { count++; } }
        void park() { while (stops && !isReleased) LockSupport.park(); }

        synchronized void await() {
            try {
                while (stops && !isReleased) wait();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }
    }

    static final First FIRST = new First();
    static final Second SECOND = new Second();
    static final Target FREE = new Target(), STUCK = new Target();
    static volatile boolean isReleased;
    static int count;

    static void methods(Target target) { FIRST.lockFirst(target); }
    static void twoInOneFrame(Target target) { synchronized (FIRST) { synchronized (SECOND) { target.enterBlock(); } } }
    static void allInOneFrame(Target target) { synchronized (FIRST) { synchronized (target) { count++; } } }
    static synchronized void onClass(Target target) { SECOND.lockSecond(target); }

    static void nested(Target target) { synchronized (FIRST) { second(target); } }
    static void second(Target target) { synchronized (SECOND) { again(target); } }
    static void again(Target target) { synchronized (FIRST) { synchronized (SECOND) { target.enter(); } } }

    static void aroundLocal(Target target) { synchronized (FIRST) { local(target); } }
    static void local(Target target) { synchronized (new Local()) { SECOND.lockSecond(target); } }

    static void parked(Target target) { synchronized (FIRST) { parkedInner(target); } }
    static void parkedInner(Target target) { synchronized (FIRST) { synchronized (new Local()) { target.park(); } } }
    static void waiting(Target target) { synchronized (FIRST) { waitingInner(target); } }
    static void waitingInner(Target target) { synchronized (SECOND) { target.await(); } }

    /** The VM locks a loader that is not parallel capable before it calls it. */
    static class Loader extends ClassLoader {
        Target target;

        @Override protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            target.enter();
            throw new ClassNotFoundException(name);
        }
    }

    static void loading(Target target) {
        Loader loader = new Loader();
        loader.target = target;
        synchronized (FIRST) {
            try {
                Class.forName("Missing", false, loader);
            } catch (ClassNotFoundException e) {
                count++;
            }
        }
    }

    /** Stack traces leave out the frames of a hidden class. */
    public static class Hidden implements Consumer<Target> {
        public synchronized void accept(Target target) { SECOND.lockSecond(target); }
    }

    static Consumer<Target> hidden;

    static void aroundHidden(Target target) { synchronized (FIRST) { hidden.accept(target); } }

    static void show(String label, int trips, Thread.State state, Consumer<Target> action) throws Exception {
        for (int trip = 0; trip < trips; trip++) action.accept(FREE);
        isReleased = false;
        Thread thread = new Thread(() -> action.accept(STUCK));
        Map<String, String> owners = new TreeMap<>();
        synchronized (state == Thread.State.BLOCKED ? STUCK : owners) {
            thread.start();
            while (thread.getState() != state) Thread.sleep(1);
            long[] ids = {thread.getId()};
            ThreadInfo info = ManagementFactory.getThreadMXBean().getThreadInfo(ids, true, false)[0];
            for (MonitorInfo monitor : info.getLockedMonitors()) {
                // Whether these are listed depends on the compiler, or on the VM.
                if (monitor.getClassName().matches(".*\\$(Local|Loader|Hidden).*")) continue;
                owners.put(monitor.getClassName(), monitor.getLockedStackFrame().getMethodName());
            }
        }
        isReleased = true;
        LockSupport.unpark(thread);
        synchronized (STUCK) { STUCK.notifyAll(); }
        thread.join();
        System.out.println(label + " after " + trips + ": " + owners);
    }

    @SuppressWarnings("unchecked")
    public static void main(String[] args) throws Exception {
        try (InputStream in = jit_monitor_owners.class.getResourceAsStream("jit_monitor_owners$Hidden.class")) {
            Class<?> defined = MethodHandles.lookup().defineHiddenClass(in.readAllBytes(), true).lookupClass();
            hidden = (Consumer<Target>) defined.getConstructor().newInstance();
        }
        STUCK.stops = true;
        for (int trips : new int[] {1, 500, 200_000}) {
            show("methods", trips, Thread.State.BLOCKED, jit_monitor_owners::methods);
            show("two in one frame", trips, Thread.State.BLOCKED, jit_monitor_owners::twoInOneFrame);
            show("all in one frame", trips, Thread.State.BLOCKED, jit_monitor_owners::allInOneFrame);
            show("a class", trips, Thread.State.BLOCKED, jit_monitor_owners::onClass);
            show("nested", trips, Thread.State.BLOCKED, jit_monitor_owners::nested);
            show("a local object", trips, Thread.State.BLOCKED, jit_monitor_owners::aroundLocal);
            show("a hidden frame", trips, Thread.State.BLOCKED, jit_monitor_owners::aroundHidden);
            show("in a loader", Math.min(trips, 500), Thread.State.BLOCKED, jit_monitor_owners::loading);
            show("parked", trips, Thread.State.WAITING, jit_monitor_owners::parked);
            show("waiting", trips, Thread.State.WAITING, jit_monitor_owners::waiting);
        }
    }
}
