// finds: exception
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Atomicity: a synchronized list is iterated without its lock. */
public class CopiedWhileGrowing extends Pattern {
    public static void main(String[] args) throws Exception {
        List<Integer> items = Collections.synchronizedList(new ArrayList<>(List.of(1, 2, 3)));
        together(() -> {
            synchronized (FIXED ? items : new Object()) {
                for (int item : items) check(item > 0);
            }
        }, () -> items.add(4));
    }
}
