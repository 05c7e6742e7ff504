import derny.probe.*;
import java.util.Map;
import java.util.TreeMap;

/**
 * Feeds the address of each access to one set-associative cache with LRU replacement, and prints each method's misses:
 * derny --probes=CacheSimulator.java[,KILOBYTES[,WAYS]] programs/Matrix.java
 */
public final class CacheSimulator {
    private static final int LINE_BYTES = 64;
    /** Both have a counter for each site. */
    private static final int ACCESSES = Counters.register(0);
    private static final int MISSES = Counters.register(0);

    private static int sites;
    /** The lines in each set, the last used first. */
    private static long[][] sets;

    @AtStart static void configure(String[] options) {
        int kilobytes = options.length > 0 ? Integer.parseInt(options[0]) : 32;
        int ways = options.length > 1 ? Integer.parseInt(options[1]) : 8;
        if (ways < 1 || kilobytes * 1024 / LINE_BYTES < ways) {
            throw new IllegalArgumentException("the cache needs a way, and room for a line in each");
        }
        sets = new long[kilobytes * 1024 / LINE_BYTES / ways][ways];
    }

    @BeforeFieldRead @BeforeFieldWrite static void field(Object object, int site) {
        access(Vm.address(object, 0, site), site);
    }

    @BeforeArrayRead @BeforeArrayWrite static void element(Object array, int index, int site) {
        access(Vm.address(array, index, site), site);
    }

    private static synchronized void access(long address, int site) {
        if (site >= sites) {
            sites = 2 * site + 1;
            Counters.resize(ACCESSES, sites);
            Counters.resize(MISSES, sites);
        }
        Counters.add(ACCESSES, site, 1);
        if (!touch(address / LINE_BYTES)) {
            Counters.add(MISSES, site, 1);
        }
    }

    /** Moves the line to the front of its set, and says whether it was there. */
    private static boolean touch(long line) {
        long[] set = sets[(int) (line % sets.length)];
        long displaced = line;
        for (int way = 0; way < set.length; way++) {
            long held = set[way];
            set[way] = displaced;
            if (held == line) {
                return true;
            }
            displaced = held;
        }
        return false;
    }

    @AtExit static synchronized void report() {
        Map<String, long[]> byMethod = new TreeMap<>();
        for (int site = 0; site < sites; site++) {
            if (Counters.get(ACCESSES, site) > 0) {
                String method = Site.of(site).className() + "." + Site.of(site).methodName();
                long[] counts = byMethod.computeIfAbsent(method, unused -> new long[2]);
                counts[0] += (long) Counters.get(ACCESSES, site);
                counts[1] += (long) Counters.get(MISSES, site);
            }
        }
        System.err.printf("%10s %10s  %s%n", "accesses", "misses", "method");
        byMethod.forEach((method, counts) -> System.err.printf("%10d %10d  %s%n", counts[0], counts[1], method));
        Figures.report("misses", byMethod.values().stream().mapToLong(counts -> counts[1]).sum());
    }
}
