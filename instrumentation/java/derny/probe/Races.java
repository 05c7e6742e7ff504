package derny.probe;

/** Lets a tool report through the race detector, with its de-duplication, formats, suppressions and exit status. */
public final class Races {
    private Races() {}

    /**
     * Reports that the access for which the calling snippet runs races with an earlier one.
     *
     * @param index the element's index, which is ignored for a field
     * @param site the site of a field or array access
     * @param earlierThread the name of the thread that made the earlier access
     * @param earlierStack what {@link Vm#stack} returned at the earlier access
     */
    public static native void report(
            Object object, int index, int site, boolean earlierWasWrite, String earlierThread, int earlierStack);

    /** The same for a tool that keeps only the site of each access, which is cheaper. That side's stack is one frame. */
    public static native void report(Object object, int index, int site, String earlierThread, int earlierSite);
}
