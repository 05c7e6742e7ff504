// races: byte[] char[] long[]
// prints: done
// Optimized code stands in for the library's copying methods, and still tells of the program's arrays.
import java.nio.charset.StandardCharsets;

public class CompiledLibraryCopies {
    static int sink;

    static void read(byte[] bytes, char[] chars, long[] longs) {
        sink += new String(bytes, StandardCharsets.ISO_8859_1).length(); // racy
        sink += new String(chars).length(); // racy
        sink += longs.clone()[0]; // racy
    }

    public static void main(String[] args) throws Exception {
        InTurn.run(() -> {}, () -> {});
        for (int i = 0; i < 30_000; i++) read(new byte[40], new char[40], new long[40]);
        byte[] bytes = new byte[40];
        char[] chars = new char[40];
        long[] longs = new long[40];
        InTurn.run(() -> longs[39] = chars[39] = (char) (bytes[39] = 1), () -> read(bytes, chars, longs)); // racy
        System.out.println("done");
    }
}
