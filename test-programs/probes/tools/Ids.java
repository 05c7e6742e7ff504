import derny.probe.*;

/** Checks that ids count up without a gap, and that each object keeps its own. */
public final class Ids {
    private static long last;
    private static int checked;
    private static int wrong;

    @AfterNew static void made(Object fresh, int site) {
        long id = Vm.id(fresh);
        wrong += last == 0 || id == last + 1 ? 0 : 1;
        Vm.setShadow(fresh, last = id);
    }

    @BeforeFieldRead static void read(Object object, int site) {
        if (Vm.shadow(object) instanceof Long id) {
            checked++;
            wrong += id == Vm.id(object) ? 0 : 1;
        }
    }

    @AtExit static void report() {
        System.err.println("checked " + (checked > 0) + ", " + wrong + " wrong, past 32 bits " + (last >> 32 > 0));
    }
}
