import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.*;

/** A task and the main thread race on an array, each under locks that the other does not take. */
public class Circumstances {
    static final ReadWriteLock TABLE = new ReentrantReadWriteLock();

    static synchronized void write(int[] cells) {
        Lock left = new ReentrantLock();
        left.lock();
        left.unlock();
        TABLE.readLock().lock();
        cells[0] = 1;
        TABLE.readLock().unlock();
    }

    static void testCase(ExecutorService pool, int[] cells, AtomicBoolean isDone) {
        pool.execute(() -> {
            write(cells);
            isDone.setPlain(true);
        });
    }

    public static void main(String[] args) throws Exception {
        ExecutorService pool = args[0].equals("fixed") ? Executors.newFixedThreadPool(1) : new ForkJoinPool(1);
        pool.submit(() -> {}).get();
        int[] cells = new int[1];
        AtomicBoolean isDone = new AtomicBoolean();
        testCase(pool, cells, isDone);
        while (!isDone.getPlain()) Thread.sleep(5);
        new ReentrantLock().lock();
        System.out.println(cells[0]);
        pool.shutdown();
    }
}
