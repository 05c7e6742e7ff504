import derny.probe.*;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A lockset race detector, after Eraser (Savage and others, 1997): derny --probes=Eraser.java programs/Bank.java
 *
 * It reports a variable that threads share and write without one lock that they always hold. Like the original, it
 * knows no other synchronization, so data that is handed over by a queue or a join can draw a false report.
 */
public final class Eraser {
    private record Access(Thread thread, boolean isWrite, int stack) {}

    private static final class Variable {
        Access last;
        /** The last access by a thread other than that of the last. */
        Access lastByOther;
        /** The ids of the locks that every access has held. Null until a second thread comes. */
        List<Long> candidates;
        boolean isWrittenWhileShared;
        boolean isReported;
    }

    /** An object's shadow. A field's key is its class and name, and an element's its index. */
    private static final class Variables {
        final Map<Object, Variable> byKey = new HashMap<>();
    }

    /** A thread's state. A lock is listed as often as it has been taken. A read lock protects only reads. */
    private static final class Held {
        final List<Long> forReads = new ArrayList<>();
        final List<Long> forWrites = new ArrayList<>();
    }

    private static Held held() {
        if (Vm.threadState() == null) {
            Vm.setThreadState(new Held());
        }
        return (Held) Vm.threadState();
    }

    @OnAcquire static void acquired(Sync kind, Object object, long offset, int site) {
        if (kind == Sync.MONITOR || kind == Sync.LOCK || kind == Sync.SHARED_LOCK) {
            held().forReads.add(Vm.id(object));
        }
        if (kind == Sync.MONITOR || kind == Sync.LOCK) {
            held().forWrites.add(Vm.id(object));
        }
    }

    @OnRelease static void releasing(Sync kind, Object object, long offset, int site) {
        if (kind == Sync.MONITOR || kind == Sync.LOCK || kind == Sync.SHARED_LOCK) {
            held().forReads.remove(Long.valueOf(Vm.id(object)));
        }
        if (kind == Sync.MONITOR || kind == Sync.LOCK) {
            held().forWrites.remove(Long.valueOf(Vm.id(object)));
        }
    }

    @BeforeFieldRead @BeforeFieldWrite static void field(Object object, int site) {
        Site where = Site.of(site);
        check(object, List.of(where.fieldClassName(), where.fieldName()), 0, where);
    }

    @BeforeArrayRead @BeforeArrayWrite static void element(Object array, int index, int site) {
        check(array, index, index, Site.of(site));
    }

    private static synchronized void check(Object object, Object key, int index, Site site) {
        if (site.mode() != Site.Mode.PLAIN) {
            return;
        }
        if (Vm.shadow(object) == null) {
            Vm.setShadow(object, new Variables());
        }
        Variable variable = ((Variables) Vm.shadow(object)).byKey.computeIfAbsent(key, unused -> new Variable());
        boolean isWrite = site.event() == Site.Event.FIELD_WRITE || site.event() == Site.Event.ARRAY_WRITE;
        if (variable.last != null && variable.last.thread != Thread.currentThread()) {
            variable.lastByOther = variable.last;
        }
        variable.last = new Access(Thread.currentThread(), isWrite, Vm.stack());
        if (variable.lastByOther == null || variable.isReported) {
            return;
        }
        List<Long> locks = isWrite ? held().forWrites : held().forReads;
        if (variable.candidates == null) {
            variable.candidates = new ArrayList<>(locks);
        }
        variable.candidates.retainAll(locks);
        variable.isWrittenWhileShared |= isWrite;
        if (variable.isWrittenWhileShared && variable.candidates.isEmpty()) {
            variable.isReported = true;
            Access earlier = variable.lastByOther;
            Races.report(object, index, site.id(), earlier.isWrite, earlier.thread.getName(), earlier.stack);
        }
    }
}
