// races: none
// prints: 2 2 2 true
// Application code that the library calls under a lock may rely on that lock, wherever the library keeps quiet otherwise.
import java.io.*;
import java.util.concurrent.*;

public class CodeUnderLibraryLocks {
    static int written, formatted, looked, compared;

    static void inTurn(Runnable action) throws Exception {
        Thread other = new Thread(action, "other");
        other.start();
        Thread.sleep(100);
        action.run();
        other.join();
    }

    static class Ranked implements Runnable, Comparable<Ranked> {
        public int compareTo(Ranked other) {
            compared++;
            return 0;
        }

        public void run() {
            java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
        }
    }

    public static void main(String[] args) throws Exception {
        PrintStream own = new PrintStream(new OutputStream() {
            public void write(int b) {
                written++;
            }
        });
        inTurn(() -> own.print("a"));

        Object silent = new Object() {
            public String toString() {
                formatted++;
                return "";
            }
        };
        inTurn(() -> System.out.printf("%s", silent));

        ClassLoader loader = new ClassLoader() {
            protected Class<?> findClass(String name) {
                looked++;
                return Ranked.class;
            }
        };
        inTurn(() -> {
            try {
                loader.loadClass("Absent");
            } catch (ClassNotFoundException e) {
                throw new AssertionError(e);
            }
        });

        ExecutorService pool = new ThreadPoolExecutor(3, 3, 1, TimeUnit.MINUTES, new PriorityBlockingQueue<>());
        for (int i = 0; i < 60; i++) pool.execute(new Ranked());
        pool.shutdown();
        if (!pool.awaitTermination(10, TimeUnit.MINUTES)) throw new AssertionError();
        System.out.println(written + " " + formatted + " " + looked + " " + (compared > 0));
    }
}
