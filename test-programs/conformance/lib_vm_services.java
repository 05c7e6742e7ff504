import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.*;
import java.lang.reflect.Array;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import sun.misc.Signal;

/** Corners of what the class library asks of the VM: reflective arrays, null messages, signals and management. */
public class lib_vm_services {
    static lib_vm_services none;
    static int[][] grid = new int[2][];
    lib_vm_services next;
    long wide;

    public static void main(String[] args) throws Throwable {
        arrays();
        nulls(null, 1L, null);
        signals();
        threads();
        beans();
    }

    static void arrays() {
        show(() -> Array.getLong(new char[] {'a'}, 0));
        show(() -> Array.getShort(new char[1], 0));
        show(() -> Array.getDouble(new float[] {1.5f}, 0));
        show(() -> Array.getInt(new boolean[1], 0));
        show(() -> Array.getInt(new Integer[1], 0));
        show(() -> Array.get(new byte[1], 1));
        show(() -> Array.getLength("no array"));
        show(() -> { long[] a = {0, 0}; Array.setByte(a, 0, (byte) -3); Array.set(a, 1, 9); return a[0] + a[1]; });
        show(() -> { Array.set(new int[1], 0, null); return 0; });
        show(() -> { Array.set(new int[1], 0, "text"); return 0; });
        show(() -> { Array.set(new String[1], 0, 1); return 0; });
        show(() -> { Array.setInt(new Object[1], 0, 1); return 0; });
        show(() -> Array.newInstance(void.class, 1));
        show(() -> Array.newInstance(int.class, new int[0]));
        show(() -> Array.newInstance(int.class, 1, -2));
        show(() -> Array.newInstance(int[].class, 1, 2).getClass());
    }

    static void nulls(String text, long skipped, StringBuilder builder) {
        lib_vm_services ring = new lib_vm_services(), chain = new lib_vm_services();
        ring.next = ring;
        show(() -> text.regionMatches(0, "", 0, 0));
        show(() -> builder.append(builder).append(new Object[0]));
        show(() -> none.wide = skipped);
        show(() -> grid[grid.length - 1][0]);
        show(() -> grid[1][0]++);
        show(() -> grid[100000 - 99999 * ring.count()].length);
        show(() -> (skipped > 0 ? none : chain).next);
        show(() -> ((String) (Object) text).length());
        show(() -> chain.self().next.self());
        show(() -> chain.nothing().wide);
        show(() -> { lib_vm_services[][][][][][] deep = {{{{{{null}}}}}}; return deep[0][0][0][0][0][0].wide; });
        show(() -> { synchronized (chain.next) { return 0; } });
        show(() -> { throw (Error) null; });
        show(() -> { throw new NullPointerException(); });
        show(() -> { System.arraycopy(null, 0, null, 0, 0); return 0; });
    }

    int count() { return 1; }
    lib_vm_services self() { return this; }
    lib_vm_services nothing() { return null; }

    static void signals() throws InterruptedException {
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        Signal.handle(new Signal("WINCH"), signal -> seen.add(signal + " " + signal.getNumber()));
        Signal.raise(new Signal("WINCH"));
        show(seen::take);
        show(() -> Signal.handle(new Signal("SEGV"), signal -> {}));
        show(() -> Signal.handle(new Signal("KILL"), signal -> {}));
        show(() -> new Signal("NONE"));
    }

    static void threads() throws InterruptedException {
        Lock[] locks = {new ReentrantLock(), new ReentrantLock()};
        Thread[] stuck = new Thread[2];
        Phaser both = new Phaser(2);
        for (int i = 0; i < 2; i++) {
            int me = i;
            stuck[i] = new Thread(() -> {
                synchronized (stuck[me]) {
                    locks[me].lock();
                    both.arriveAndAwaitAdvance();
                    locks[1 - me].lock();
                }
            }, "stuck" + i);
            stuck[i].setDaemon(true);
            stuck[i].start();
        }
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        while (threads.findDeadlockedThreads() == null || stuck[0].getState() != Thread.State.WAITING
                || stuck[1].getState() != Thread.State.WAITING) Thread.sleep(1);
        show(threads::findMonitorDeadlockedThreads);
        for (ThreadInfo info : threads.dumpAllThreads(true, true))
            if (info.getThreadName().equals("stuck0"))
                show(() -> List.of(info.getLockOwnerName(), info.getLockedSynchronizers().length,
                        info.getLockedMonitors()[0].getLockedStackFrame().getClassName()));
        show(() -> stuck[0].getStackTrace()[0].getMethodName());
        show(() -> Thread.getAllStackTraces().containsKey(stuck[1]));
        show(() -> threads.getThreadInfo(stuck[0].getId(), 2).getStackTrace().length);
        show(() -> threads.getThreadInfo(1_000_000));
        show(() -> threads.getThreadUserTime(stuck[0].getId()) >= 0 && threads.getThreadCpuTime(1_000_000) == -1);
    }

    static void beans() {
        HotSpotDiagnosticMXBean flags = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        show(() -> flags.getVMOption("ObjectAlignmentInBytes").getValue());
        show(() -> flags.getVMOption("NoSuchFlag"));
        show(() -> flags.getDiagnosticOptions() != null);
        show(() -> ManagementFactory.getMemoryPoolMXBeans().stream()
                .allMatch(pool -> pool.getPeakUsage().getUsed() >= 0 && pool.getMemoryManagerNames().length > 0));
        show(() -> ManagementFactory.getMemoryMXBean().getNonHeapMemoryUsage().getUsed() > 0);
        show(() -> ManagementFactory.getPlatformMBeanServer().queryNames(null, null).size() > 10);
    }

    static void show(Callable<?> action) {
        try {
            System.out.println(action.call());
        } catch (Throwable thrown) {
            System.out.println(thrown);
        }
    }
}
