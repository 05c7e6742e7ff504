import derny.probe.*;
import java.util.Map;
import java.util.TreeMap;

/** Asks for the names of sites and stacks only at exit, when their classes may be long gone. */
public final class Latecomer {
    private static final int[] WRITES = new int[1 << 16];
    private static final int[] STACKS = new int[1 << 16];

    @BeforeFieldWrite static void write(Object object, int site) {
        WRITES[site]++;
        STACKS[site] = Vm.stack();
    }

    @AtExit static void report() {
        Map<String, Integer> counts = new TreeMap<>();
        for (int site = 0; site < WRITES.length; site++) {
            if (WRITES[site] > 0 && "runs".equals(Site.of(site).fieldName())) {
                counts.merge(Site.of(site) + " in " + Vm.stackTrace(STACKS[site])[0], WRITES[site], Integer::sum);
            }
        }
        System.err.println(counts);
    }
}
