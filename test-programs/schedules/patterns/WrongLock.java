// finds: exception
/** Atomicity: one of four threads guards the counter with another lock. */
public class WrongLock extends Pattern {
    static final Object lock = new Object(), other = new Object();
    static int count;

    static void add(Object guard) {
        synchronized (guard) {
            count++;
        }
    }

    public static void main(String[] args) throws Exception {
        together(() -> add(lock), () -> add(lock), () -> add(lock), () -> add(FIXED ? lock : other));
        check(count == 4);
    }
}
