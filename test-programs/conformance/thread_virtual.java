// since: 21
import static support.Observations.*;
import static com.sun.management.HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.net.*;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** Virtual threads, and what JDK 21 changed in platform threads. */
public class thread_virtual {
    static final InheritableThreadLocal<String> INHERITED = new InheritableThreadLocal<>();
    static final Object HELD = new StringBuilder();

    public static void main(String[] args) throws Exception {
        Thread main = Thread.currentThread();
        p("main", main.threadId(), main.isVirtual(), main.getState(), main.getPriority(), main.isDaemon());
        INHERITED.set("from main");
        Thread.ofVirtual().name("v").start(() -> {
            Thread self = Thread.currentThread();
            p("inside", self.getName(), self.isVirtual(), self.isDaemon(), self.getThreadGroup().getName(),
                    self.threadId() > main.threadId(), INHERITED.get());
        }).join();

        Thread parked = Thread.ofVirtual().unstarted(thread_virtual::parkUntilInterrupted);
        p("new", parked.getState(), parked.getStackTrace().length);
        parked.start();
        while (parked.getState() != Thread.State.WAITING) Thread.sleep(Duration.ofNanos(50_000));
        p("parked", Arrays.stream(parked.getStackTrace()).anyMatch(e -> e.getMethodName().startsWith("parkUntil")));
        var threads = ManagementFactory.getThreadMXBean();
        p("listed", Thread.getAllStackTraces().containsKey(parked), threads.getThreadInfo(parked.threadId()),
                Arrays.stream(threads.getAllThreadIds()).anyMatch(id -> id == parked.threadId()));
        parked.interrupt();
        p("interrupted", parked.join(Duration.ofSeconds(60)), parked.getState());

        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            CompletableFuture<Thread> started = new CompletableFuture<>();
            executor.execute(() -> {
                started.complete(Thread.currentThread());
                parkUntilInterrupted();
            });
            while (started.get().getState() != Thread.State.WAITING) Thread.sleep(1);
            dumpThreads(started.get());
            executor.shutdownNow();
        }

        AtomicInteger sum = new AtomicInteger();
        Set<Long> ids = ConcurrentHashMap.newKeySet();
        CyclicBarrier together = new CyclicBarrier(500);
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 500; i++) {
                int term = i;
                executor.submit(() -> {
                    together.await();
                    ids.add(Thread.currentThread().threadId());
                    return sum.addAndGet(term);
                });
            }
        }
        p("many", sum, ids.size());

        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            FutureTask<Integer> reader = new FutureTask<>(() -> {
                try (Socket socket = server.accept()) {
                    return socket.getInputStream().read();
                }
            });
            Thread.startVirtualThread(reader);
            try (Socket socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
                Thread.sleep(20);
                socket.getOutputStream().write(42);
                p("socket", reader.get());
            }
        }

        Thread.ofVirtual().uncaughtExceptionHandler((thread, e) -> p("uncaught", thread.isVirtual(), e.getMessage()))
                .start(() -> { throw new IllegalStateException("boom"); }).join();
        long start = System.nanoTime();
        Thread.sleep(Duration.ofMillis(30));
        p("slept", System.nanoTime() - start >= 30_000_000);
        // It must not keep the VM alive.
        Thread.startVirtualThread(thread_virtual::parkUntilInterrupted);
    }

    /** This dump has the virtual threads of executors too, and in JDK 25 their locks. */
    static void dumpThreads(Thread parked) throws Exception {
        Path file = Path.of("threads.txt").toAbsolutePath();
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpThreads(file.toString(), TEXT_PLAIN);
        Files.readString(file).lines().dropWhile(line -> !line.startsWith("#" + parked.threadId() + " "))
                .takeWhile(line -> !line.isEmpty()).filter(line -> line.matches(" +- .*|.*parkUntil.*"))
                .forEach(line -> p("dumped", line.trim().replaceAll("@\\w+", "")));
        Files.delete(file);
    }

    static void parkUntilInterrupted() {
        synchronized (HELD) {
            while (!Thread.interrupted()) LockSupport.park(INHERITED);
        }
    }
}
