// finds: exception
import java.util.concurrent.locks.StampedLock;

/** Reader-writer locks: an optimistic read is validated before its last part. */
public class UnvalidatedRead extends Pattern {
    static final StampedLock lock = new StampedLock();
    static volatile int x, y;

    public static void main(String[] args) throws Exception {
        together(() -> {
            long stamp = lock.writeLock();
            x = 1;
            y = 1;
            lock.unlockWrite(stamp);
        }, () -> {
            long stamp = lock.tryOptimisticRead();
            int seenX = x;
            boolean isValid = lock.validate(stamp);
            int seenY = y;
            if (FIXED ? lock.validate(stamp) : isValid) check(seenX == seenY);
        });
    }
}
