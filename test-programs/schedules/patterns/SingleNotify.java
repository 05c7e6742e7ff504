// finds: deadlock
/** Waiting: producers and consumers share a monitor, and notify wakes one of the same kind. */
public class SingleNotify extends Pattern {
    static final Object slot = new Object();
    static boolean isFull;

    static void turn(boolean wanted) throws InterruptedException {
        synchronized (slot) {
            while (isFull == wanted) slot.wait();
            isFull = wanted;
            if (FIXED) slot.notifyAll();
            else slot.notify();
        }
    }

    public static void main(String[] args) throws Exception {
        together(() -> turn(true), () -> turn(false), () -> turn(true), () -> turn(false));
    }
}
