import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Touches a mapping whose file has shrunk. Compiled code may throw late, so each step ends with further calls. */
public class Truncated {
    static long sum;

    static void expectFault(String step, Runnable access) {
        try {
            access.run();
            Thread.yield();
            System.out.println("no fault");
        } catch (InternalError expected) {
            System.out.println(step);
        }
    }

    public static void main(String[] args) throws Exception {
        Path file = Files.createTempFile("truncated", null);
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            ByteBuffer mapped = channel.map(FileChannel.MapMode.READ_WRITE, 0, 1 << 16);
            channel.truncate(0);
            expectFault("read", () -> sum += mapped.getLong(8192));
            expectFault("compared", () -> sum += mapped.mismatch(ByteBuffer.allocateDirect(1 << 16)));
        } finally {
            Files.delete(file);
        }
    }
}
