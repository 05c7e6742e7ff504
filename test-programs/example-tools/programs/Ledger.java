import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Two clerks use the locks of java.util.concurrent. With an argument, they write under a read lock. */
public class Ledger {
    final Lock balanceLock = new ReentrantLock();
    final ReadWriteLock entriesLock = new ReentrantReadWriteLock();
    int balance;
    int entries;

    static int under(Lock lock, java.util.function.IntSupplier action) {
        lock.lock();
        try {
            return action.getAsInt();
        } finally {
            lock.unlock();
        }
    }

    void work(boolean isCareless) {
        for (int i = 0; i < 1000; i++) {
            under(balanceLock, () -> under(balanceLock, () -> balance) + balance++);
            under(isCareless ? entriesLock.readLock() : entriesLock.writeLock(), () -> entries++);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Ledger ledger = new Ledger();
        Thread other = new Thread(() -> ledger.work(args.length > 0));
        other.start();
        ledger.work(args.length > 0);
        other.join();
        int balance = under(ledger.balanceLock, () -> ledger.balance);
        System.out.println(balance + " " + under(ledger.entriesLock.readLock(), () -> ledger.entries));
    }
}
