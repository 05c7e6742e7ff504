import derny.probe.*;

/** Adds up the address of every access, to measure what the API costs. */
public final class SumAddresses {
    private static final int SUM = Counters.register(1);

    @BeforeFieldRead @BeforeFieldWrite static void field(Object object, int site) {
        Counters.add(SUM, 0, Vm.address(object, 0, site));
    }

    @BeforeArrayRead @BeforeArrayWrite static void element(Object array, int index, int site) {
        Counters.add(SUM, 0, Vm.address(array, index, site));
    }

    @AtExit static void report() { System.err.println(Counters.get(SUM, 0)); }
}
