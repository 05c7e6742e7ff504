/** Two tellers share an account. A lock guards its balance, and nothing its count of deposits. */
public class Bank {
    private long balance;
    private int deposits;

    void deposit(long amount) {
        synchronized (this) {
            balance += amount;
        }
        deposits++;
    }

    synchronized long balance() {
        return balance;
    }

    public static void main(String[] args) throws InterruptedException {
        Bank bank = new Bank();
        var opening = new java.util.concurrent.Phaser(2);
        Runnable work = () -> {
            opening.arriveAndAwaitAdvance(); // Or one teller might be gone before the other has come.
            for (int i = 0; i < 100; i++) {
                bank.deposit(5);
            }
        };
        Thread first = new Thread(work, "teller-1");
        Thread second = new Thread(work, "teller-2");
        first.start();
        second.start();
        first.join();
        second.join();
        System.out.println(bank.balance());
    }
}
