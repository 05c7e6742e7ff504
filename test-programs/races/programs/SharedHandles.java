// races: none
// prints: 15
// Handles that another thread has used already, in compiled code too, still put their class's initializer first.
import java.lang.invoke.*;

public class SharedHandles {
    static int beforeGetter, beforeMethod, beforeConstructor, beforeFailure;
    static final MethodHandle GETTER, METHOD, CONSTRUCTOR;

    static class ByGetter {
        static int zero;
        static { beforeGetter = 1; }
    }

    static class ByMethod {
        static { beforeMethod = 2; }
        static int zero() { return 0; }
    }

    static class ByConstructor {
        static { beforeConstructor = 4; }
    }

    static class Broken {
        static {
            beforeFailure = 8;
            if (beforeFailure != 0) throw new IllegalStateException();
        }
    }

    static class BelowBroken extends Broken {}

    static {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        try {
            GETTER = lookup.findStaticGetter(ByGetter.class, "zero", int.class);
            METHOD = lookup.findStatic(ByMethod.class, "zero", MethodType.methodType(int.class));
            CONSTRUCTOR = lookup.findConstructor(ByConstructor.class, MethodType.methodType(void.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static int use() throws Throwable {
        int sum = (int) GETTER.invokeExact() + beforeGetter;
        sum += (int) METHOD.invokeExact() + beforeMethod;
        ByConstructor made = (ByConstructor) CONSTRUCTOR.invokeExact();
        return sum + beforeConstructor;
    }

    static int fail() {
        try {
            return new BelowBroken().hashCode();
        } catch (LinkageError e) {
            return beforeFailure;
        }
    }

    public static void main(String[] args) throws Throwable {
        Thread other = new Thread(() -> {
            try {
                for (int i = 0; i < 20_000; i++) use();
                fail();
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        }, "other");
        other.start();
        Thread.sleep(500);
        int sum = use() + fail();
        other.join();
        System.out.println(sum);
    }
}
