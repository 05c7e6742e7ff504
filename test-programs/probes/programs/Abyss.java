/** Overflows its stack under locks, from many depths, and says how often it got in. */
public class Abyss {
    static final Object LOCK = new Object();
    static int entered;
    static Object made;

    static synchronized void descend() {
        entered++;
        made = new int[1][1];
        synchronized (LOCK) {
            descend();
        }
    }

    static void startAt(int depth) {
        if (depth > 0) startAt(depth - 1); else descend();
    }

    public static void main(String[] args) {
        for (int round = 0; round < 40; round++) {
            try {
                startAt(round);
            } catch (StackOverflowError expected) {
                // The next round starts a little deeper.
            }
        }
        System.err.println(entered);
    }
}
