// races: PrintingInTurn.result
// prints: ab 1
// Nothing but System.out's lock orders the two accesses: the opaque flag only fixes who prints first.
import java.util.concurrent.atomic.AtomicBoolean;

public class PrintingInTurn {
    static final AtomicBoolean PRINTED = new AtomicBoolean();
    static int result;

    public static void main(String[] args) throws Exception {
        Thread other = new Thread(() -> {
            result = 1; // racy
            System.out.print("a");
            PRINTED.setOpaque(true);
        }, "other");
        other.start();
        while (!PRINTED.getOpaque()) Thread.onSpinWait();
        System.out.print("b ");
        int early = result; // racy
        other.join();
        System.out.println(result);
    }
}
