// races: none
// prints: 12
// A native thread sees what was written before it was attached, though only native code orders the two.
import java.util.concurrent.CountDownLatch;

public class AttachedThread {
    static int input;
    static int output;

    public static void main(String[] args) throws Exception {
        CountDownLatch done = new CountDownLatch(1);
        Thread bystander = new Thread(() -> {
            while (done.getCount() > 0) Thread.yield();
        }, "bystander");
        Runnable task = () -> {
            output = 2 * input;
            done.countDown();
        };
        Jni.run(() -> {});
        bystander.start();
        Jni.startAttached(task);
        Jni.joinAttached();
        done.await();

        CountDownLatch again = new CountDownLatch(1);
        Thread waiter = new Thread(() -> {
            while (again.getCount() > 0) Thread.yield();
        }, "waiter");
        task = () -> {
            output += 2 * input;
            again.countDown();
        };
        waiter.start();
        input = 6;
        Jni.startAttached(task);
        // Main synchronizes with nobody from its write until the native thread has ended.
        Jni.joinAttached();
        again.await();
        System.out.println(output);
    }
}
