import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Field;
import java.nio.ByteOrder;
import sun.misc.Unsafe;

/** Constant handles and offsets for the prelude's state. */
final class Handles {
    static final VarHandle FZ, FB, FI, FJ, FD, NEXT, SI, INTS, LONGS, OBJECTS, INTS_IN_BYTES, LONGS_IN_BYTES;
    static final Unsafe UNSAFE;
    static final long FI_OFFSET, FJ_OFFSET, FZ_OFFSET, NEXT_OFFSET;
    static final long BYTES_OFFSET = Unsafe.ARRAY_BYTE_BASE_OFFSET;
    /** Sixty-four bytes outside the heap. */
    private static final long MEMORY;

    // Each of these takes a cell and an int, and gives an int.
    static final MethodHandle BUMP, MIX, GUARDED, ONE_SIDED, CAUGHT, SITE_INVOKER;
    private static final MutableCallSite SITE;
    private static final MethodHandle NEW_CELL, CHAR_AT;

    static {
        try {
            MethodHandles.Lookup lookup = MethodHandles.lookup();
            Class<?> cell = Prelude.Cell.class;
            FZ = lookup.findVarHandle(cell, "fZ", boolean.class);
            FB = lookup.findVarHandle(cell, "fB", byte.class);
            FI = lookup.findVarHandle(cell, "fI", int.class);
            FJ = lookup.findVarHandle(cell, "fJ", long.class);
            FD = lookup.findVarHandle(cell, "fD", double.class);
            NEXT = lookup.findVarHandle(cell, "next", cell);
            SI = lookup.findStaticVarHandle(Prelude.class, "sI", int.class);
            INTS = MethodHandles.arrayElementVarHandle(int[].class);
            LONGS = MethodHandles.arrayElementVarHandle(long[].class);
            OBJECTS = MethodHandles.arrayElementVarHandle(Object[].class);
            INTS_IN_BYTES = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
            LONGS_IN_BYTES = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

            Field instance = Unsafe.class.getDeclaredField("theUnsafe");
            instance.setAccessible(true);
            UNSAFE = (Unsafe) instance.get(null);
            FI_OFFSET = UNSAFE.objectFieldOffset(cell.getDeclaredField("fI"));
            FJ_OFFSET = UNSAFE.objectFieldOffset(cell.getDeclaredField("fJ"));
            FZ_OFFSET = UNSAFE.objectFieldOffset(cell.getDeclaredField("fZ"));
            NEXT_OFFSET = UNSAFE.objectFieldOffset(cell.getDeclaredField("next"));
            MEMORY = UNSAFE.allocateMemory(64);

            BUMP = lookup.findVirtual(cell, "bump", methodType(int.class, int.class));
            MIX = lookup.findStatic(Handles.class, "mix", BUMP.type());
            var test = methodType(boolean.class, cell, int.class);
            GUARDED = MethodHandles.guardWithTest(lookup.findStatic(Handles.class, "isOdd", test), BUMP, MIX);
            ONE_SIDED = MethodHandles.guardWithTest(lookup.findStatic(Handles.class, "exists", test), MIX, BUMP);
            MethodHandle seven = MethodHandles.constant(int.class, 7);
            seven = MethodHandles.dropArguments(seven, 0, RuntimeException.class);
            CAUGHT = MethodHandles.catchException(BUMP, RuntimeException.class, seven);
            SITE = new MutableCallSite(MIX);
            SITE_INVOKER = SITE.dynamicInvoker();
            NEW_CELL = lookup.findConstructor(cell, methodType(void.class, int.class, long.class, double.class));
            CHAR_AT = lookup.findVirtual(CharSequence.class, "charAt", methodType(char.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    private static int mix(Prelude.Cell cell, int by) { return cell.fI * 3 + by; }
    private static boolean isOdd(Prelude.Cell cell, int by) { return (by & 1) != 0; }
    private static boolean exists(Prelude.Cell cell, int by) { return cell != null; }

    private static RuntimeException unchecked(Throwable thrown) {
        if (thrown instanceof RuntimeException e) return e;
        throw new AssertionError(thrown);
    }

    static int invoke(MethodHandle handle, Prelude.Cell cell, int by) {
        try { return (int) handle.invokeExact(cell, by); } catch (Throwable e) { throw unchecked(e); }
    }

    /** Calls through a site, whose target is changed first if need be. */
    static int invokeSite(MethodHandle target, Prelude.Cell cell, int by) {
        if (SITE.getTarget() != target) SITE.setTarget(target);
        return invoke(SITE_INVOKER, cell, by);
    }

    static Prelude.Cell newCell(int i, long j) {
        try { return (Prelude.Cell) NEW_CELL.invokeExact(i, j, 0.5); } catch (Throwable e) { throw unchecked(e); }
    }

    static Prelude.Cell blankCell() {
        try { return (Prelude.Cell) UNSAFE.allocateInstance(Prelude.Cell.class); } catch (Throwable e) { throw unchecked(e); }
    }

    static int throughMemory(int offset, long value) {
        UNSAFE.putLong(MEMORY + offset, value);
        return UNSAFE.getInt(MEMORY + offset + 2);
    }

    static char charAt(CharSequence text, int index) {
        try { return (char) CHAR_AT.invokeExact(text, index); } catch (Throwable e) { throw unchecked(e); }
    }
}
