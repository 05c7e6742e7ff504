// since: 25
import static support.Observations.*;
import static java.lang.StackWalker.Option.*;

import java.lang.reflect.AccessFlag;
import java.util.*;

/** What the VM tells JDK 25 about frames and classes. Its main is an instance method without a parameter. */
public class lib_stack_walker {
    private static final class Nested {}

    final String constructed = "yes";

    void main() throws Exception {
        p("instance main", constructed);
        StackWalker full = StackWalker.getInstance(RETAIN_CLASS_REFERENCE);
        StackWalker classes = StackWalker.getInstance(Set.of(RETAIN_CLASS_REFERENCE, DROP_METHOD_INFO));
        at(2, () -> full.forEach(frame -> p("frame", frame.getDeclaringClass(), frame.getMethodName(),
                frame.getMethodType(), frame.getLineNumber(), frame.isNativeMethod())));
        for (int depth : new int[] {0, 1, 5, 6, 7, 8, 30, 31, 32, 1000})
            at(depth, () -> p("depth", full.walk(frames -> frames.count()), classes.walk(frames -> frames.count())));
        at(1, () -> p("classes", classes.walk(frames -> frames.map(frame -> frame.getDeclaringClass()).toArray())));
        at(0, () -> p("caller", full.getCallerClass()));
        getClass().getDeclaredMethod("reflected").invoke(null);

        for (Class<?> type : List.of(int.class, void.class, int[].class, Nested.class, Nested[][].class, Map.Entry.class))
            p(type.getName(), type.getModifiers(), type.isPrimitive(), type.isArray(), type.isInterface(),
                    type.accessFlags().contains(AccessFlag.STATIC), type.getSigners(),
                    type.getProtectionDomain() == getClass().getProtectionDomain());
    }

    static void reflected() {
        StackWalker.getInstance(SHOW_REFLECT_FRAMES).forEach(frame -> p("reflected", frame.toStackTraceElement()));
    }

    static void at(int depth, Runnable action) {
        if (depth == 0) action.run(); else at(depth - 1, action);
    }
}
