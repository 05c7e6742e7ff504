package derny.probe;

/** A tool's results as named numbers, which {@code derny-lab sweep} tabulates and plots. */
public final class Figures {
    private Figures() {}

    /**
     * Prints the figure on standard error, or writes it to the file of {@code --figures}. A later figure of the same name
     * takes its place. A value that is not finite is an {@link IllegalArgumentException}.
     */
    public static native void report(String name, double value);
}
