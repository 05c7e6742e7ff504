/** Two threads count without a lock. */
public class Counter {
    private int count;

    void add(int amount) {
        count += amount;
    }

    public static void main(String[] args) throws InterruptedException {
        Counter counter = new Counter();
        Thread worker = new Thread(() -> counter.add(1), "worker");
        worker.start();
        // A sleep makes the worker come first, but does not order the two accesses.
        Thread.sleep(200);
        counter.add(2);
        worker.join();
    }
}
