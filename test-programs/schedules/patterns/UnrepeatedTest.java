// finds: exception
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Reader-writer locks: a cache is not tested again between the read lock and the write lock. */
public class UnrepeatedTest extends Pattern {
    static final ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
    static int loads;

    public static void main(String[] args) throws Exception {
        Action use = () -> {
            lock.readLock().lock();
            boolean isMissing = loads == 0;
            lock.readLock().unlock();
            lock.writeLock().lock();
            if (FIXED ? loads == 0 : isMissing) loads++;
            lock.writeLock().unlock();
        };
        together(use, use);
        check(loads == 1);
    }
}
