// races: sun.security.provider.DigestBase.*
// may: byte[] int[] java.security.* sun.security.provider.*
// prints: done
// A digest is not thread-safe.
import java.security.MessageDigest;

public class SharedDigest {
    static void use(MessageDigest shared) {
        try {
            shared.update(new byte[3]); // racy
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        MessageDigest shared = MessageDigest.getInstance("SHA-256");
        use(shared);
        InTurn.run(() -> use(shared), () -> use(shared));
        System.out.println("done");
    }
}
