// since: 25
import static support.Observations.*;

/** Scoped values: nesting, their cache across collections and compilations, and a stack that overflows. */
public class lib_scoped_values {
    static final ScopedValue<Integer> DEPTH = ScopedValue.newInstance();
    static final ScopedValue<String> NAME = ScopedValue.newInstance();

    public static void main(String[] args) throws Exception {
        p("unbound", DEPTH.isBound(), NAME.orElse("none"));
        ScopedValue.where(NAME, "outer").where(DEPTH, 1).run(() -> {
            ScopedValue.where(NAME, "inner").run(() -> p("nested", NAME.get(), DEPTH.get()));
            System.gc();
            p("restored", NAME.get(), DEPTH.get());
            Thread other = Thread.ofVirtual().start(() -> p("other thread", NAME.isBound()));
            while (other.isAlive()) Thread.onSpinWait();
            try {
                descend();
            } catch (StackOverflowError e) {
                p("after overflow", NAME.get(), DEPTH.get());
            }
        });
        long sum = 0;
        for (int i = 0; i < 200_000; i++) sum += ScopedValue.where(DEPTH, i).call(() -> DEPTH.get() + DEPTH.get());
        p("hot", sum, DEPTH.isBound());
    }

    static void descend() {
        ScopedValue.where(DEPTH, DEPTH.get() + 1).run(lib_scoped_values::descend);
    }
}
