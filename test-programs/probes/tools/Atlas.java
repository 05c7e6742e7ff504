import derny.probe.*;
import java.util.HashMap;
import java.util.Map;

/** Keeps a table by address while many threads collect. A stale entry would name another object. */
public final class Atlas {
    private static final Map<Long, Long> IDS = new HashMap<>();
    private static long stale, deaths, fullCollections;

    @BeforeFieldWrite static synchronized void write(Object object, int site) {
        long id = Vm.id(object), before = IDS.merge(Vm.address(object), id, (old, fresh) -> old);
        if (before != id) stale++;
    }

    @OnCollection static synchronized void collected(boolean isFull) {
        IDS.clear();
        if (isFull) fullCollections++;
    }

    @OnDeath static void died(long id) {
        deaths++;
    }

    @AtExit static void report() {
        System.err.println(stale + " stale, " + deaths + " deaths, " + Math.min(fullCollections, 41) + " full");
    }
}
