// finds: exception
/** Atomicity: two variables that belong together are set under two locks. */
public class TwoStageUpdate extends Pattern {
    static final Object firstLock = new Object(), secondLock = new Object();
    static int first, second;

    public static void main(String[] args) throws Exception {
        together(() -> atomicIfFixed(() -> {
            synchronized (firstLock) { first = 1; }
            synchronized (secondLock) { second = 2; }
        }), () -> atomicIfFixed(() -> {
            synchronized (firstLock) { if (first == 0) return; }
            synchronized (secondLock) { check(second == 2); }
        }));
    }
}
