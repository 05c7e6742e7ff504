// finds: exception
import java.util.concurrent.atomic.AtomicInteger;

/** Lock-free: a count of references rises again from zero. */
public class RevivedReference extends Pattern {
    public static void main(String[] args) throws Exception {
        AtomicInteger references = new AtomicInteger(1), frees = new AtomicInteger();
        Action release = () -> {
            if (references.decrementAndGet() == 0) check(frees.incrementAndGet() == 1);
        };
        together(() -> {
            int seen = references.get();
            if (seen > 0 && (FIXED ? references.compareAndSet(seen, seen + 1) : references.incrementAndGet() > 0)) {
                release.run();
            }
        }, release);
    }
}
