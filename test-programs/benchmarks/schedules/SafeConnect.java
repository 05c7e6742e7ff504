import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;

/** CheckThenAct of the schedule tests, with its bug fixed. */
public class SafeConnect {
    static final ConcurrentHashMap<String, Integer> connections = new ConcurrentHashMap<>();
    static final AtomicInteger opened = new AtomicInteger();

    static void connect() {
        connections.computeIfAbsent("db", key -> opened.incrementAndGet());
    }

    public static void main(String[] args) throws Exception {
        Thread other = new Thread(SafeConnect::connect);
        other.start();
        connect();
        other.join();
        if (opened.get() != 1) throw new AssertionError("opened " + opened);
    }
}
