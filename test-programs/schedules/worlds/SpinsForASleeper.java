// finds: nothing
/** Time passes although some thread can always run. */
public class SpinsForASleeper extends Pattern {
    static volatile boolean isAwake;

    public static void main(String[] args) throws Exception {
        together(() -> {
            Thread.sleep(3_600_000);
            isAwake = true;
        }, () -> {
            while (!isAwake) { }
        }, () -> {
            for (long end = System.nanoTime() + 1_000_000; System.nanoTime() < end; ) { }
        });
    }
}
