// finds: deadlock
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Pools: both threads of a pool wait for tasks that are queued behind them. */
public class StarvedPool extends Pattern {
    public static void main(String[] args) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(FIXED ? 3 : 2);
        Action client = () -> pool.submit(() -> pool.submit(() -> 1).get()).get();
        together(client, client);
        pool.shutdown();
    }
}
