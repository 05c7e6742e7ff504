// races: none
// prints: 20 20 20 5 5
// Whoever asks a pool about its state follows the tasks that have ended, and a periodic task follows its last run.
import java.util.concurrent.*;

public class ObservedPools {
    static int runs, replaced;

    static int[] fill(Executor pool) {
        int[] cells = new int[20];
        for (int i = 0; i < cells.length; i++) {
            int index = i;
            pool.execute(() -> cells[index]++);
        }
        return cells;
    }

    public static void main(String[] args) throws Exception {
        ThreadPoolExecutor fixed = (ThreadPoolExecutor) Executors.newFixedThreadPool(3);
        int[] cells = fill(fixed);
        while (fixed.getCompletedTaskCount() < cells.length) Thread.sleep(1);
        int counted = 0;
        for (int cell : cells) counted += cell;
        fixed.shutdown();

        ForkJoinPool forking = new ForkJoinPool(3);
        cells = fill(forking);
        while (!forking.isQuiescent() || forking.hasQueuedSubmissions()) Thread.sleep(1);
        int quiescent = 0;
        for (int cell : cells) quiescent += cell;
        cells = fill(forking);
        forking.shutdown();
        if (!forking.awaitTermination(10, TimeUnit.MINUTES)) throw new AssertionError();
        int terminated = 0;
        for (int cell : cells) terminated += cell;

        ScheduledExecutorService timer = Executors.newScheduledThreadPool(3);
        for (int i = 0; i < 3; i++) timer.execute(() -> {});
        Future<?> periodic = timer.scheduleAtFixedRate(() -> {
            if (++runs == 5) throw new IllegalStateException();
        }, 0, 2, TimeUnit.MILLISECONDS);
        try {
            periodic.get();
        } catch (ExecutionException expected) {
            timer.shutdown();
        }

        // Its only thread times out between the tasks.
        ExecutorService single = new ThreadPoolExecutor(0, 1, 1, TimeUnit.MILLISECONDS, new LinkedBlockingQueue<>());
        for (int i = 0; i < 5; i++) {
            single.execute(() -> replaced++);
            Thread.sleep(20);
        }
        single.shutdown();
        if (!single.awaitTermination(10, TimeUnit.MINUTES)) throw new AssertionError();
        System.out.println(counted + " " + quiescent + " " + terminated + " " + runs + " " + replaced);
    }
}
