// races: none
// prints: 9 200
// A virtual thread's start, end and interrupt order as a platform thread's do, and it keeps its clock from carrier to carrier.
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;

public class VirtualEdges {
    static final Object MONITOR = new Object();
    static int steps, turns;

    static class Settings {
        static int limit = 50;
    }

    static void slowStep() {
        steps++;
        Thread.yield();
        LockSupport.parkNanos(5_000_000);
    }

    static void takeTurns(int seat) {
        synchronized (MONITOR) {
            for (int round = 0; round < Settings.limit; round++) {
                try {
                    while (turns % 4 != seat) MONITOR.wait();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
                turns++;
                MONITOR.notifyAll();
            }
        }
    }

    public static void main(String[] args) throws Exception {
        steps++;
        Thread.startVirtualThread(VirtualEdges::slowStep).join();
        Thread.startVirtualThread(VirtualEdges::slowStep).join(Duration.ofMinutes(1));
        Thread polled = Thread.startVirtualThread(VirtualEdges::slowStep);
        while (polled.isAlive()) Thread.sleep(1);
        Thread watched = Thread.startVirtualThread(VirtualEdges::slowStep);
        while (watched.getState() != Thread.State.TERMINATED) Thread.sleep(1);
        for (boolean waits : new boolean[] {false, true}) {
            Thread sleeper = Thread.startVirtualThread(() -> {
                try {
                    Object own = new Object();
                    if (waits) synchronized (own) { own.wait(); }
                    Thread.sleep(600_000);
                } catch (InterruptedException expected) {
                    steps++;
                }
            });
            Thread.sleep(20);
            steps++;
            sleeper.interrupt();
            sleeper.join();
        }
        // A monitor pins until 24, so only one of these is virtual there.
        Thread[] seats = new Thread[4];
        for (int i = 0; i < seats.length; i++) {
            int seat = i;
            seats[i] = (i == 0 || Runtime.version().feature() >= 24 ? Thread.ofVirtual() : Thread.ofPlatform()).start(() -> takeTurns(seat));
        }
        for (Thread seat : seats) seat.join();
        System.out.println(steps + " " + turns);
    }
}
