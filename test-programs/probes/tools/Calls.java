import derny.probe.*;

/** Looks at the arguments and the outcomes of the calls in Fates, and listens to acquires beside the values read. */
public final class Calls {
    private static long arguments, results, thrown, acquires, louds;

    @OnEnter static void entered(int site, Object[] all) {
        if (all.length == 6 && Vm.typeName(all[0]).equals("Fates") && (Boolean) all[5]) {
            arguments += (Integer) all[1] + (Long) all[2] + ((Double) all[3]).longValue() + ((String) all[4]).length();
        }
    }

    @OnExit static void left(int site, long bits, Object reference, Throwable exception) {
        if (Site.of(site).methodName().equals("sum")) results += bits;
        if (exception instanceof IllegalStateException) thrown++;
    }

    @OnAcquire static void acquired(Sync kind, Object object, long offset, int site) {
        if (kind == Sync.VOLATILE && object != null && Vm.typeName(object).equals("Fates")) acquires++;
    }

    @AfterFieldRead static void read(Object object, int site, long bits, Object reference) {
        if (bits == 5 && Vm.typeName(object).equals("Fates")) louds++;
    }

    @AtExit static void report() {
        System.err.println(arguments + " " + results + " " + thrown + " " + acquires + " " + louds);
    }
}
