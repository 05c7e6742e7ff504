import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.SwitchPoint;
import java.util.Arrays;

/** Library methods that are compiled for what they have been given so far, and then get something else. */
public class jit_library_guesses {
    static final int HOT = 40_000;
    static final SwitchPoint SWITCH = new SwitchPoint();
    static final MutableCallSite SITE = new MutableCallSite(MethodType.methodType(int.class, int.class));
    static final MethodHandle CALL = SITE.dynamicInvoker();

    public static class Sheep implements Cloneable {
        int wool = 3;

        Sheep twin() throws CloneNotSupportedException { return (Sheep) clone(); }

        @Override public String toString() { return "sheep " + wool; }
    }

    public static class Ram extends Sheep {
        long horns = 2;

        @Override public String toString() { return "ram " + wool + " " + horns; }
    }

    interface Step { Object run(int i) throws Throwable; }

    /** Runs the step until it is hot, with arguments that are not negative, and then prints what others give. */
    static void heatThen(String label, Step step, int... others) throws Throwable {
        int hash = 0;
        for (int i = 0; i < HOT; i++) hash = hash * 31 + step.run(i).hashCode();
        System.out.println(label + ": " + hash);
        for (int other : others) {
            try {
                System.out.println("  " + step.run(other));
            } catch (RuntimeException e) {
                System.out.println("  " + e);
            }
        }
    }

    static boolean isNatural(int x) { return x >= 0; }

    static int call(int x) throws Throwable { return (int) CALL.invokeExact(x); }

    static Sheep twin(Sheep sheep) throws Exception { return sheep.twin(); }

    static String copied(Object... elements) {
        Number[] numbers = new Number[elements.length];
        try {
            System.arraycopy(elements, 0, numbers, 0, elements.length);
        } catch (ArrayStoreException e) {
            return Arrays.toString(numbers) + " " + e.getMessage();
        }
        return Arrays.toString(numbers);
    }

    public static void main(String[] args) throws Throwable {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        MethodType type = SITE.type();
        MethodHandle test = lookup.findStatic(jit_library_guesses.class, "isNatural", type.changeReturnType(boolean.class));
        MethodHandle reverse = lookup.findStatic(Integer.class, "reverse", type);
        MethodHandle count = lookup.findStatic(Integer.class, "bitCount", type);
        SITE.setTarget(SWITCH.guardWithTest(MethodHandles.guardWithTest(test, reverse, count), MethodHandles.identity(int.class)));
        heatThen("guarded", jit_library_guesses::call, -1, 5, -2);
        heatThen("both ways", i -> call(i - HOT / 2), 0, HOT);
        SwitchPoint.invalidateAll(new SwitchPoint[] {SWITCH});
        System.out.println("switched: " + call(5));
        SITE.setTarget(MethodHandles.guardWithTest(test, count, reverse));
        heatThen("never true", i -> call(~i), -8, 8);

        Sheep sheep = new Sheep();
        heatThen("clone", i -> twin(sheep).wool);
        System.out.println(twin((Sheep) Class.forName("jit_library_guesses$Ram").getConstructor().newInstance()));

        long[][] factors = {{Long.MIN_VALUE, -1}, {-1, Long.MIN_VALUE}, {Long.MIN_VALUE, 1}, {1L << 62, 2}, {1L << 62, -2}, {1L << 32, 1L << 32}};
        for (int rare = 0; rare < factors.length; rare++) {
            long[][] pairs = {{1L << 40, -77}, factors[rare]};
            heatThen("product", i -> Math.multiplyExact(pairs[i >>> 31][0], pairs[i >>> 31][1]), -1);
        }

        heatThen("wide chars", i -> (int) "\u4e16\u754c".charAt(i % 2), -1);
        System.out.println(copied(1, 2, null, 3.5, 4.5, 5) + copied(1, null, 2.5, "three", 4) + copied("one", 2));
    }
}
