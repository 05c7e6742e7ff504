// finds: exception
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;

/** A referent is read twice, and a collection comes between. The JDK's own thread then queues the reference. */
public class ClearedReference extends Pattern {
    static volatile Object strong = new Object();
    static volatile int progress;

    public static void main(String[] args) throws Exception {
        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        WeakReference<Object> weak = new WeakReference<>(strong, queue);
        together(() -> atomicIfFixed(() -> {
            if (weak.refersTo(null)) return;
            progress++;
            weak.get().hashCode();
        }), () -> atomicIfFixed(() -> {
            strong = null;
            System.gc();
        }));
        check(queue.remove() == weak);
    }
}
