// finds: exception
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;

/** Order: the program waits for a future, and not for the stage that depends on it. */
public class UnawaitedStage extends Pattern {
    public static void main(String[] args) throws Exception {
        ExecutorService pool = Executors.newSingleThreadExecutor();
        AtomicInteger stored = new AtomicInteger();
        CompletableFuture<Integer> source = CompletableFuture.supplyAsync(() -> 7, pool);
        CompletableFuture<Void> storing = source.thenAccept(stored::set);
        (FIXED ? storing : source).get();
        pool.shutdown();
        check(stored.get() == 7);
    }
}
