package derny.probe;

/**
 * Spaces of counters, which compiled code adds to without a call. No add is lost, however many threads make them. A bad
 * handle, length or rate is an {@link IllegalArgumentException}, and a bad index an {@link IndexOutOfBoundsException}.
 */
public final class Counters {
    private Counters() {}

    /** Reserves a space of {@code length} counters that start as zero, and returns its handle. */
    public static native int register(int length);

    /** Keeps the values that still have a place. Code that is already compiled goes on counting into the space. */
    public static native void resize(int handle, int length);

    public static native double get(int handle, int index);

    public static native void set(int handle, int index, double value);

    /** It is fastest when the handle is in a {@code static final} field and the increment is a whole number. */
    public static native void add(int handle, int index, double increment);

    /** Divides every counter of the space by {@code rate}, which is above zero: 2 halves them. */
    public static native void decay(int handle, double rate);
}
