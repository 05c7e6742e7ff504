import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/**
 * So many virtual threads as the first argument says are alive at once, and each synchronizes with the others. The first
 * and the last of them also share a field, under a lock only if the second argument is `locked`.
 */
public class VirtualCrowd {
    static final Object LOCK = new Object();
    static int[] cells;
    static int shared, total;

    static void share(boolean isLocked) {
        synchronized (isLocked ? LOCK : new Object()) {
            shared++;
        }
    }

    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        boolean isLocked = args[1].equals("locked");
        cells = new int[count];
        CountDownLatch arrived = new CountDownLatch(count), gate = new CountDownLatch(1);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            int number = i;
            threads.add(Thread.startVirtualThread(() -> {
                cells[number] = 1;
                arrived.countDown();
                try {
                    gate.await();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
                if (number > 0) synchronized (LOCK) { total += cells[number - 1]; }
                if (number == 0 || number == count - 1) share(isLocked);
            }));
        }
        arrived.await();
        gate.countDown();
        for (Thread thread : threads) thread.join();
        System.out.println(total);
    }
}
