import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** Ends its VM with a write to a page that is not mapped, from below two hot methods. */
public class Fault {
    static Unsafe unsafe;

    static void poke(long address) {
        unsafe.putInt(address, 1);
    }

    static void relay(long address) {
        poke(address);
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        long good = unsafe.allocateMemory(4);
        for (int i = 0; i < 50_000; i++) {
            relay(good);
        }
        relay(1L << 62);
    }
}
