import java.util.Random;

/** What vectors are loaded from. Nothing writes these arrays. */
final class Lanes {
    static final int LENGTH = 80;
    static final byte[] Byte = new byte[LENGTH];
    static final short[] Short = new short[LENGTH];
    static final int[] Int = new int[LENGTH];
    static final long[] Long = new long[LENGTH];
    static final float[] Float = new float[LENGTH];
    static final double[] Double = new double[LENGTH];
    static final boolean[] Boolean = new boolean[LENGTH];
    static final int[] Map = new Random(2).ints(LENGTH, 0, 70).toArray();

    static {
        Random random = new Random(1);
        double[] edges = {0, -0.0, 1, -1, 0.0 / 0, 1.0 / 0, -0x1p31, 0x1p63};
        for (int i = 0; i < LENGTH; i++) {
            Double[i] = i % 5 == 0 ? edges[random.nextInt(8)] : random.nextInt(2000) / 7.0 - 150;
            Long[i] = i % 5 < 2 ? (long) Double[i] : random.nextLong();
            Float[i] = (float) Double[i];
            Byte[i] = (byte) (Short[i] = (short) (Int[i] = (int) Long[i]));
            Boolean[i] = random.nextBoolean();
        }
    }
}
