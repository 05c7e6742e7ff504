// finds: exception
import java.util.concurrent.atomic.AtomicInteger;

/** Atomicity: a device stops between a request's test of the flag and its being counted. */
public class StoppedDriver extends Pattern {
    static final AtomicInteger users = new AtomicInteger(1);
    static volatile boolean isStopping, isStopped;

    static void leave() {
        if (users.decrementAndGet() == 0) isStopped = true;
    }

    public static void main(String[] args) throws Exception {
        together(() -> {
            if (!FIXED && isStopping) return;
            users.incrementAndGet();
            if (!FIXED || !isStopping) check(!isStopped);
            leave();
        }, () -> {
            isStopping = true;
            leave();
        });
    }
}
