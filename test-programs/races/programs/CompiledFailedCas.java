// races: CompiledFailedCas.afterFailures
// prints: 60000 3
// In hot code too, each kind of comparing update that fails publishes nothing, and one that succeeds does.
import java.util.concurrent.atomic.*;

public class CompiledFailedCas {
    static final AtomicInteger INT = new AtomicInteger();
    static final AtomicLong LONG = new AtomicLong();
    static final AtomicReference<String> TEXT = new AtomicReference<>("");
    static final AtomicBoolean FAILED = new AtomicBoolean();
    static int afterFailures, afterSuccess;

    static int update(int expected, String text) {
        int done = INT.compareAndSet(expected, 0) ? 1 : 0;
        done += LONG.compareAndExchange(expected, 0) == expected ? 1 : 0;
        return done + (TEXT.compareAndExchange(text, "") == text ? 1 : 0);
    }

    public static void main(String[] args) throws Exception {
        int[] done = new int[1];
        FAILED.setOpaque(FAILED.getOpaque());
        Thread other = new Thread(() -> {
            for (int i = 0; i < 40_000; i++) done[0] += update(i & 1, (i & 1) == 0 ? "" : "other");
            afterFailures = 1; // racy
            update(1, "other");
            FAILED.setOpaque(true);
            while (FAILED.getOpaque()) Thread.yield();
            afterSuccess = 2;
            INT.compareAndSet(0, 5);
        }, "other");
        other.start();
        while (!FAILED.getOpaque()) Thread.yield();
        long seen = INT.get() + LONG.get() + TEXT.get().length() + afterFailures; // racy
        FAILED.setOpaque(false);
        while (INT.get() != 5) Thread.yield();
        int published = afterSuccess;
        other.join();
        System.out.println(done[0] + " " + (afterFailures + published));
    }
}
