// finds: exception; since: 21
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Virtual threads that sleep, block and lose an update. */
public class VirtualTickets extends Pattern {
    static int sold;

    static synchronized int sold() { return sold; }

    static synchronized void sell(int number) { sold = number; }

    public static void main(String[] args) {
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 3; i++) {
                executor.submit(() -> {
                    Thread.sleep(60_000);
                    atomicIfFixed(() -> sell(sold() + 1));
                    return null;
                });
            }
        }
        check(sold() == 3);
    }
}
