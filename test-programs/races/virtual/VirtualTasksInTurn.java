// races: VirtualTasksInTurn.count
// prints: 2 1
// The first task has ended before the second is submitted, but nothing says so. Closing the executor orders both.
import java.util.concurrent.*;

public class VirtualTasksInTurn {
    static int count, last;

    static void increment() {
        count++; // racy
    }

    public static void main(String[] args) throws Exception {
        Runnable increment = VirtualTasksInTurn::increment;
        Runnable slow = () -> {
            java.util.concurrent.locks.LockSupport.parkNanos(50_000_000);
            last++;
        };
        try (ExecutorService executor = Executors.newThreadPerTaskExecutor(Thread.ofVirtual().name("task", 0).factory())) {
            executor.submit(increment);
            Thread.sleep(200);
            executor.submit(increment);
            executor.execute(slow);
        }
        System.out.println(count + " " + last);
    }
}
