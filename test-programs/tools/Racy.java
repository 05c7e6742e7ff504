/** Two threads write one field, and nothing orders them. */
public class Racy {
    static int shared;

    public static void main(String[] args) throws InterruptedException {
        Thread other = new Thread(() -> shared = 1);
        other.start();
        shared = 2;
        other.join();
    }
}
