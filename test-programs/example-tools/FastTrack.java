import derny.probe.*;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;

/**
 * A happens-before race detector: derny --probes=FastTrack.java --sample=100% programs/Bank.java
 *
 * It is FastTrack (Flanagan and Freund, 2009) with the sampling of Pacer (Bond, Coons and McKinley, 2010). An access in a
 * sampling period is recorded. Any other is only checked against the records, and drops those that it outdates.
 */
public final class FastTrack {
    /** A stretch of one thread's run, which ends with its next release. */
    private record Epoch(int thread, int time, String threadName) {}

    private record Access(Epoch epoch, int site) {}

    /** A thread's state. No vector clock ever changes, so a release can pass one on without a copy. */
    private static final class Actor {
        final int number = THREADS.getAndIncrement();
        int[] clock = {};
        /** Null until the next record. Time stands still without records, which makes most joins trivial. */
        Epoch epoch;
        /** By site, so that a loop's records are all one object. */
        final Access[] recent = new Access[256];

        Access access(int site) {
            if (epoch == null) {
                clock = Arrays.copyOf(clock, Math.max(clock.length, number + 1));
                epoch = new Epoch(number, ++clock[number], Thread.currentThread().getName());
            }
            Access known = recent[site & 255];
            boolean fits = known != null && known.epoch == epoch && known.site == site;
            return fits ? known : (recent[site & 255] = new Access(epoch, site));
        }

        boolean follows(Access earlier) {
            return earlier.epoch.thread < clock.length && earlier.epoch.time <= clock[earlier.epoch.thread];
        }

        /** Whether the records have one of this epoch. */
        boolean isIn(Object records) {
            if (records instanceof Access[] several) {
                for (Access access : several) {
                    if (access.epoch == epoch) return true;
                }
            }
            return records instanceof Access access && access.epoch == epoch;
        }
    }

    /** An object's shadow. It is changed only under its own monitor. */
    private static final class Shadow {
        private static final int[] NO_FIELDS = {};
        private static final Object[] NO_RECORDS = {};

        /** The keys of the fields that have been met. A field's place here is its variable, as an index is an element's. */
        int[] fields = NO_FIELDS;
        /** For each variable the last write, and then the reads since: an Access, or an Access[] of concurrent ones. */
        Object[] records = NO_RECORDS;
        int recordCount;
        int[] monitorClock;
        /** By the offset of a volatile variable, or by the Sync. */
        Map<Object, int[]> otherClocks;

        int variableOf(int key) {
            int[] known = fields;
            for (int i = 0; i < known.length; i++) {
                if (known[i] == key) return i;
            }
            return addField(key);
        }

        private synchronized int addField(int key) {
            for (int i = 0; i < fields.length; i++) {
                if (fields[i] == key) return i;
            }
            int[] longer = Arrays.copyOf(fields, fields.length + 1);
            longer[fields.length] = key;
            fields = longer;
            return longer.length - 1;
        }

        Object get(int slot) {
            Object[] all = records;
            return slot < all.length ? all[slot] : null;
        }

        /** An object is watched while it has records, so that its accesses are checked outside sampling periods too. */
        void set(Object object, int slot, Object record) {
            Object old = get(slot);
            if (old == record) return;
            if (slot >= records.length) records = Arrays.copyOf(records, Math.max(slot + 4, 2 * records.length));
            records[slot] = record;
            if (old == null && recordCount++ == 0) Vm.watch(object, true);
            if (record == null && --recordCount == 0) Vm.watch(object, false);
        }
    }

    private static final AtomicInteger THREADS = new AtomicInteger();
    private static final LongAdder DETECTIONS = new LongAdder();
    /** Has the clocks of synchronization without an object. */
    private static final Shadow NOWHERE = new Shadow();
    private static final Map<String, Integer> FIELD_KEYS = new ConcurrentHashMap<>();
    private static final int UNCHECKED = -1;
    /** By site: the key of its field, a key that all elements share, UNCHECKED, or 0 if that is not known yet. */
    private static int[] keys = new int[4096];

    private static Actor actor() {
        if (Vm.threadState() instanceof Actor known) return known;
        Actor actor = new Actor();
        Vm.setThreadState(actor);
        return actor;
    }

    private static Shadow shadow(Object object) {
        return Vm.shadow(object) instanceof Shadow known ? known : (Shadow) Vm.setShadowIfNull(object, new Shadow());
    }

    private static int keyOf(int site) {
        int[] known = keys;
        return site < known.length && known[site] != 0 ? known[site] : findKey(Site.of(site));
    }

    /** Volatile and final fields cannot race. */
    private static synchronized int findKey(Site site) {
        if (site.id() >= keys.length) keys = Arrays.copyOf(keys, 2 * site.id());
        int key = FIELD_KEYS.computeIfAbsent(site.fieldClassName() + "." + site.fieldName(), name -> site.id() + 1);
        return keys[site.id()] = site.mode() == Site.Mode.PLAIN && !site.isFinal() ? key : UNCHECKED;
    }

    @Sampled @BeforeFieldRead static void readField(Object object, int site) {
        int key = keyOf(site);
        if (key != UNCHECKED) read(object, shadow(object), shadow(object).variableOf(key), site);
    }

    @Sampled @BeforeFieldWrite static void writeField(Object object, int site) {
        int key = keyOf(site);
        if (key != UNCHECKED) write(object, shadow(object), shadow(object).variableOf(key), site);
    }

    @Sampled @BeforeArrayRead static void readElement(Object array, int index, int site) {
        if (keyOf(site) != UNCHECKED) read(array, shadow(array), index, site);
    }

    @Sampled @BeforeArrayWrite static void writeElement(Object array, int index, int site) {
        if (keyOf(site) != UNCHECKED) write(array, shadow(array), index, site);
    }

    /** Most accesses repeat one of their own epoch, and need no lock to find that out. */
    private static void read(Object object, Shadow shadow, int variable, int site) {
        Actor actor = actor();
        if (!actor.isIn(shadow.get(2 * variable + 1)) && !actor.isIn(shadow.get(2 * variable))) {
            checkRead(actor, object, shadow, variable, site);
        }
    }

    private static void write(Object object, Shadow shadow, int variable, int site) {
        Actor actor = actor();
        if (!actor.isIn(shadow.get(2 * variable))) checkWrite(actor, object, shadow, variable, site);
    }

    private static void checkRead(Actor actor, Object object, Shadow shadow, int variable, int site) {
        Access read = Vm.isSampling() ? actor.access(site) : null;
        synchronized (shadow) {
            check(actor, shadow.get(2 * variable), object, variable, site);
            shadow.set(object, 2 * variable + 1, withRead(actor, shadow.get(2 * variable + 1), read));
        }
    }

    private static void checkWrite(Actor actor, Object object, Shadow shadow, int variable, int site) {
        Access write = Vm.isSampling() ? actor.access(site) : null;
        synchronized (shadow) {
            check(actor, shadow.get(2 * variable), object, variable, site);
            check(actor, shadow.get(2 * variable + 1), object, variable, site);
            shadow.set(object, 2 * variable, write);
            shadow.set(object, 2 * variable + 1, null);
        }
    }

    /** The reads that the actor does not follow, and its own unless that is null. */
    private static Object withRead(Actor actor, Object reads, Access own) {
        if (reads == null || reads instanceof Access only && actor.follows(only)) return own;
        Access[] earlier = reads instanceof Access[] several ? several : new Access[] {(Access) reads};
        Access[] kept = new Access[earlier.length + 1];
        int count = 0;
        for (Access read : earlier) {
            if (!actor.follows(read)) kept[count++] = read;
        }
        if (own != null) kept[count++] = own;
        return count <= 1 ? kept[0] : count == kept.length ? kept : Arrays.copyOf(kept, count);
    }

    private static void check(Actor actor, Object records, Object object, int index, int site) {
        if (records instanceof Access[] several) {
            for (Access earlier : several) check(actor, earlier, object, index, site);
        } else if (records instanceof Access earlier && !actor.follows(earlier)) {
            DETECTIONS.increment();
            Races.report(object, index, site, earlier.epoch.threadName, earlier.site);
        }
    }

    /** It is one of the two if that has all that the other has. */
    private static int[] join(int[] first, int[] second) {
        if (first == null || covers(second, first)) return second;
        if (covers(first, second)) return first;
        int[] both = Arrays.copyOf(first, Math.max(first.length, second.length));
        for (int i = 0; i < second.length; i++) both[i] = Math.max(both[i], second[i]);
        return both;
    }

    private static boolean covers(int[] later, int[] earlier) {
        if (later == earlier) return true;
        if (later.length < earlier.length) return false;
        for (int i = earlier.length - 1; i >= 0; i--) {
            if (later[i] < earlier[i]) return false;
        }
        return true;
    }

    /** Which of an object's clocks the synchronization is about, or null if it orders nothing by itself. */
    private static Object channel(Sync kind, long offset) {
        if (kind == Sync.VOLATILE || kind == Sync.ATOMIC || kind == Sync.OPAQUE) return offset;
        if (kind == Sync.MONITOR || kind == Sync.WAIT) return Sync.MONITOR;
        if (kind == Sync.THREAD_END || kind == Sync.SHUTDOWN) return Sync.SHUTDOWN;
        return kind == Sync.THREAD_START || kind == Sync.CLASS_INITIALIZATION ? kind : null;
    }

    @OnAcquire static void acquired(Sync kind, Object object, long offset, int site) {
        Object channel = channel(kind, offset);
        Shadow shadow = object == null ? NOWHERE : (Shadow) Vm.shadow(object);
        if (channel == null || shadow == null) return;
        // The program's own monitor guards that clock.
        int[] released = shadow.monitorClock;
        if (channel != Sync.MONITOR) {
            synchronized (shadow) {
                released = shadow.otherClocks == null ? null : shadow.otherClocks.get(channel);
            }
        }
        if (released != null) actor().clock = join(released, actor().clock);
    }

    @OnRelease static void releasing(Sync kind, Object object, long offset, int site) {
        Object channel = channel(kind, offset);
        Actor actor = actor();
        if (channel == null || actor.clock.length == 0) return;
        Shadow shadow = object == null || channel == Sync.SHUTDOWN ? NOWHERE : shadow(object);
        actor.epoch = null;
        if (channel == Sync.MONITOR) {
            shadow.monitorClock = actor.clock;
            return;
        }
        synchronized (shadow) {
            if (shadow.otherClocks == null) shadow.otherClocks = new HashMap<>(2);
            shadow.otherClocks.put(channel, join(shadow.otherClocks.get(channel), actor.clock));
        }
    }

    @AtExit static void report() {
        Figures.report("detections", DETECTIONS.sum());
    }
}
