// races: NamedLikeHousekeepers.finalizer NamedLikeHousekeepers.handler NamedLikeHousekeepers.cleaner
// prints: done
// The program's threads count, also if they have the names of the JDK's housekeeping threads.
public class NamedLikeHousekeepers {
    static int finalizer, handler, cleaner;

    static void race(String name, Runnable write) throws InterruptedException {
        Thread other = new Thread(write, name);
        other.setDaemon(true);
        other.start();
        write.run();
        other.join();
    }

    static void write(int which) {
        // Main writes first, and would keep no record if it took itself for the only thread.
        if (!Thread.currentThread().getName().equals("main")) {
            java.util.concurrent.locks.LockSupport.parkNanos(20_000_000);
        }
        switch (which) {
            case 0 -> finalizer = 1; // racy
            case 1 -> handler = 1; // racy
            default -> cleaner = 1; // racy
        }
    }

    public static void main(String[] args) throws Exception {
        race("Finalizer", () -> write(0));
        race("Reference Handler", () -> write(1));
        race("Common-Cleaner", () -> write(2));
        System.out.println("done");
    }
}
