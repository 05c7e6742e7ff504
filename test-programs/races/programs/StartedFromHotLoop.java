// races: StartedFromHotLoop.last
// prints: true
// The loop is compiled while the program has one thread. Its last trip starts a second, and goes on in the same frame.
public class StartedFromHotLoop {
    static final int TRIPS = 3_000_000;

    int guarded;
    int last;

    synchronized void count() {
        guarded++;
    }

    public static void main(String[] args) throws Exception {
        StartedFromHotLoop shared = new StartedFromHotLoop();
        Thread other = new Thread(() -> {
            shared.count();
            shared.last = -1; // racy
        }, "other");
        Runnable[] steps = {() -> {}, Thread::onSpinWait, Thread::interrupted, () -> {}, other::start};
        for (int i = 1; i <= TRIPS; i++) {
            steps[i % 4 + i / TRIPS * 4].run();
            shared.count();
            shared.last = i; // racy
        }
        other.join();
        System.out.println(shared.guarded == TRIPS + 1);
    }
}
