/** Four threads make 500,000 calls each at once, and then 400 threads make 1,000 each and end. */
public class Crowd {
    static void step() {}

    static void run(int threads, int calls) throws InterruptedException {
        Thread[] all = new Thread[threads];
        for (int index = 0; index < threads; index++) {
            all[index] = new Thread(() -> {
                for (int call = 0; call < calls; call++) step();
            });
            all[index].start();
        }
        for (Thread thread : all) thread.join();
    }

    public static void main(String[] args) throws InterruptedException {
        run(4, 500_000);
        for (int wave = 0; wave < 20; wave++) run(20, 1000);
    }
}
