import java.util.Arrays;
import java.util.Random;

/** Each thread locks two accounts at random, so that each account's clock knows another selection of the threads. */
public class VirtualTransfers {
    public static void main(String[] args) throws Exception {
        int[][] accounts = new int[1000][1];
        Random random = new Random(1);
        Thread[] threads = new Thread[20_000];
        for (int i = 0; i < threads.length; i++) {
            int from = random.nextInt(accounts.length - 1), to = random.nextInt(from + 1, accounts.length);
            threads[i] = Thread.startVirtualThread(() -> {
                synchronized (accounts[from]) {
                    synchronized (accounts[to]) {
                        accounts[from][0]--;
                        accounts[to][0]++;
                    }
                }
            });
        }
        for (Thread thread : threads) thread.join();
        System.out.println(Arrays.stream(accounts).mapToInt(account -> account[0]).sum());
    }
}
