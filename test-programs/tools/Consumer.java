import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Uses a blackhole as JMH does, and prints the bytes that one operation allocates once it is optimized. */
public class Consumer {
    static void consume(Object value) {}

    static void consume(double value) {}

    static void measure(int operations) {
        for (int i = 0; i < operations; i++) {
            consume(new int[8]);
            consume(Math.sqrt(i));
        }
    }

    public static void main(String[] args) {
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        for (int i = 0; i < 20_000; i++) measure(100);
        long before = threads.getCurrentThreadAllocatedBytes();
        measure(100_000);
        System.out.println((threads.getCurrentThreadAllocatedBytes() - before) / 100_000 + " bytes");
        System.out.println("hints: " + System.getProperty("java.vm.name").contains("OpenJDK"));
    }
}
