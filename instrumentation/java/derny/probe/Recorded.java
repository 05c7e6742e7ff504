package derny.probe;

/**
 * Stands for an object of the program's while {@code derny-lab replay} runs a tool on a trace. The methods of {@link Vm}
 * answer for that object.
 */
public final class Recorded {
    // The VM makes these objects, and fills them in.
    private int id;
    private long address;
    private long size;
    private int elementSize;
    String typeName;
    private boolean isWatched;
    private boolean hasGivenId;

    private Recorded() {}

    /** As in {@code int[] #12}. */
    @Override public String toString() {
        return typeName + " #" + Integer.toUnsignedString(id);
    }
}
