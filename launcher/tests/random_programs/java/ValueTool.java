import derny.probe.*;
import java.nio.file.Files;
import java.nio.file.Path;

/** Like EventTool, for values, arguments, throws and the answers of the API. The bits of a NaN are left out. */
public final class ValueTool {
    private static final int SUMS = Counters.register(12);
    private static final Object MARK = new Object();
    private static Path report;

    @AtStart static void start(String[] options) { report = Path.of(options[0]); }

    @AfterFieldRead static void fieldRead(Object object, int site, long bits, Object reference) {
        Counters.add(SUMS, reference == null ? 0 : 9, 1);
        Counters.add(SUMS, 1, Vm.address(object, 0, site) - Vm.address(object));
    }

    @AfterArrayRead static void arrayRead(Object array, int index, int site, long bits, Object reference) {
        if (!(array instanceof float[] || array instanceof double[])) Counters.add(SUMS, 2, (int) bits);
        Counters.add(SUMS, 3, Vm.address(array, index, site) - Vm.address(array));
    }

    @AfterNew static void allocated(Object fresh, int site) {
        if (Vm.isValue(fresh)) return;
        Counters.add(SUMS, 4, Vm.size(fresh));
        if (Vm.threadState() == null) Vm.setThreadState(MARK);
        if (Vm.shadow(fresh) == null) Vm.setShadow(fresh, Vm.threadState());
        Counters.add(SUMS, 5, Vm.setShadowIfNull(fresh, fresh) == MARK && Vm.id(fresh) > 0 && !Vm.isSampling() ? 1 : 0);
    }

    @OnEnter static void entered(int site, Object[] arguments) {
        Counters.add(SUMS, 6, arguments.length > 0 && arguments[arguments.length - 1] instanceof Integer last ? last : 1);
    }

    @OnExit static void left(int site, long bits, Object reference, Throwable thrown) {
        Counters.add(SUMS, thrown != null ? 7 : reference != null ? 10 : 11, bits == 0 ? 1 : 2);
    }

    @OnThrow static void thrown(Throwable thrown, int site) { Counters.add(SUMS, 8, Site.of(site).bci()); }

    @AtExit static void finish() throws Exception {
        StringBuilder text = new StringBuilder();
        for (int at = 0; at < 12; at++) text.append(at).append(' ').append(Counters.get(SUMS, at)).append('\n');
        Files.writeString(report, text);
    }
}
