import derny.probe.*;
import java.lang.reflect.Method;

/** Compares what compiled code gets from the API with what reflection gets, and keeps an address across collections. */
public final class Surveyor {
    private static final Object ANCHOR = new Object();
    private static final Method ADDRESS = method("address", Object.class, int.class, int.class);
    private static final Method SIZE = method("size", Object.class), ID = method("id", Object.class);
    private static long anchorAddress, accesses, mistakes, collections;

    private static Method method(String name, Class<?>... parameters) {
        try {
            return Vm.class.getMethod(name, parameters);
        } catch (NoSuchMethodException missing) {
            throw new AssertionError(missing);
        }
    }

    private static void expect(boolean holds) {
        if (!holds) mistakes++;
    }

    @OnCollection static void collected(boolean isFull) {
        collections++;
        anchorAddress = 0;
    }

    @BeforeFieldRead @BeforeFieldWrite static void field(Object object, int site) throws Exception {
        check(object, 0, site, collections, Vm.address(object, 0, site));
    }

    @BeforeArrayRead @BeforeArrayWrite static void element(Object array, int index, int site) throws Exception {
        check(array, index, site, collections, Vm.address(array, index, site));
    }

    private static void check(Object object, int index, int site, long before, long inlined) throws Exception {
        long anchor = Vm.address(ANCHOR);
        expect(anchorAddress == 0 || anchorAddress == anchor);
        anchorAddress = anchor;
        if (Vm.threadState() == null) Vm.setThreadState(Thread.currentThread());
        Object shadow = Vm.setShadowIfNull(object, ANCHOR);
        expect(shadow == ANCHOR && Vm.shadow(object) == shadow && Vm.threadState() == Thread.currentThread());
        expect(!Vm.isValue(object) && !Vm.isSampling());
        long size = Vm.size(object), id = Vm.id(object), address = Vm.address(object, index, site);
        if (accesses++ % 17 == 0) {
            expect(size == (long) SIZE.invoke(null, object) && id == (long) ID.invoke(null, object));
            long slow = (long) ADDRESS.invoke(null, object, index, site);
            expect(collections != before || slow == address && slow == inlined);
        }
    }

    @AtExit static void report() {
        System.err.println(mistakes + " mistakes, " + (accesses > 100_000 && collections > 0 ? "enough" : "too little") + " seen");
    }
}
