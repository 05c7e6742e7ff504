import java.util.Arrays;

/** The longest wait for a safepoint, in milliseconds, while another thread works on arrays of so many megabytes. */
public class LongCopies {
    static volatile Object sink;

    static void measure(String name, Runnable work) {
        Thread worker = new Thread(() -> { for (int i = 0; i < 4; i++) work.run(); });
        worker.start();
        long longest = 0;
        while (worker.isAlive()) {
            long start = System.nanoTime();
            worker.getStackTrace();
            longest = Math.max(longest, System.nanoTime() - start);
        }
        System.out.println("safepoint during " + name + ": " + longest / 1e6);
    }

    public static void main(String[] args) {
        byte[] bytes = new byte[Integer.parseInt(args[0]) * 1_000_000];
        measure("fill", () -> Arrays.fill(bytes, (byte) 1));
        measure("arraycopy", () -> System.arraycopy(bytes, 0, bytes, 1, bytes.length - 1));
        measure("clone", () -> { sink = null; sink = bytes.clone(); });
        measure("allocation", () -> { sink = null; sink = new byte[bytes.length]; });
    }
}
