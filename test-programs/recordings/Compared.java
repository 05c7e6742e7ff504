import java.nio.LongBuffer;
import java.util.Arrays;

/** Compares arrays that first differ at index 11. The library does that a word at a time. */
public class Compared {
    public static void main(String[] args) {
        byte[] bytes = new byte[40];
        char[] chars = new char[40];
        int[] ints = new int[40];
        float[] floats = new float[40];
        long[] longs = new long[40], zeros = new long[40];
        double[] doubles = new double[40];
        bytes[11] = 1;
        chars[11] = 1;
        ints[11] = 1;
        floats[11] = 1;
        longs[11] = 1;
        doubles[11] = 1;
        int found = 0;
        for (int i = 0; i < 12_000; i++) found = Arrays.mismatch(zeros, longs);
        int[] indices = {
            Arrays.mismatch(new byte[40], bytes), Arrays.mismatch(new char[40], chars), Arrays.mismatch(new int[40], ints),
            Arrays.mismatch(new float[40], floats), found, Arrays.mismatch(new double[40], doubles),
            LongBuffer.wrap(zeros).mismatch(LongBuffer.wrap(longs)),
        };
        System.out.println(Arrays.toString(indices) + " " + Arrays.equals(new double[40], doubles) + " " + Arrays.equals(doubles, doubles.clone()));
    }
}
