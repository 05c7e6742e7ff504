import java.util.concurrent.atomic.AtomicBoolean;

/** Runs two actions one after the other on two threads, with no edge from the first to the second. */
class InTurn {
    static void run(Runnable first, Runnable second) throws InterruptedException {
        AtomicBoolean isDone = new AtomicBoolean();
        Thread other = new Thread(() -> {
            first.run();
            isDone.setPlain(true);
        }, "other");
        other.start();
        while (!isDone.getPlain()) Thread.sleep(5);
        second.run();
        other.join();
    }
}
