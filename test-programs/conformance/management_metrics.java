// flags: -Xmx96m -Xss2m -XX:+UseSerialGC
import static support.Observations.*;

import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.GcInfo;
import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.VMOption;
import java.lang.management.*;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import javax.management.*;
import javax.management.openmbean.CompositeData;

/** What exporters of metrics read. They know pools and collectors by name, and Derny's are those of the serial collector. */
public class management_metrics {
    static final com.sun.management.ThreadMXBean threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static final BlockingQueue<Notification> news = new LinkedBlockingQueue<>();
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        pools();
        collections();
        thresholds();
        allocation();
        threads();
        flags();
        everyAttribute();
    }

    static MemoryPoolMXBean pool(String name) {
        return ManagementFactory.getMemoryPoolMXBeans().stream().filter(pool -> pool.getName().equals(name)).findAny().orElseThrow();
    }

    static void pools() {
        for (String name : List.of("Eden Space", "Survivor Space", "Tenured Gen", "Metaspace")) {
            MemoryPoolMXBean pool = pool(name);
            p(name, pool.getType(), new TreeSet<>(List.of(pool.getMemoryManagerNames())), pool.isUsageThresholdSupported(),
                    pool.isCollectionUsageThresholdSupported(), pool.getCollectionUsage() != null, pool.getUsage().getInit() >= 0, pool.getUsage().getMax() > 0);
        }
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) p(collector.getName(), (Object) collector.getMemoryPoolNames());

        MemoryPoolMXBean eden = pool("Eden Space"), old = pool("Tenured Gen");
        sink = new byte[30 << 20];
        System.gc();
        p("left by a collection", old.getCollectionUsage().getUsed() > 30 << 20);
        sink = null;
        System.gc();
        eden.resetPeakUsage();
        p("a peak outlasts its collection, and another pool's reset", old.getPeakUsage().getUsed() > 30 << 20, old.getUsage().getUsed() < 20 << 20);
        old.resetPeakUsage();
        p("but not its own", old.getPeakUsage().getUsed() < 20 << 20);
    }

    static void collections() throws Exception {
        NotificationListener listener = (note, unused) -> news.add(note);
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            NotificationEmitter emitter = (NotificationEmitter) collector;
            emitter.addNotificationListener((note, unused) -> {}, null, null);
            emitter.addNotificationListener(listener, null, null);
            long count = collector.getCollectionCount();
            if (collector.getName().equals("Copy")) while (collector.getCollectionCount() == count) sink = new byte[1000];
            else System.gc();
            GarbageCollectionNotificationInfo note;
            do note = GarbageCollectionNotificationInfo.from((CompositeData) news.take().getUserData());
            while (!note.getGcName().equals(collector.getName()) || note.getGcInfo().getId() <= count);
            emitter.removeNotificationListener(listener);
            GcInfo info = note.getGcInfo();
            p(note.getGcName(), note.getGcAction(), info.getId() - count, info.getDuration() >= 0,
                    info.getEndTime() <= ManagementFactory.getRuntimeMXBean().getUptime(),
                    info.getMemoryUsageAfterGc().get("Eden Space").getUsed() <= info.getMemoryUsageBeforeGc().get("Eden Space").getUsed(),
                    info.getMemoryUsageAfterGc().size() == ManagementFactory.getMemoryPoolMXBeans().size(), (int) info.get("GcThreadCount") > 0);
        }
    }

    static void thresholds() throws Exception {
        BlockingQueue<Notification> crossings = new LinkedBlockingQueue<>();
        ((NotificationEmitter) ManagementFactory.getMemoryMXBean()).addNotificationListener((note, unused) -> crossings.add(note), null, null);
        MemoryPoolMXBean old = pool("Tenured Gen");
        old.setUsageThreshold(24 << 20);
        for (int round = 0; round < 2; round++) {
            sink = new byte[40 << 20];
            Notification note = crossings.take();
            p(note.getType(), MemoryNotificationInfo.from((CompositeData) note.getUserData()).getCount());
            sink = null;
            System.gc();
            while (old.isUsageThresholdExceeded()) Thread.sleep(1);
        }
        old.setUsageThreshold(0);
        old.setCollectionUsageThreshold(24 << 20);
        sink = new byte[30 << 20];
        for (int round = 0; round < 2; round++) {
            System.gc();
            Notification note = crossings.take();
            p(note.getType(), MemoryNotificationInfo.from((CompositeData) note.getUserData()).getCount(), old.isCollectionUsageThresholdExceeded());
        }
        sink = null;
        System.gc();
        while (old.isCollectionUsageThresholdExceeded()) Thread.sleep(1);

        MemoryPoolMXBean classes = pool("Metaspace");
        classes.setUsageThreshold(1);
        Notification note;
        do note = crossings.take();
        while (!MemoryNotificationInfo.from((CompositeData) note.getUserData()).getPoolName().equals("Metaspace"));
        p("a threshold that is exceeded already", note.getType(), classes.getUsageThresholdCount());
    }

    static long bytesFor(int arrays, int length) {
        long before = threads.getCurrentThreadAllocatedBytes();
        for (int i = 0; i < arrays; i++) sink = new byte[length];
        return threads.getCurrentThreadAllocatedBytes() - before;
    }

    static void allocation() throws Exception {
        bytesFor(1, 1);
        p("allocated bytes", bytesFor(0, 0), bytesFor(1, 16), bytesFor(200_000, 1008) / 100_000, bytesFor(3, 30 << 20) >> 20);
        sink = null;
        Thread ended = new Thread(() -> {});
        ended.start();
        ended.join();
        long[] bytes = threads.getThreadAllocatedBytes(new long[] {Thread.currentThread().getId(), ended.getId()});
        p("of several threads", bytes[0] > 200_000_000, bytes[1]);
        threads.setThreadAllocatedMemoryEnabled(false);
        p("switched off", threads.getCurrentThreadAllocatedBytes());
    }

    static void threads() throws Exception {
        ReentrantReadWriteLock shared = new ReentrantReadWriteLock(), exclusive = new ReentrantReadWriteLock();
        Map<String, Lock[]> distant = Map.of("locks", new Lock[] {shared.readLock(), exclusive.writeLock(), new ReentrantLock(true)});
        sink = distant;
        Pipe pipe = Pipe.open();
        Thread reader = new Thread(() -> {
            for (Lock lock : distant.get("locks")) lock.lock();
            try {
                Thread.sleep(100);
                pipe.source().read(ByteBuffer.allocate(1));
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        });
        threads.setThreadContentionMonitoringEnabled(true);
        reader.setDaemon(true);
        reader.start();
        ThreadInfo info;
        do info = threads.getThreadInfo(new long[] {reader.getId()}, false, true)[0];
        while (!info.isInNative() || !info.getStackTrace()[0].getMethodName().matches("read0|poll"));
        p("in native code", info.getThreadState(), info.getWaitedTime() >= 90,
                Arrays.stream(info.getLockedSynchronizers()).map(LockInfo::getClassName).sorted().toList());
        threads.setThreadContentionMonitoringEnabled(false);
        threads.setThreadContentionMonitoringEnabled(true);
        p("times start again", threads.getThreadInfo(reader.getId()).getWaitedTime());
    }

    static void flags() {
        HotSpotDiagnosticMXBean bean = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        for (String name : List.of("MaxHeapSize", "ThreadStackSize", "MaxDirectMemorySize", "ActiveProcessorCount", "ObjectAlignmentInBytes", "OnError", "UseZGC")) {
            VMOption option = bean.getVMOption(name);
            p(name, option.getValue(), option.getOrigin());
        }
        CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
        p("time of compilation", compiler == null || compiler.getTotalCompilationTime() > 0);
        ClassLoadingMXBean classes = ManagementFactory.getClassLoadingMXBean();
        MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
        for (boolean wanted : new boolean[] {false, true}) {
            // Nothing is loaded or allocated meanwhile, so nothing is printed.
            classes.setVerbose(wanted);
            memory.setVerbose(wanted);
            boolean ofClasses = classes.isVerbose(), ofMemory = memory.isVerbose();
            classes.setVerbose(false);
            memory.setVerbose(false);
            p("verbose", ofClasses, ofMemory);
        }
    }

    /** A JMX exporter reads all that there is. */
    static void everyAttribute() throws Exception {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        Set<String> refused = new TreeSet<>();
        for (ObjectName name : server.queryNames(new ObjectName("java.*:*"), null)) {
            for (MBeanAttributeInfo attribute : server.getMBeanInfo(name).getAttributes()) {
                try {
                    server.getAttribute(name, attribute.getName());
                } catch (RuntimeMBeanException e) {
                    refused.add(name.getKeyProperty("type") + "." + attribute.getName() + " " + e.getCause().getClass().getSimpleName());
                }
            }
        }
        refused.forEach(attribute -> p("refused", attribute));
    }
}
