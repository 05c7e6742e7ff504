import java.util.concurrent.CountDownLatch;

/** Once a thread has used a class, it sees all that the class's initializer wrote, in other objects too (JLS 12.4.2). */
public class jit_field_written_by_initializer {
    static final class Cell { int value; }

    static final CountDownLatch warm = new CountDownLatch(1), reading = new CountDownLatch(1);
    static final Cell CELL = new Cell();
    static long noise;

    static class Settings {
        static {
            for (int i = 0; i < 30_000; i++) sum(CELL, 200, i % 2 * 40);
            warm.countDown();
            try {
                reading.await();
                Thread.sleep(20);
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
            CELL.value = 7;
        }

        static void load() {}
    }

    static int sum(Cell cell, int trips, int firstRead) {
        if (cell == null) return -1;
        int sum = 0;
        long mixed = trips;
        for (int i = 0; i < trips; i++) {
            mixed = mixed * mixed + i;
            if (i >= firstRead && i % 8 == 0) {
                Settings.load();
                sum += cell.value;
            }
        }
        noise = mixed;
        return sum;
    }

    public static void main(String[] args) throws InterruptedException {
        Thread initializer = new Thread(() -> Settings.load());
        initializer.start();
        warm.await();
        reading.countDown();
        System.out.println("sum " + sum(CELL, 100_000_000, 100_000_000 - 80));
        initializer.join();
    }
}
