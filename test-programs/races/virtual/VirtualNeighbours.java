// races: VirtualNeighbours.slept VirtualNeighbours.woken
// prints: 2 2
// Sharing a carrier or a timer orders nothing, and neither does waking a thread.
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

public class VirtualNeighbours {
    static final AtomicInteger STAGE = new AtomicInteger();
    static int slept, woken;

    static void reach(int stage) {
        while (STAGE.getOpaque() < stage) LockSupport.parkNanos(1_000_000);
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
        STAGE.setOpaque(0);
        reach(0);
        Thread later = Thread.startVirtualThread(() -> {
            reach(1);
            slept++; // racy
            STAGE.setOpaque(2);
            while (STAGE.getOpaque() < 3) LockSupport.park();
            woken++; // racy
        });
        Thread earlier = Thread.startVirtualThread(() -> {
            slept++; // racy
            LockSupport.parkNanos(1_000_000);
            STAGE.setOpaque(1);
            reach(2);
            woken++; // racy
            STAGE.setOpaque(3);
            LockSupport.unpark(later);
        });
        earlier.join();
        later.join();
        System.out.println(slept + " " + woken);
    }
}
