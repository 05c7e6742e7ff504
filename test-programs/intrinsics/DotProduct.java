import jdk.incubator.vector.*;

/** A loop whose vectors should never leave their registers. */
public class DotProduct {
    static final VectorSpecies<Float> FLOATS = FloatVector.SPECIES_PREFERRED;

    static float dot(float[] a, float[] b) {
        FloatVector sum = FloatVector.zero(FLOATS);
        for (int i = 0; i < a.length; i += FLOATS.length()) {
            sum = FloatVector.fromArray(FLOATS, a, i).fma(FloatVector.fromArray(FLOATS, b, i), sum);
        }
        return sum.reduceLanes(VectorOperators.ADD);
    }

    public static void main(String[] args) {
        float[] numbers = new float[256];
        long total = 0;
        for (int i = 0; i < 2000; i++) {
            numbers[i % 256] = i % 9;
            total += (long) dot(numbers, numbers);
        }
        System.out.println(total);
    }
}
