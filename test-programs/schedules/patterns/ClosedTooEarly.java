// finds: exception
import java.util.concurrent.CountDownLatch;

/** Order: a resource is dropped before its last user has finished. */
public class ClosedTooEarly extends Pattern {
    static volatile StringBuilder log = new StringBuilder();

    public static void main(String[] args) throws Exception {
        CountDownLatch done = new CountDownLatch(1);
        together(() -> {
            if (!FIXED) done.countDown();
            log.append("done");
            done.countDown();
        }, () -> {
            done.await();
            log = null;
        });
    }
}
