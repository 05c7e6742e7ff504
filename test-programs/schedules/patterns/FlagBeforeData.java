// finds: exception
/** Order: the flag is raised before the plain data are there. */
public class FlagBeforeData extends Pattern {
    static volatile boolean isReady;
    static int[] data;

    public static void main(String[] args) throws Exception {
        together(() -> {
            if (!FIXED) isReady = true;
            data = new int[] {1};
            isReady = true;
        }, () -> {
            while (!isReady) Thread.onSpinWait();
            check(data[0] == 1);
        });
    }
}
