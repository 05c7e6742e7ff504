import java.util.concurrent.locks.*;

/** Takes and releases locks, and is the first to use a part of the library, at each depth near the end of the stack. */
public class OverflowInLocks {
    static final ReentrantLock PLAIN = new ReentrantLock();
    static final ReentrantReadWriteLock SHARED = new ReentrantReadWriteLock();

    static void use(Lock lock) {
        lock.lock();
        try {
            Thread.currentThread();
        } finally {
            lock.unlock();
        }
    }

    static void descend() {
        try { descend(); } catch (StackOverflowError deepest) { }
        try { use(PLAIN); } catch (StackOverflowError refused) { }
        try { use(SHARED.readLock()); } catch (StackOverflowError refused) { }
        try { use(SHARED.writeLock()); } catch (StackOverflowError refused) { }
        try { java.math.BigDecimal.ONE.scale(); } catch (StackOverflowError refused) { }
    }

    public static void main(String[] args) {
        for (int round = 0; round < 20; round++) descend();
        System.out.println("held: " + PLAIN.isLocked() + " " + SHARED.getReadLockCount() + " " + SHARED.isWriteLocked());
        System.out.println(java.math.BigDecimal.TEN);
    }
}
