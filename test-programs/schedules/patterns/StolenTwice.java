// finds: exception
import java.util.concurrent.atomic.AtomicInteger;

/** Lock-free: a deque's owner takes the last task without competing with a thief. */
public class StolenTwice extends Pattern {
    static final AtomicInteger top = new AtomicInteger(), taken = new AtomicInteger();
    static volatile int bottom = 1;

    public static void main(String[] args) throws Exception {
        together(() -> {
            int last = bottom - 1;
            bottom = last;
            int first = top.get();
            if (first == last && (!FIXED || top.compareAndSet(first, first + 1))) taken.incrementAndGet();
        }, () -> {
            int first = top.get();
            if (first < bottom && top.compareAndSet(first, first + 1)) taken.incrementAndGet();
        });
        check(taken.get() == 1);
    }
}
