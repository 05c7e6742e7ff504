// finds: deadlock
/** Locks: five threads each take the fork to their left first. */
public class Philosophers extends Pattern {
    public static void main(String[] args) throws Exception {
        Object[] forks = {new Object(), new Object(), new Object(), new Object(), new Object()};
        Action[] diners = new Action[5];
        for (int i = 0; i < 5; i++) {
            boolean swaps = FIXED && i == 4;
            Object first = forks[swaps ? 0 : i], second = forks[swaps ? i : (i + 1) % 5];
            diners[i] = () -> {
                synchronized (first) {
                    synchronized (second) { }
                }
            };
        }
        together(diners);
    }
}
