// races: javax.swing.DefaultBoundedRangeModel.value
// may: javax.swing.*
// prints: done
// Swing's components belong to one thread.
import javax.swing.JProgressBar;

public class SharedComponent {
    static void use(JProgressBar shared) {
        try {
            shared.setValue(shared.getValue() + 1); // racy
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        JProgressBar shared = new JProgressBar();
        use(shared);
        InTurn.run(() -> use(shared), () -> use(shared));
        System.out.println("done");
    }
}
