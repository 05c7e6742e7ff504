// finds: exception
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;

/** Lock-free: Peterson's lock with its two writes in the wrong order. */
public class BrokenPeterson extends Pattern {
    static final AtomicIntegerArray wants = new AtomicIntegerArray(2);
    static final AtomicInteger inside = new AtomicInteger();
    static volatile int turn;

    static void enter(int own) {
        if (!FIXED) turn = 1 - own;
        wants.set(own, 1);
        if (FIXED) turn = 1 - own;
        while (wants.get(1 - own) == 1 && turn != own) Thread.yield();
        check(inside.incrementAndGet() == 1);
        inside.decrementAndGet();
        wants.set(own, 0);
    }

    public static void main(String[] args) throws Exception {
        together(() -> enter(0), () -> enter(1));
    }
}
