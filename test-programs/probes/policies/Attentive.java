import derny.probe.*;

/** Samples the method that its option names, and says which races it hears of. */
public class Attentive implements SamplingPolicy {
    private String method;

    @Override public void options(String[] options) {
        method = options[0];
    }

    @Override public boolean samplesCall(int site) {
        return Site.of(site).methodName().equals(method);
    }

    @Override public void raceFound(String location, StackTraceElement earlier, StackTraceElement later) {
        System.err.println("heard of " + location + " in " + earlier.getMethodName() + " and " + later.getMethodName());
    }
}
