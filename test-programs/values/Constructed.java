import derny.Value;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.util.function.IntSupplier;

/** Makes values without the instruction `new`, for tools/ValueEvents.java. */
public class Constructed {
    @Value record Cell(int getAsInt) implements IntSupplier {}

    static final MethodHandle CONSTANT = find();

    static MethodHandle find() {
        try {
            return MethodHandles.lookup().findConstructor(Cell.class, MethodType.methodType(void.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static int round(MethodHandle varying, Constructor<Cell> constructor) throws Throwable {
        return ((Cell) CONSTANT.invokeExact(1)).getAsInt() + ((IntSupplier) varying.invoke()).getAsInt()
                + constructor.newInstance(3).getAsInt();
    }

    public static void main(String[] args) throws Throwable {
        MethodHandle varying = MethodHandles.insertArguments(find(), 0, 2);
        Constructor<Cell> constructor = Cell.class.getDeclaredConstructor(int.class);
        int sum = 0;
        for (int round = 0; round < 10_000; round++) {
            sum += round(varying, constructor);
        }
        System.out.println(sum);
    }
}
