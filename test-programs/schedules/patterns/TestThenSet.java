// finds: exception
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/** Lock-free: a spin lock whose test and set are two operations. */
public class TestThenSet extends Pattern {
    public static void main(String[] args) throws Exception {
        AtomicBoolean isHeld = new AtomicBoolean();
        AtomicInteger inside = new AtomicInteger();
        Action enter = () -> {
            while (FIXED ? !isHeld.compareAndSet(false, true) : isHeld.get()) Thread.onSpinWait();
            isHeld.set(true);
            check(inside.incrementAndGet() == 1);
            inside.decrementAndGet();
            isHeld.set(false);
        };
        together(enter, enter, enter);
    }
}
