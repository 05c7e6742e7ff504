// races: com.sun.crypto.provider.*
// may: byte[] int[] javax.crypto.*
// prints: done
// A cipher is not thread-safe.
import javax.crypto.Cipher;
import javax.crypto.spec.SecretKeySpec;

public class SharedCipher {
    static void use(Cipher shared) {
        try {
            shared.update(new byte[3]); // racy
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        Cipher shared = Cipher.getInstance("AES");
        shared.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(new byte[16], "AES"));
        use(shared);
        InTurn.run(() -> use(shared), () -> use(shared));
        System.out.println("done");
    }
}
