// races: WrittenBetweenSubmissions.inPool WrittenBetweenSubmissions.inForkJoinPool
// prints: done
// A task follows its own submission, and not a later one that has passed through the same queue.
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicBoolean;

public class WrittenBetweenSubmissions {
    static int inPool, inForkJoinPool;

    static void race(ExecutorService pool, Callable<Integer> read, Runnable write) throws Exception {
        AtomicBoolean isOpen = new AtomicBoolean();
        pool.submit(() -> {}).get();
        pool.submit(() -> {
            while (!isOpen.getPlain()) Thread.sleep(5);
            return null;
        });
        Future<Integer> reader = pool.submit(read);
        write.run();
        pool.submit(() -> {});
        isOpen.setPlain(true);
        while (!reader.isDone()) Thread.sleep(5);
        pool.shutdown();
    }

    public static void main(String[] args) throws Exception {
        race(Executors.newFixedThreadPool(1), () -> inPool, () -> inPool = 1); // racy
        race(new ForkJoinPool(1), () -> inForkJoinPool, () -> inForkJoinPool = 1); // racy
        System.out.println("done");
    }
}
