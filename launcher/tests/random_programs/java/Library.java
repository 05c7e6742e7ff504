import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.Charset;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** Operands for the library's methods, and the uses of them that take more than an expression. */
final class Library {
    static final String[] TEXTS = {
        "the quick brown fox jumps over the lazy dog, twice over", "the quick brown fox", "fox", "",
        "caf\u00e9 au lait, the quick way \u00ff", "the quick \u65e5\u672c fox jumps over the lazy \u72ac, twice", "\u672c fox"};
    static final Class<?>[] CLASSES = {
        Prelude.Cell.class, Prelude.SubCell.class, Object.class, Comparable.class, int[].class, Object[].class, int.class};

    /** A positive, odd number of so many bytes. */
    static BigInteger number(byte[] bytes, int count) {
        return new BigInteger(1, bytes, 0, count).setBit(0).setBit(8 * count - 1);
    }

    static long checksum(Checksum checksum, byte[] bytes, int from, int count) {
        checksum.update(bytes, from, count);
        return checksum.getValue();
    }

    static int encode(Charset charset, char[] chars, int count) {
        ByteBuffer bytes = ByteBuffer.allocate(count);
        charset.newEncoder().encode(CharBuffer.wrap(chars, 0, count), bytes, true);
        return bytes.position() + Arrays.hashCode(bytes.array());
    }

    static int digest(String algorithm, byte[] bytes, int from, int count) {
        try {
            MessageDigest digest = MessageDigest.getInstance(algorithm);
            digest.update(bytes, from, count);
            return Arrays.hashCode(digest.digest(bytes));
        } catch (GeneralSecurityException e) {
            throw new AssertionError(e);
        }
    }

    /** A class of its own, so that only the programs that use ciphers wait for their providers. */
    static final class Ciphers {
        private static final SecretKeySpec KEY = new SecretKeySpec(new byte[16], "AES");
        static final Cipher ECB = named("ECB"), CBC = named("CBC"), CTR = named("CTR"), GCM = named("GCM");

        private static Cipher named(String mode) {
            try {
                return Cipher.getInstance("AES/".concat(mode).concat("/NoPadding"));
            } catch (GeneralSecurityException e) {
                throw new AssertionError(e);
            }
        }

        static int crypt(Cipher cipher, boolean decrypts, byte[] bytes, int from, int blocks) {
            try {
                int direction = decrypts ? Cipher.DECRYPT_MODE : Cipher.ENCRYPT_MODE;
                if (cipher == GCM) {
                    // It refuses to use one nonce twice in a row.
                    cipher.init(Cipher.ENCRYPT_MODE, KEY, new GCMParameterSpec(128, new byte[13]));
                    cipher.init(Cipher.ENCRYPT_MODE, KEY, new GCMParameterSpec(128, new byte[12]));
                } else {
                    cipher.init(direction, KEY, cipher == ECB ? null : new IvParameterSpec(new byte[16]));
                }
                return Arrays.hashCode(cipher.doFinal(bytes, from, 16 * blocks));
            } catch (GeneralSecurityException e) {
                throw new AssertionError(e);
            }
        }
    }
}
