package derny.probe;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;

/** Stands between the race detector and the user's {@link SamplingPolicy}. */
final class PolicyDriver {
    private static SamplingPolicy policy;
    private static boolean isLocal;

    private PolicyDriver() {}

    /** Gives null, or else what is wrong with the policy. */
    private static String start(Class<?> type, String[] options, double rate, long seed) {
        try {
            isLocal = overrides(type, "samplesCall", int.class);
            if (isLocal == overrides(type, "samplesPeriod", long.class)) {
                return type.getName() + " has to override either samplesPeriod or samplesCall";
            }
            if (options.length > 0 && !overrides(type, "options", String[].class)) {
                return "the options have no effect; override options(String[]) in " + type.getName();
            }
            Constructor<?> constructor = type.getDeclaredConstructor();
            constructor.setAccessible(true);
            policy = (SamplingPolicy) constructor.newInstance();
            policy.options(options);
            policy.start(rate, seed);
            return null;
        } catch (NoSuchMethodException missing) {
            return type.getName() + " needs a constructor without parameters";
        } catch (Throwable problem) {
            StringWriter text = new StringWriter();
            Throwable cause = problem instanceof InvocationTargetException ? problem.getCause() : problem;
            cause.printStackTrace(new PrintWriter(text));
            return text.toString().stripTrailing();
        }
    }

    private static boolean overrides(Class<?> type, String name, Class<?> parameter) throws NoSuchMethodException {
        return type.getMethod(name, parameter).getDeclaringClass() != SamplingPolicy.class;
    }

    private static boolean isLocal() {
        return isLocal;
    }

    private static void beginPeriod(long period) {
        periodDecided(policy.samplesPeriod(period));
    }

    private static void enter(int site) {
        callDecided(policy.samplesCall(site));
    }

    private static void raceFound(String location, StackTraceElement earlier, StackTraceElement later) {
        policy.raceFound(location, earlier, later);
    }

    private static native void periodDecided(boolean samples);

    private static native void callDecided(boolean samples);
}
