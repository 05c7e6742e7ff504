// finds: exception
import java.util.List;
import java.util.Vector;

/** Atomicity: a Vector shrinks between size and get. */
public class LastElement extends Pattern {
    public static void main(String[] args) throws Exception {
        Vector<Integer> items = new Vector<>(List.of(1, 2, 3));
        together(() -> atomicIfFixed(() -> items.get(items.size() - 1)), () -> atomicIfFixed(() -> items.remove(0)));
    }
}
