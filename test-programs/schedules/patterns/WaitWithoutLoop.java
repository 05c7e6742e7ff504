// finds: exception
import java.util.ArrayDeque;

/** Waiting: another consumer takes the item between the notification and the wake-up. */
public class WaitWithoutLoop extends Pattern {
    static final ArrayDeque<Integer> items = new ArrayDeque<>();

    public static void main(String[] args) throws Exception {
        Action consume = () -> {
            synchronized (items) {
                if (items.isEmpty()) items.wait();
                while (FIXED && items.isEmpty()) items.wait();
                items.remove();
            }
        };
        Action produce = () -> {
            synchronized (items) {
                items.add(1);
                items.notifyAll();
            }
        };
        together(produce, produce, consume, consume);
    }
}
