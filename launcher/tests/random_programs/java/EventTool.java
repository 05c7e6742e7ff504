import derny.probe.*;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntSupplier;

/** Sums up events of every kind, and writes the sums to the file that its option names. No tier may change them. */
public final class EventTool {
    private static final int EVENTS = Counters.register(8), INDICES = Counters.register(4);
    private static Path report;
    private static long written, samples;

    @AtStart static void start(String[] options) { report = Path.of(options[0]); }

    @BeforeFieldRead static void fieldRead(Object object, int site) { Counters.add(EVENTS, 0, 1); }

    @BeforeFieldWrite static void fieldWrite(Object object, int site, long bits, Object reference) {
        Counters.add(EVENTS, 1, 1);
        // The bits of a NaN may depend on the tier, so only references are looked at.
        if (reference != null) written += reference.getClass().getName().length();
        // What the program's objects hold at this point, as code of the program sees it.
        if (object instanceof IntSupplier cell) written = written * 31 + cell.getAsInt();
    }

    /** When this fires differs between tiers, so it is left out of the report. */
    @Sampled @BeforeFieldRead static void sampledRead(Object object, int site) { samples++; }

    @BeforeArrayRead static void arrayRead(Object array, int index, int site) {
        Counters.add(INDICES, index & 3, 0.5);
    }

    @BeforeArrayWrite static void arrayWrite(Object array, int index, int site) { Counters.add(EVENTS, 2, index); }

    @AfterNew static void allocated(Object fresh, int site) { Counters.add(EVENTS, fresh instanceof int[] ? 3 : 4, 1); }

    @OnEnter static void entered(int site) { Counters.add(EVENTS, 5, 1); }

    @OnExit static void left(int site) { Counters.add(EVENTS, 6, 1); }

    @OnAcquire @OnRelease static void synchronization(Sync kind, Object object, long offset, int site) {
        // The library's own synchronization depends on timing.
        if (object != null && object.getClass().getName().equals("Prelude$Cell")) Counters.add(EVENTS, 7, 1);
    }

    @AtExit static void finish() throws Exception {
        StringBuilder text = new StringBuilder("written ").append(written).append('\n');
        for (int at = 0; at < 8; at++) text.append("events ").append(Counters.get(EVENTS, at)).append('\n');
        for (int at = 0; at < 4; at++) text.append("indices ").append(Counters.get(INDICES, at)).append('\n');
        Files.writeString(report, text);
    }
}
