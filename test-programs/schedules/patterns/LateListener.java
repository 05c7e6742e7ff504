// finds: deadlock
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Order: a listener registers after the event has been sent. */
public class LateListener extends Pattern {
    static final List<CountDownLatch> listeners = new ArrayList<>();
    static boolean hasFired;

    public static void main(String[] args) throws Exception {
        together(() -> {
            CountDownLatch heard = new CountDownLatch(1);
            synchronized (listeners) {
                if (FIXED && hasFired) return;
                listeners.add(heard);
            }
            heard.await();
        }, () -> {
            synchronized (listeners) {
                hasFired = true;
                listeners.forEach(CountDownLatch::countDown);
            }
        });
    }
}
