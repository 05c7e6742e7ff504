import derny.probe.*;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;

/** How long the objects of the N busiest sites live: derny --probes=Lifetimes.java[,N] programs/Sessions.java */
public final class Lifetimes {
    private static final class Origin {
        String name;
        long objects, dead, collectionsSurvived;
    }

    /** It must not refer to the object, which would then never die. */
    private record Birth(Origin origin, int collections) {}

    private static final Map<Integer, Origin> ORIGINS = new HashMap<>();
    private static final Map<Long, Birth> LIVING = new HashMap<>();
    private static int collections;
    private static int shown = 10;

    @AtStart static void configure(String[] options) {
        if (options.length > 0) shown = Integer.parseInt(options[0]);
    }

    @AfterNew static synchronized void born(Object fresh, int site) {
        Origin origin = ORIGINS.computeIfAbsent(site, unused -> new Origin());
        if (origin.objects++ == 0) origin.name = Vm.typeName(fresh) + " at " + Site.of(site);
        LIVING.put(Vm.id(fresh), new Birth(origin, collections));
    }

    @OnCollection static synchronized void collected(boolean isFull) {
        collections++;
    }

    @OnDeath static synchronized void died(long id) {
        Birth birth = LIVING.remove(id);
        if (birth == null) return; // Another tool has asked for that id.
        birth.origin.dead++;
        birth.origin.collectionsSurvived += Math.max(0, collections - birth.collections - 1);
    }

    @AtExit static synchronized void report() {
        System.err.printf("%10s %10s %9s  %s%n", "objects", "dead", "survived", "type and site");
        Comparator<Origin> busiestFirst = Comparator.comparingLong(origin -> -origin.objects);
        ORIGINS.values().stream().sorted(busiestFirst).limit(shown).forEach(origin -> {
            double survived = (double) origin.collectionsSurvived / Math.max(1, origin.dead);
            System.err.printf("%10d %10d %9.1f  %s%n", origin.objects, origin.dead, survived, origin.name);
        });
        Figures.report("collections", collections);
        Figures.report("objects alive at exit", LIVING.size());
    }
}
