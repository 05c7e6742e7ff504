// finds: exception
/** Order: a constructor starts a thread that uses a field before it is set. */
public class EscapingConstructor extends Pattern {
    volatile String name;
    final Thread worker = new Thread(() -> name.length());

    EscapingConstructor() {
        if (!FIXED) worker.start();
        name = "worker";
        if (FIXED) worker.start();
    }

    public static void main(String[] args) throws Exception {
        new EscapingConstructor().worker.join();
    }
}
