import java.nio.file.*;
import java.util.concurrent.Semaphore;

/** Runs short threads, joined or not, and prints the kilobytes that the process holds after each half of them. */
public class ManyThreads {
    public static void main(String[] args) throws Exception {
        Semaphore room = new Semaphore(4);
        for (int half = 0; half < 2; half++) {
            for (int i = 0; i < Integer.parseInt(args[0]) / 2; i++) {
                int[] own = new int[8];
                Thread thread = new Thread(() -> {
                    own[0]++;
                    room.release();
                    own[1]++;
                });
                room.acquire();
                thread.start();
                if (args[1].equals("joined")) thread.join();
            }
            System.gc();
            Files.lines(Path.of("/proc/self/status"))
                    .filter(line -> line.startsWith("VmRSS"))
                    .forEach(line -> System.out.println(line.replaceAll("\\D", "")));
        }
    }
}
