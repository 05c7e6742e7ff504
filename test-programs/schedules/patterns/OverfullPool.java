// finds: exception
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;

/** Pools: two borrowers both see room for one more object. */
public class OverfullPool extends Pattern {
    public static void main(String[] args) throws Exception {
        ConcurrentLinkedQueue<Object> idle = new ConcurrentLinkedQueue<>();
        AtomicInteger made = new AtomicInteger();
        Action borrow = () -> {
            Object[] object = {null};
            while ((object[0] = idle.poll()) == null) {
                atomicIfFixed(() -> {
                    if (made.get() < 2) idle.add(made.incrementAndGet());
                });
            }
            idle.add(object[0]);
        };
        together(borrow, borrow, borrow);
        check(made.get() <= 2);
    }
}
