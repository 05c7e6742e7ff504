// finds: deadlock
import java.util.concurrent.Semaphore;

/** Pools: each borrower needs two connections, and takes them one by one. */
public class HalfThePermits extends Pattern {
    public static void main(String[] args) throws Exception {
        Semaphore connections = new Semaphore(3);
        Action borrow = () -> {
            connections.acquire(FIXED ? 2 : 1);
            if (!FIXED) connections.acquire();
            connections.release(2);
        };
        together(borrow, borrow, borrow);
    }
}
