// finds: exception
/** Atomicity: the test and the withdrawal are each synchronized, but not together. */
public class Overdraft extends Pattern {
    static int balance = 100;

    static synchronized int balance() { return balance; }

    static synchronized void take(int amount) { balance -= amount; }

    public static void main(String[] args) throws Exception {
        Action withdraw = () -> atomicIfFixed(() -> {
            if (balance() >= 70) take(70);
        });
        together(withdraw, withdraw);
        check(balance() == 30);
    }
}
