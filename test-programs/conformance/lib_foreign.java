// since: 25; flags: --enable-native-access=ALL-UNNAMED
import static support.Observations.*;
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.util.*;

/** Calls to the C library, and calls back. An upcall stub serves as the C function for signatures that libc lacks. */
public class lib_foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static final MethodHandle LABS = link("labs", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
    static final StructLayout MIXED = MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_LONG);
    static final StructLayout DOUBLES = MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_DOUBLE);
    static final StructLayout ODD = MemoryLayout.structLayout(MemoryLayout.sequenceLayout(23, JAVA_BYTE));

    public static void main(String[] args) throws Throwable {
        try (Arena arena = Arena.ofConfined()) {
            downcalls(arena);
            upcalls(arena);
        }
        long sum = 0;
        for (long i = 0; i < 300_000; i++) sum += (long) LABS.invokeExact(-i);
        p("hot", sum);
        closeWhileReading();
    }

    static void downcalls(Arena arena) throws Throwable {
        p("strlen", link("strlen", FunctionDescriptor.of(JAVA_LONG, ADDRESS)).invoke(arena.allocateFrom("héllo")));
        p("ldexp", link("ldexp", FunctionDescriptor.of(JAVA_DOUBLE, JAVA_DOUBLE, JAVA_INT)).invoke(1.5, -2));
        p("fmaxf", link("fmaxf", FunctionDescriptor.of(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT)).invoke(-1f, 2.5f));
        MethodHandle ldiv = link("ldiv",
                FunctionDescriptor.of(MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG), JAVA_LONG, JAVA_LONG));
        p("ldiv", ((MemorySegment) ldiv.invoke(arena, -47L, 5L)).toArray(JAVA_LONG));

        // More integers and more doubles than there are registers.
        MemorySegment text = arena.allocate(200);
        List<MemoryLayout> layouts = new ArrayList<>(List.of(ADDRESS, JAVA_LONG, ADDRESS));
        List<Object> values = new ArrayList<>(List.of(text, 200L, arena.allocateFrom("%d %.1f ".repeat(10))));
        for (int i = 0; i < 10; i++) {
            layouts.addAll(List.of(JAVA_INT, JAVA_DOUBLE));
            values.addAll(List.of(-i, i + 0.5));
        }
        MethodHandle print = link("snprintf", FunctionDescriptor.of(JAVA_INT, layouts.toArray(MemoryLayout[]::new)),
                Linker.Option.firstVariadicArg(3));
        p("snprintf", print.invokeWithArguments(values), text.getString(0));

        MemorySegment state = arena.allocate(Linker.Option.captureStateLayout());
        MethodHandle close =
                link("close", FunctionDescriptor.of(JAVA_INT, JAVA_INT), Linker.Option.captureCallState("errno"));
        p("errno", close.invoke(state, -1), state.get(JAVA_INT, 0));

        byte[] bytes = new byte[6];
        link("memset", FunctionDescriptor.of(ADDRESS, ADDRESS, JAVA_INT, JAVA_LONG), Linker.Option.critical(true))
                .invoke(MemorySegment.ofArray(bytes).asSlice(2), 7, 3L);
        p("heap", bytes);
    }

    static void upcalls(Arena arena) throws Throwable {
        AddressLayout pointer = ADDRESS.withTargetLayout(JAVA_INT);
        MemorySegment numbers = arena.allocateFrom(JAVA_INT, 5, -3, 9, 0, 2);
        link("qsort", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS))
                .invoke(numbers, 5L, 4L, stub("compare", FunctionDescriptor.of(JAVA_INT, pointer, pointer), arena));
        p("qsort", numbers.toArray(JAVA_INT));

        MemorySegment pair = arena.allocateFrom(JAVA_DOUBLE, 1.5, -2.5);
        for (StructLayout layout : List.of(MIXED, DOUBLES)) {
            MemorySegment same = (MemorySegment) roundTrip("same", FunctionDescriptor.of(layout, layout), arena)
                    .invoke(arena, pair);
            p("in registers", same.toArray(JAVA_DOUBLE));
        }
        MemorySegment letters = arena.allocateFrom("twenty-two characters!");
        p("in memory", ((MemorySegment) roundTrip("same", FunctionDescriptor.of(ODD, ODD), arena)
                .invoke(arena, letters)).getString(0));
        p("narrow", roundTrip("many", FunctionDescriptor.of(JAVA_FLOAT, JAVA_BYTE, JAVA_SHORT, JAVA_CHAR, JAVA_BOOLEAN,
                JAVA_LONG, JAVA_INT, JAVA_BYTE, JAVA_FLOAT), arena)
                .invoke((byte) -1, (short) -2, '\uffff', true, 1L << 40, -5, (byte) -6, 0.25f));

        MemorySegment thread = arena.allocate(JAVA_LONG), result = arena.allocate(JAVA_LONG);
        link("pthread_create", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, ADDRESS, JAVA_LONG))
                .invoke(thread, MemorySegment.NULL, stub("started", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG), arena), 20L);
        link("pthread_join", FunctionDescriptor.of(JAVA_INT, JAVA_LONG, ADDRESS)).invoke(thread.get(JAVA_LONG, 0), result);
        p("thread of C", result.get(JAVA_LONG, 0), visitor.isDaemon(), visitor.isAlive());
    }

    static void closeWhileReading() throws InterruptedException {
        Arena shared = Arena.ofShared();
        MemorySegment segment = shared.allocate(1 << 22);
        Thread reader = Thread.ofPlatform().start(() -> {
            try {
                for (long sum = 0; sum == 0; ) for (int i = 0; i < 1 << 20; i++) sum += segment.getAtIndex(JAVA_INT, i);
            } catch (IllegalStateException e) {
                p("closed", e.getMessage());
            }
        });
        Thread.sleep(300);
        shared.close();
        reader.join();
    }

    static int compare(MemorySegment left, MemorySegment right) {
        System.gc();
        return Integer.compare(left.get(JAVA_INT, 0), right.get(JAVA_INT, 0));
    }

    /** Copies, since an argument's memory is gone by the time that the result is read. */
    static MemorySegment same(MemorySegment struct) {
        return Arena.global().allocate(struct.byteSize(), 8).copyFrom(struct);
    }

    static float many(byte a, short b, char c, boolean d, long e, int f, byte g, float h) {
        p("many", a, b, (int) c, d, e, f, g, h);
        return -h;
    }

    static Thread visitor;

    static long started(long argument) {
        visitor = Thread.currentThread();
        return argument + 1;
    }

    static MethodHandle link(String name, FunctionDescriptor descriptor, Linker.Option... options) {
        return LINKER.downcallHandle(LINKER.defaultLookup().find(name).orElseThrow(), descriptor, options);
    }

    static MemorySegment stub(String name, FunctionDescriptor descriptor, Arena arena) throws Exception {
        MethodHandle target = MethodHandles.lookup().findStatic(lib_foreign.class, name, descriptor.toMethodType());
        return LINKER.upcallStub(target, descriptor, arena);
    }

    static MethodHandle roundTrip(String name, FunctionDescriptor descriptor, Arena arena) throws Exception {
        return LINKER.downcallHandle(stub(name, descriptor, arena), descriptor);
    }
}
