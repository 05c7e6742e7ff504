import derny.probe.*;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** Hears of the deaths, throws and values of Fates. It takes no locks, as that program has one thread. */
public final class Undertaker {
    private static final Map<String, Long> SUMS = new TreeMap<>();
    private static final Set<Long> LIVING = new HashSet<>();
    private static long balance;

    private static void add(String key, long amount) {
        SUMS.merge(key, amount, Long::sum);
    }

    private static boolean isIn(int site, String method) {
        return Site.of(site).methodName().equals(method);
    }

    @AfterNew static void born(Object fresh, int site) {
        if (Vm.typeName(fresh).equals("Fates$Mortal")) {
            LIVING.add(Vm.id(fresh));
            balance++;
        }
    }

    @OnDeath static void died(long id) {
        add(LIVING.remove(id) ? "deaths" : "deaths of strangers", 1);
        balance--;
        System.setProperty("deaths", SUMS.get("deaths").toString());
    }

    @OnCollection static void collected(boolean isFull) {
        if (isFull) SUMS.put("has seen a full collection", 1L);
    }

    @OnThrow static void thrown(Throwable thrown, int site) {
        add("throws in " + Site.of(site).methodName(), 1);
    }

    @AfterFieldRead static void field(Object object, int site, long bits, Object reference) {
        if (!isIn(site, "read")) return;
        switch (Site.of(site).fieldName()) {
            case "SMALL" -> {}
            case "half" -> add("halves", Double.longBitsToDouble(bits) == 0.5 ? 1 : 0);
            case "self" -> add("selves", reference == object ? 1 : 0);
            default -> add("numbers", object == null ? 0 : bits);
        }
    }

    @AfterArrayRead static void element(Object array, int index, int site, long bits, Object reference) {
        if (isIn(site, "read")) add("numbers", Vm.typeName(array).equals("int[]") && bits == 1 + 6 * index ? bits : 0);
    }

    @AtExit static void report() {
        add("living", balance);
        SUMS.forEach((key, sum) -> System.err.println(key + " " + sum));
    }
}
