// races: byte[]
// prints: done
// Each thread has a buffer of its own, around the same array.
import java.nio.ByteBuffer;

public class ArrayInTwoBuffers {
    static void use(byte[] shared) {
        try {
            ByteBuffer.wrap(shared).putLong(1); // racy
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] shared = new byte[8];
        use(shared);
        InTurn.run(() -> use(shared), () -> use(shared));
        System.out.println("done");
    }
}
