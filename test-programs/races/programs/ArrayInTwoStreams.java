// races: byte[]
// prints: done
// Both accesses to the program's array are the library's.
import java.io.ByteArrayInputStream;

public class ArrayInTwoStreams {
    static void use(byte[] shared) {
        try {
            new ByteArrayInputStream(new byte[] {1}).read(shared); // racy
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] shared = new byte[1];
        use(shared);
        InTurn.run(() -> use(shared), () -> use(shared));
        System.out.println("done");
    }
}
