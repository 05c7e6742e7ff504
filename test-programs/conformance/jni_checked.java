// flags: -Xmx64m
import static support.Processes.*;

import java.nio.file.*;
import java.util.*;

/** With -Xcheck:jni, a misuse of JNI ends the process or draws a warning, and correct code goes unremarked. */
public class jni_checked {
    static final String C = """
        #include <jni.h>
        #include <pthread.h>
        #include <string.h>
        #define J(f, ...) (*env)->f(env __VA_OPT__(,) __VA_ARGS__)
        #define CASE(name) if (!strcmp(role, name))

        static void *borrow(void *theirs) {
            JNIEnv *env = theirs;
            return J(FindClass, "java/lang/String");
        }

        JNIEXPORT void Java_jni_1checked_act(JNIEnv *env, jobject self, jstring text, jintArray ints) {
            const char *role = J(GetStringUTFChars, text, NULL);
            jclass c = J(GetObjectClass, self);
            jfieldID count = J(GetFieldID, c, "count", "I");
            jmethodID take = J(GetMethodID, c, "take", "(Ljava/lang/Object;)I");
            jobject gone = J(NewLocalRef, self);
            J(DeleteLocalRef, gone);
            CASE("correct") {
                J(SetIntField, self, count, J(GetIntField, self, count) + 1);
                J(CallIntMethod, self, take, ints);
                if (!J(ExceptionCheck)) J(ReleaseIntArrayElements, ints, J(GetIntArrayElements, ints, NULL), 0);
                J(DeleteGlobalRef, J(NewGlobalRef, self));
                J(CallIntMethod, self, take, NULL);
            }
            CASE("a deleted reference") J(GetObjectClass, gone);
            CASE("a local deleted as a global") J(DeleteGlobalRef, c);
            CASE("an object for a class") J(GetMethodID, self, "take", "()V");
            CASE("an object for a string") J(GetStringLength, self);
            CASE("another type of array") J(GetLongArrayElements, ints, NULL);
            CASE("another type of field") J(GetLongField, self, count);
            CASE("an instance field as a static") J(GetStaticIntField, c, count);
            CASE("another class's method") J(CallIntMethod, ints, take, NULL);
            CASE("a string thrown") J(Throw, text);
            CASE("past the end of the elements") {
                jint *elements = J(GetIntArrayElements, ints, NULL);
                elements[3] = 7;
                J(ReleaseIntArrayElements, ints, elements, 0);
            }
            CASE("another thread's environment") {
                pthread_t thread;
                pthread_create(&thread, NULL, borrow, env);
                pthread_join(thread, NULL);
            }
            CASE("an exception pending") J(FindClass, "no/Such"), J(GetObjectClass, self), J(ExceptionClear);
            CASE("an exception not looked for") J(CallIntMethod, self, take, NULL), J(GetObjectClass, self);
        }
        """;

    int count;

    int take(Object anything) { return count; }

    native void act(String role, int[] ints);

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            System.load(System.getProperty("library"));
            for (int i = 0; i < 2; i++) new jni_checked().act(args[0], new int[3]);
            // The library's own native code has to pass too.
            if (args[0].equals("correct")) new ProcessBuilder("true").start().waitFor();
            return;
        }
        String library = "-Dlibrary=" + library("checked", C);
        for (String role : C.lines().filter(line -> line.contains("CASE(\"")).map(line -> line.split("\"")[1]).toList()) {
            ProcessBuilder child = new ProcessBuilder("sh", "-c", "ulimit -c 0 && exec \"$@\"", "sh", self(), "-Xmx64m", "-Xcheck:jni", library,
                    "-cp", System.getProperty("java.class.path"), "jni_checked", role);
            Process process = child.redirectErrorStream(true).start();
            String output = new String(process.getInputStream().readAllBytes());
            System.err.print(output);
            System.out.println(role + ": status " + process.waitFor() + ", fatal " + output.contains("FATAL ERROR in native method")
                    + ", warned " + output.contains("WARNING in native method"));
        }
    }
}
