// flags: -Xmx64m --enable-native-access=ALL-UNNAMED; since: 25
import static support.Observations.*;
import static support.Processes.*;

import java.lang.foreign.*;
import java.nio.file.*;

/** Loading a library that turns on flush-to-zero, as those linked with -ffast-math do, leaves Java's arithmetic as it was. */
public class foreign_fast_math {
    // Newer compilers no longer add such a constructor to a shared library, so it is written out.
    static final String C = """
        #include <xmmintrin.h>
        __attribute__((constructor)) static void flush_to_zero(void) { _mm_setcsr(_mm_getcsr() | 0x8040); }
        """;
    static volatile double leastNormal = Double.MIN_NORMAL, least = Double.MIN_VALUE;
    static volatile float leastNormalFloat = Float.MIN_NORMAL;

    public static void main(String[] args) throws Exception {
        String first = library("first", C, "-ffast-math"), second = library("second", C, "-ffast-math");
        compute("before");
        inThread(() -> {
            System.load(first);
            compute("after System.load");
            inThread(() -> compute("in a thread started after it"));
        });
        inThread(() -> {
            SymbolLookup.libraryLookup(Path.of(second), Arena.global());
            compute("after libraryLookup");
        });
    }

    static void compute(String label) {
        p(label, Double.doubleToRawLongBits(leastNormal / 4), Double.doubleToRawLongBits(least * 3), least > 0, Float.floatToRawIntBits(leastNormalFloat / 2));
    }

    static void inThread(Runnable body) {
        Thread thread = Thread.ofPlatform().start(body);
        try {
            thread.join();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }
}
