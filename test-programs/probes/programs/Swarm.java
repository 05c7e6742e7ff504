/** Four threads make 20000 objects each, which all die, and each thread asks for ten collections. */
public class Swarm {
    static final class Bee {
        Object load;
    }

    static void fly() {
        for (int i = 1; i <= 20_000; i++) {
            new Bee().load = new int[100];
            if (i % 2000 == 0) System.gc();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread[] threads = new Thread[4];
        for (int i = 0; i < threads.length; i++) (threads[i] = new Thread(Swarm::fly)).start();
        for (Thread thread : threads) thread.join();
        System.gc();
    }
}
