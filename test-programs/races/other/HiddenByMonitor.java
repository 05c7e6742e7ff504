import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/** Three fields are written before a critical section and read after a later one. Only `hidden` needs no order. */
public class HiddenByMonitor {
    static final Object FIRST = new Object(), SECOND = new Object();
    static final List<String> MAIL = new ArrayList<>();
    static int hidden, announced, mailed, left, right;
    static boolean isReady;

    static void count() {
        left++;
    }

    public static void main(String[] args) throws Exception {
        AtomicBoolean isDone = new AtomicBoolean();
        Thread other = new Thread(() -> {
            mailed = 1;
            synchronized (MAIL) {
                MAIL.add("sent");
            }
            announced = 1;
            synchronized (FIRST) {
                isReady = true;
            }
            hidden = 1;
            synchronized (SECOND) {
                count();
            }
            isDone.setPlain(true);
        });
        other.start();
        while (!isDone.getPlain()) Thread.sleep(5);
        boolean hasMail, wasReady;
        synchronized (MAIL) {
            hasMail = !MAIL.isEmpty();
        }
        int sum = hasMail ? mailed : 0;
        synchronized (FIRST) {
            wasReady = isReady;
        }
        sum += wasReady ? announced : 0;
        synchronized (SECOND) {
            right++;
        }
        sum += hidden;
        other.join();
        System.out.println(sum);
    }
}
