// flags: -Xmx64m; since: 25
import static support.Processes.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.nio.file.*;
import java.util.*;

/** A native thread may call into Java while it ends, from the destructor of a pthread key. */
public class foreign_thread_exit {
    static final String C = """
        #include <pthread.h>
        static void (*callback)(int);
        static pthread_key_t key;
        static void farewell(void *value) { callback(2); }
        static void *work(void *calls_early) {
            pthread_setspecific(key, &key);
            if (calls_early) callback(1);
            return NULL;
        }
        void start(void (*upcall)(int), long calls_early) {
            pthread_t thread;
            callback = upcall;
            pthread_key_create(&key, farewell);
            pthread_create(&thread, NULL, work, (void *) calls_early);
            pthread_join(thread, NULL);
        }
        """;

    static void called(int when) { say(when == 1 ? "from the body" : "from the destructor"); }

    public static void main(String[] args) throws Throwable {
        if (args.length == 0) {
            String library = "-Dlibrary=" + library("keys", C);
            for (String role : List.of("the first upcall", "after another upcall")) {
                run(role, through(child(role, "-Xmx64m", "--enable-native-access=ALL-UNNAMED", library), "sh", "-c", "ulimit -c 0 && exec \"$@\"", "sh"));
            }
            return;
        }
        Linker linker = Linker.nativeLinker();
        MemorySegment start = SymbolLookup.libraryLookup(Path.of(System.getProperty("library")), Arena.global()).findOrThrow("start");
        MethodHandle called = MethodHandles.lookup().findStatic(foreign_thread_exit.class, "called", MethodType.methodType(void.class, int.class));
        MemorySegment upcall = linker.upcallStub(called, FunctionDescriptor.ofVoid(ValueLayout.JAVA_INT), Arena.global());
        linker.downcallHandle(start, FunctionDescriptor.ofVoid(ValueLayout.ADDRESS, ValueLayout.JAVA_LONG))
                .invokeExact(upcall, args[0].startsWith("after") ? 1L : 0L);
        say("joined");
    }
}
