// races: none
// prints: 28
// `StructuredTaskScope.join` follows all subtasks. The class is a preview, which only reflection reaches without a flag.
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;

public class VirtualScope {
    public static void main(String[] args) throws Exception {
        Class<?> type = Class.forName("java.util.concurrent.StructuredTaskScope");
        int[] parts = new int[8];
        Object opened = type.isInterface() ? type.getMethod("open").invoke(null) : type.getConstructor().newInstance();
        try (AutoCloseable scope = (AutoCloseable) opened) {
            for (int i = 0; i < parts.length; i++) {
                int part = i;
                java.util.concurrent.Callable<Object> task = () -> {
                    LockSupport.parkNanos(2_000_000);
                    parts[part] = part;
                    return null;
                };
                type.getMethod("fork", java.util.concurrent.Callable.class).invoke(scope, task);
            }
            type.getMethod("join").invoke(scope);
            System.out.println(Arrays.stream(parts).sum());
        }
    }
}
