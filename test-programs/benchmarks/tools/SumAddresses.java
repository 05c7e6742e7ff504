import derny.probe.*;

/** Adds up the address of every access, to measure what `Vm.address` costs. The sum is exact only with one thread. */
public final class SumAddresses {
    private static long sum;

    @BeforeFieldRead @BeforeFieldWrite static void field(Object object, int site) { sum += Vm.address(object, 0, site); }

    @BeforeArrayRead @BeforeArrayWrite static void element(Object array, int index, int site) {
        sum += Vm.address(array, index, site);
    }

    @AtExit static void report() { System.err.println(sum); }
}
