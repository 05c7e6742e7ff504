// finds: exit
import java.util.concurrent.atomic.AtomicInteger;

/** It fails as a test runner does. */
public class FailingStatus extends Pattern {
    public static void main(String[] args) throws Exception {
        AtomicInteger count = new AtomicInteger();
        Action add = () -> atomicIfFixed(() -> count.set(count.get() + 1));
        together(add, add);
        System.exit(count.get() == 2 ? 0 : 3);
    }
}
