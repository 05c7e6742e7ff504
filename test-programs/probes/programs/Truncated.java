import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Touches a mapping whose file has shrunk. Compiled code may throw late, so each step ends with further calls. */
public class Truncated {
    static final VarHandle INTS = MethodHandles.byteBufferViewVarHandle(int[].class, ByteOrder.nativeOrder());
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
            expectFault("written", () -> mapped.putInt(8192, 1));
            expectFault("updated", () -> sum += (boolean) INTS.compareAndSet(mapped, 8192, 0, 1) ? 1 : 0);
            expectFault("copied", () -> mapped.get(8192, new byte[64]));
            expectFault("compared", () -> sum += mapped.mismatch(ByteBuffer.allocateDirect(1 << 16)));
            expectFault("compared with an array", () -> sum += mapped.mismatch(ByteBuffer.allocate(1 << 16)));
        } finally {
            Files.delete(file);
        }
    }
}
