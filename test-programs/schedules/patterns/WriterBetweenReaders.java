// finds: deadlock
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Reader-writer locks: a reader waits for another, which queues behind a writer. */
public class WriterBetweenReaders extends Pattern {
    public static void main(String[] args) throws Exception {
        ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
        Action helper = () -> {
            lock.readLock().lock();
            lock.readLock().unlock();
        };
        together(() -> {
            lock.writeLock().lock();
            lock.writeLock().unlock();
        }, () -> {
            lock.readLock().lock();
            if (!FIXED) together(helper);
            lock.readLock().unlock();
            if (FIXED) together(helper);
        });
    }
}
