package derny.probe;

/**
 * Chooses what the race detector samples, as {@code --races-policy=MyPolicy.java}. One class in the file implements
 * this, has a constructor without parameters, and overrides either {@link #samplesPeriod} or {@link #samplesCall}.
 * Whatever it answers, no false race is reported.
 *
 * <p>Its methods fire no probes. They interrupt the program's threads anywhere, so they must not wait for a lock that
 * the program may hold, such as that of {@code System.out}. An exception ends the run.
 */
public interface SamplingPolicy {
    /**
     * Runs first, with the words that follow the file's name in {@code --races-policy=MyPolicy.java,one,two}. A policy
     * that does not override it takes none.
     */
    default void options(String[] options) {}

    /** Runs before the program, with the values of {@code --races} and {@code --races-seed}. */
    default void start(double rate, long seed) {}

    /** Whether all threads sample in the period that begins now. Periods count from 0, and calls do not overlap. */
    default boolean samplesPeriod(long period) {
        return false;
    }

    /**
     * Whether this thread samples the accesses that a method makes itself, in the call that begins now. Threads ask
     * concurrently.
     *
     * @param site that of the method's entry, which {@link Site#of} describes
     */
    default boolean samplesCall(int site) {
        return false;
    }

    /**
     * Runs once for each race that has been reported, before the next period begins or the run ends. Calls do not overlap.
     *
     * @param location a field, as in {@code com.acme.Cache.size}, or the type of an array
     * @param earlier the innermost frame of the earlier access
     */
    default void raceFound(String location, StackTraceElement earlier, StackTraceElement later) {}
}
