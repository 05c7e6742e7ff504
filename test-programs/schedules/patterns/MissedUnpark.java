// finds: deadlock
import java.util.concurrent.locks.LockSupport;

/** Waiting: a thread publishes itself only after it has tested the condition. */
public class MissedUnpark extends Pattern {
    static volatile Thread waiter;
    static volatile boolean isOpen;

    public static void main(String[] args) throws Exception {
        together(() -> {
            if (FIXED) waiter = Thread.currentThread();
            while (!isOpen) {
                waiter = Thread.currentThread();
                LockSupport.park();
            }
        }, () -> {
            isOpen = true;
            LockSupport.unpark(waiter);
        });
    }
}
