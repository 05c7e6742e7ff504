// finds: exception
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;

/** Lock-free: a consumer takes a claimed slot for a filled one. */
public class ClaimedSlot extends Pattern {
    public static void main(String[] args) throws Exception {
        AtomicReferenceArray<String> slots = new AtomicReferenceArray<>(2);
        AtomicInteger claimed = new AtomicInteger();
        Action produce = () -> slots.set(claimed.getAndIncrement(), "item");
        together(produce, produce, () -> {
            for (int i = 0; i < 2; i++) {
                while (FIXED ? slots.get(i) == null : claimed.get() <= i) Thread.yield();
                slots.get(i).length();
            }
        });
    }
}
