import derny.probe.*;
import java.util.Arrays;

/** A tool that prints the nanoseconds of a call of each method of the API, going round so many objects. */
public final class ApiCalls {
    private interface Calls { long over(Object[] objects); }

    private static final int COUNTS = Counters.register(64);
    private static Object[] objects;
    private static int site;
    private static long sink;

    @AtStart static void start(String[] options) {
        objects = new Object[Integer.parseInt(options[0])];
        Arrays.setAll(objects, i -> new int[1]);
    }

    @BeforeArrayRead static void read(Object array, int index, int at) { site = at; }

    private static void measure(String name, Calls calls) {
        double best = Double.MAX_VALUE;
        for (long end = System.nanoTime() + 200_000_000, start; (start = System.nanoTime()) < end; ) {
            sink += calls.over(objects);
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.println(name + " (ns): " + best / objects.length);
    }

    @AtExit static void report() {
        measure("Vm.address", all -> { long sum = 0; for (Object it : all) sum += Vm.address(it); return sum; });
        measure("Vm.size", all -> { long sum = 0; for (Object it : all) sum += Vm.size(it); return sum; });
        measure("Vm.id", all -> { long sum = 0; for (Object it : all) sum += Vm.id(it); return sum; });
        measure("Vm.setShadow", all -> { for (Object it : all) Vm.setShadow(it, all); return 0; });
        measure("Vm.shadow", all -> { long sum = 0; for (Object it : all) sum += Vm.shadow(it) == it ? 1 : 0; return sum; });
        measure("Vm.threadState", all -> { long sum = 0; for (Object it : all) sum += Vm.threadState() == it ? 1 : 0; return sum; });
        measure("Vm.stack", all -> { long sum = 0; for (Object it : all) sum += Vm.stack(); return sum; });
        measure("Site.of", all -> { long sum = 0; for (int i = 0; i < all.length; i++) sum += Site.of(i % (site + 1)).line(); return sum; });
        measure("Counters.add", all -> { for (int i = 0; i < all.length; i++) Counters.add(COUNTS, i & 63, 1); return 0; });
        measure("Counters.get", all -> { long sum = 0; for (int i = 0; i < all.length; i++) sum += Counters.get(COUNTS, i & 63); return sum; });
    }
}
