// flags: -Xmx64m
import static support.Processes.*;

import java.nio.file.*;
import java.util.*;

/** Native code gets low addresses, as many local references as it likes, and a mode of arithmetic and a fault handler of its own. */
public class process_native_neighbours {
    static final String C = """
        #include <jni.h>
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        #include <unistd.h>
        #include <xmmintrin.h>
        #define J(f, ...) (*env)->f(env __VA_OPT__(,) __VA_ARGS__)
        #define NATIVE(type, name, ...) JNIEXPORT type Java_process_1native_1neighbours_##name(JNIEnv *env, jclass c __VA_OPT__(,) __VA_ARGS__)

        NATIVE(jboolean, mapsLow) {
            return mmap(NULL, 128 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0) != MAP_FAILED;
        }

        NATIVE(jlong, hold, jint depth) {
            enum { COUNT = 9000 };
            jobject *held = malloc(COUNT * sizeof *held);
            jlong sum = 0;
            for (int i = 0; i < COUNT; i++) held[i] = J(NewByteArray, i % 7);
            sum += J(CallStaticLongMethod, c, J(GetStaticMethodID, c, "deeper", "(I)J"), depth);
            for (int i = 0; i < COUNT; i++) sum += i * J(GetArrayLength, held[i]), J(DeleteLocalRef, held[i]);
            free(held);
            return sum;
        }

        NATIVE(jboolean, callsWhileFlushing) {
            unsigned mode = _mm_getcsr();
            _mm_setcsr(mode | 0x8040);
            jboolean is_exact = J(CallStaticBooleanMethod, c, J(GetStaticMethodID, c, "keepsSubnormals", "()Z"));
            jboolean is_kept = (_mm_getcsr() & 0x8040) == 0x8040;
            _mm_setcsr(mode);
            return is_exact && is_kept;
        }

        static volatile char *page;
        static void mend(int signal) {
            if (mprotect((void *) page, 4096, PROT_READ | PROT_WRITE)) _Exit(70);
        }
        NATIVE(jint, handlesLater) {
            signal(SIGSEGV, mend);
            page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            return *page = 42;
        }

        static volatile int ticks;
        NATIVE(void, tick) { ticks++; }
        static void last(void) {
            usleep(20000);
            int before = ticks;
            usleep(50000);
            printf("> Java runs beside exit handlers: %d\\n", ticks != before);
        }
        NATIVE(void, watchExit) { atexit(last); }
        """;

    static native boolean mapsLow();
    static native long hold(int depth);
    static native boolean callsWhileFlushing();
    static native int handlesLater();
    static native void tick();
    static native void watchExit();

    static volatile double leastNormal = Double.MIN_NORMAL;

    static boolean keepsSubnormals() { return Double.doubleToRawLongBits(leastNormal / 4) != 0; }

    static long deeper(int depth) {
        System.gc();
        return depth == 0 ? 0 : hold(depth - 1);
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            play(args[0]);
            return;
        }
        String library = "-Dlibrary=" + library("neighbours", C);
        for (String heap : List.of("-Xmx64m", "-Xmx2g", "-Xmx8g", "-Xmx64g")) run("MAP_32BIT with " + heap, child("low", "-Xms16m", heap, library));
        for (String role : List.of("references", "mode", "exit")) run(role, child(role, "-Xmx64m", library));
        String libjsig = "LD_PRELOAD=" + System.getProperty("java.home") + "/lib/libjsig.so";
        run("a later handler, with libjsig", through(child("handler", "-Xmx64m", library), "env", libjsig));
    }

    static void play(String role) throws Exception {
        System.load(System.getProperty("library"));
        switch (role) {
            case "low" -> say(mapsLow());
            case "references" -> say(hold(5));
            case "mode" -> say(callsWhileFlushing());
            case "handler" -> {
                say(handlesLater());
                try {
                    say(((int[]) System.getProperties().get("absent")).length);
                } catch (NullPointerException e) {
                    say("null is still the VM's");
                }
            }
            default -> {
                watchExit();
                Thread busy = new Thread(() -> { while (true) tick(); });
                busy.setDaemon(true);
                busy.start();
                Thread.sleep(50);
                System.exit(0);
            }
        }
    }
}
