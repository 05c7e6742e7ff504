import java.util.concurrent.CountDownLatch;

/**
 * Has one thread start on a loop while another is still initializing a class that the loop's last trips use. The result
 * does not depend on the timing, since the loop has to wait for the class if it comes too early.
 */
abstract class Initialization extends Thread {
    private static final int LONG_LOOP = 1_500_000, LAST_TRIPS = 64;

    private static Initialization current;
    private final CountDownLatch isWarm = new CountDownLatch(1), isReading = new CountDownLatch(1);

    /** Uses the class, on the initializing thread. */
    @Override public abstract void run();

    /** Makes so many trips, of which those from {@code first} on use the class. */
    abstract long loop(int trips, int first);

    /** For the class's initializer to call before it sets any field. It gets the loop compiled. */
    static long letReaderStart() {
        long h = 0;
        for (int call = 0; call < 600; call++) h = h * 31 + current.loop(LAST_TRIPS, call % 2 * 16);
        current.isWarm.countDown();
        try {
            current.isReading.await();
            Thread.sleep(1);
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
        return h;
    }

    final long race() {
        current = this;
        start();
        try {
            isWarm.await();
            isReading.countDown();
            long h = loop(LONG_LOOP, LONG_LOOP - LAST_TRIPS);
            join();
            return h;
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }
}
