/* The native half of Natives.java. */
#include <jni.h>
#include <pthread.h>
#include <stdio.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define NATIVE(result, name, ...) JNIEXPORT result Java_Natives_##name(JNIEnv *env, jobject self, ##__VA_ARGS__)
#define STATIC(name, descriptor) natives, JNI(GetStaticMethodID, natives, name, descriptor)

static JavaVM *vm;
static jclass natives;

static void note(JNIEnv *env, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    JNI(CallStaticVoidMethod, STATIC("note", "(Ljava/lang/String;)V"), JNI(NewStringUTF, text));
}

static void show(JNIEnv *env, jobject object) {
    jmethodID to_string = JNI(GetMethodID, JNI(FindClass, "java/lang/Object"), "toString", "()Ljava/lang/String;");
    jobject text = object ? JNI(CallObjectMethod, object, to_string) : NULL;
    JNI(CallStaticVoidMethod, STATIC("note", "(Ljava/lang/String;)V"), text);
}

static void show_exception(JNIEnv *env) {
    jthrowable thrown = JNI(ExceptionOccurred);
    JNI(ExceptionClear);
    show(env, thrown);
}

static jint twice(JNIEnv *env, jclass class, jint x) { return 2 * x; }

JNIEXPORT jint JNI_OnLoad(JavaVM *loading, void *reserved) {
    JNIEnv *env;
    (*loading)->GetEnv(loading, (void **) &env, JNI_VERSION_1_8);
    JNI(GetJavaVM, &vm);
    natives = JNI(NewGlobalRef, JNI(FindClass, "Natives"));
    JNINativeMethod good = {"registered", "(I)I", twice}, bad = {"si", "(I)I", twice};
    note(env, "version %x %d %d", JNI(GetVersion), vm == loading, JNI(RegisterNatives, natives, &good, 1));
    JNI(RegisterNatives, natives, &bad, 1);
    show_exception(env);
    return JNI_VERSION_1_8;
}

NATIVE(void, unregister) { JNI(UnregisterNatives, natives); }
NATIVE(jint, over_1loaded__I, jint x) { return x + 1; }
NATIVE(jint, over_1loaded___3Ljava_lang_String_2, jobjectArray x) { return JNI(GetArrayLength, x); }

/* Fields, calls and arrays of one primitive type. */
#define PRIMITIVE(Type, type, name, letter) { \
    jfieldID field = JNI(GetFieldID, natives, #name, letter); \
    jfieldID shared = JNI(GetStaticFieldID, natives, "s" #name, letter); \
    type mine = JNI(Get##Type##Field, self, field), ours = JNI(GetStatic##Type##Field, natives, shared); \
    JNI(Set##Type##Field, self, field, ours); \
    JNI(SetStatic##Type##Field, natives, shared, mine); \
    jmethodID method = JNI(GetMethodID, natives, #name, "(" letter ")" letter); \
    jvalue value = {.j = -1}; \
    value.name = mine; \
    note(env, #Type " calls %g %g %g %g %g %g", (double) JNI(Call##Type##Method, self, method, mine), \
        (double) JNI(Call##Type##MethodA, self, method, &value), \
        (double) JNI(CallNonvirtual##Type##Method, self, natives, method, mine), \
        (double) JNI(CallNonvirtual##Type##MethodA, self, natives, method, &value), \
        (double) JNI(CallStatic##Type##Method, STATIC("s" #name, "(" letter ")" letter), mine), \
        (double) JNI(CallStatic##Type##MethodA, STATIC("s" #name, "(" letter ")" letter), &value)); \
    type##Array array = JNI(New##Type##Array, 3); \
    JNI(Set##Type##ArrayRegion, array, 1, 1, &mine); \
    type *elements = JNI(Get##Type##ArrayElements, array, NULL), region[3]; \
    elements[2] = ours; \
    JNI(Release##Type##ArrayElements, array, elements, JNI_COMMIT); \
    elements[0] = mine; \
    JNI(Release##Type##ArrayElements, array, elements, JNI_ABORT); \
    JNI(Get##Type##ArrayRegion, array, 0, 3, region); \
    note(env, #Type " array %g %g %g", (double) region[0], (double) region[1], (double) region[2]); \
}

NATIVE(void, primitives) {
    PRIMITIVE(Boolean, jboolean, z, "Z") PRIMITIVE(Byte, jbyte, b, "B") PRIMITIVE(Char, jchar, c, "C")
    PRIMITIVE(Short, jshort, s, "S") PRIMITIVE(Int, jint, i, "I") PRIMITIVE(Long, jlong, j, "J")
    PRIMITIVE(Float, jfloat, f, "F") PRIMITIVE(Double, jdouble, d, "D")
    jfieldID field = JNI(GetFieldID, natives, "l", "Ljava/lang/Object;");
    jfieldID shared = JNI(GetStaticFieldID, natives, "sl", "Ljava/lang/Object;");
    jobject mine = JNI(GetObjectField, self, field);
    JNI(SetObjectField, self, field, JNI(GetStaticObjectField, natives, shared));
    JNI(SetStaticObjectField, natives, shared, mine);
}

static jobject call_with_list(JNIEnv *env, jclass class, jmethodID method, ...) {
    va_list arguments;
    va_start(arguments, method);
    jobject result = JNI(CallStaticObjectMethodV, class, method, arguments);
    va_end(arguments);
    return result;
}

/* More arguments of both sorts than there are registers, in both directions. */
NATIVE(jstring, spread, jint a, jdouble b, jlong c, jfloat d, jobject e, jbyte f, jdouble g, jshort h, jdouble i,
        jchar j, jdouble k, jboolean l, jdouble m, jdouble n, jfloat o, jdouble p, jint q) {
    jmethodID many = JNI(GetStaticMethodID, self, "many", "(IDJFLjava/lang/Object;BDSDCDZDDFDI)Ljava/lang/String;");
    show(env, call_with_list(env, self, many, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q));
    return JNI(CallStaticObjectMethod, self, many, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q);
}

NATIVE(void, objects, jobject method, jobject field, jbyteArray class_file) {
    jclass sub = JNI(FindClass, "Natives$Sub"), runnable = JNI(FindClass, "java/lang/Runnable");
    jobject made = JNI(NewObject, natives, JNI(GetMethodID, natives, "<init>", "(ID)V"), 3, 4.5);
    jobject blank = JNI(AllocObject, sub);
    jmethodID method_id = JNI(FromReflectedMethod, method);
    jfieldID field_id = JNI(FromReflectedField, field);
    note(env, "made %g %g %d", JNI(GetDoubleField, made, field_id), JNI(GetDoubleField, blank, field_id),
        JNI(CallStaticIntMethod, natives, method_id, 9));
    note(env, "types %d %d %d %d %d", JNI(IsInstanceOf, made, sub), JNI(IsInstanceOf, blank, natives),
        JNI(IsInstanceOf, NULL, sub), JNI(IsAssignableFrom, sub, natives), JNI(IsAssignableFrom, natives, sub));
    show(env, JNI(ToReflectedMethod, natives, method_id, JNI_TRUE));
    show(env, JNI(ToReflectedField, natives, field_id, JNI_FALSE));
    show(env, JNI(GetSuperclass, JNI(GetObjectClass, blank)));
    show(env, JNI(GetSuperclass, runnable));
    show(env, JNI(GetModule, runnable));
    show(env, JNI(FindClass, "[[Ljava/lang/String;"));
    jbyte *bytes = JNI(GetByteArrayElements, class_file, NULL);
    show(env, JNI(DefineClass, "Natives$Defined", NULL, bytes, JNI(GetArrayLength, class_file)));
    JNI(ReleaseByteArrayElements, class_file, bytes, 0);
    JNI(AllocObject, runnable); show_exception(env);
    JNI(FindClass, "no/Such"); show_exception(env);
    JNI(GetMethodID, natives, "si", "(I)I"); show_exception(env);
    JNI(GetStaticMethodID, natives, "none", "()V"); show_exception(env);
    JNI(GetFieldID, natives, "none", "I"); show_exception(env);
    JNI(GetStaticFieldID, natives, "i", "I"); show_exception(env);
}

NATIVE(jstring, strings, jstring text) {
    jsize length = JNI(GetStringLength, text);
    const jchar *units = JNI(GetStringChars, text, NULL);
    jstring copy = JNI(NewString, units, length);
    JNI(ReleaseStringChars, text, units);
    units = JNI(GetStringCritical, copy, NULL);
    jchar last = units[length - 1], second;
    JNI(ReleaseStringCritical, copy, units);
    char part[16] = "...............";
    JNI(GetStringRegion, copy, 1, 1, &second);
    JNI(GetStringUTFRegion, copy, length - 1, 1, part);
    note(env, "string %d %d %x %x %02x %02x", length, JNI(GetStringUTFLength, text), last, second,
        part[0] & 255, part[1] & 255);
    JNI(GetStringRegion, copy, length, 1, &second); show_exception(env);
    const char *bytes = JNI(GetStringUTFChars, copy, NULL);
    jstring result = JNI(NewStringUTF, bytes);
    JNI(ReleaseStringUTFChars, copy, bytes);
    return result;
}

NATIVE(void, arrays, jintArray numbers, jobjectArray texts) {
    jint *in_place = JNI(GetPrimitiveArrayCritical, numbers, NULL), room[4];
    in_place[0] += in_place[2];
    JNI(ReleasePrimitiveArrayCritical, numbers, in_place, 0);
    jobject first = JNI(GetObjectArrayElement, texts, 0);
    jobjectArray filled = JNI(NewObjectArray, 2, JNI(GetObjectClass, first), first);
    JNI(SetObjectArrayElement, texts, 1, JNI(GetObjectArrayElement, filled, 1));
    JNI(SetObjectArrayElement, texts, 1, numbers); show_exception(env);
    JNI(GetObjectArrayElement, texts, 2); show_exception(env);
    JNI(GetIntArrayRegion, numbers, 1, 3, room); show_exception(env);
    JNI(SetIntArrayRegion, numbers, 1, -1, room); show_exception(env);
    JNI(NewIntArray, -1); show_exception(env);
}

NATIVE(void, exceptions) {
    JNI(CallStaticVoidMethod, STATIC("fail", "()V"));
    jboolean was_pending = JNI(ExceptionCheck);
    jthrowable thrown = JNI(ExceptionOccurred);
    JNI(ExceptionDescribe);
    note(env, "pending %d %d", was_pending, JNI(ExceptionCheck));
    JNI(ThrowNew, JNI(FindClass, "java/io/IOException"), "from C"); show_exception(env);
    JNI(ThrowNew, JNI(FindClass, "java/io/IOException"), NULL); show_exception(env);
    JNI(Throw, thrown);
}

/* Only the objects 2 and 3 get as far as Object's constructor. */
NATIVE(void, finalizables) {
    jclass class = JNI(FindClass, "Natives$Finalizable");
    jmethodID constructor = JNI(GetMethodID, class, "<init>", "(Z)V");
    jfieldID id = JNI(GetFieldID, class, "id", "I");
    JNI(NewObject, class, constructor, JNI_TRUE); show_exception(env);
    JNI(SetIntField, JNI(AllocObject, class), id, 1);
    JNI(SetIntField, JNI(NewObject, class, constructor, JNI_FALSE), id, 2);
    jobject late = JNI(AllocObject, class);
    JNI(CallNonvirtualVoidMethod, late, class, constructor, JNI_FALSE);
    JNI(SetIntField, late, id, 3);
}

NATIVE(void, references) {
    jobject local = JNI(NewStringUTF, "kept"), lost = JNI(NewStringUTF, "lost");
    jobject global = JNI(NewGlobalRef, local), weak = JNI(NewWeakGlobalRef, local), gone = JNI(NewWeakGlobalRef, lost);
    note(env, "sorts %d %d %d", JNI(GetObjectRefType, local), JNI(GetObjectRefType, global),
        JNI(GetObjectRefType, weak));
    JNI(DeleteLocalRef, local);
    JNI(DeleteLocalRef, lost);
    JNI(CallStaticVoidMethod, STATIC("collect", "()V"));
    note(env, "weak %d %d %d", JNI(IsSameObject, weak, global), JNI(IsSameObject, gone, NULL), !JNI(NewLocalRef, gone));
    /* Either loop would fill a thread's room for local references if it leaked. */
    for (int round = 0; round < 5000000; round++) JNI(DeleteLocalRef, JNI(NewLocalRef, global));
    for (int round = 0; round < 2500000; round++) {
        JNI(PushLocalFrame, 2);
        JNI(NewLocalRef, global);
        JNI(DeleteLocalRef, JNI(PopLocalFrame, JNI(NewLocalRef, weak)));
    }
    JNI(PushLocalFrame, 1);
    show(env, JNI(PopLocalFrame, JNI(NewStringUTF, "from a frame")));
    note(env, "capacity %d", JNI(EnsureLocalCapacity, 100));
    JNI(DeleteGlobalRef, global);
    JNI(DeleteWeakGlobalRef, weak);
    JNI(DeleteWeakGlobalRef, gone);
}

NATIVE(jobject, buffers, jobject direct, jobject in_heap) {
    static char memory[3] = {7, 8, 9};
    ((char *) JNI(GetDirectBufferAddress, direct))[1] = 42;
    note(env, "buffers %ld %ld %d", (long) JNI(GetDirectBufferCapacity, direct),
        (long) JNI(GetDirectBufferCapacity, in_heap), !JNI(GetDirectBufferAddress, in_heap));
    return JNI(NewDirectByteBuffer, memory, sizeof memory);
}

NATIVE(void, monitors, jobject lock) {
    JNI(MonitorEnter, lock);
    JNI(MonitorEnter, lock);
    for (int round = 0; round < 2; round++) {
        JNI(MonitorExit, lock);
        JNI(CallStaticVoidMethod, STATIC("visit", "(Ljava/lang/Object;)V"), lock);
    }
    jint status = JNI(MonitorExit, lock), threw = JNI(ExceptionCheck);
    JNI(ExceptionClear);
    note(env, "not the owner %d %d", status < 0, threw);
}

/* Attaches twice, and each time leaves the monitor for the detaching to release. */
static void *visit(void *lock) {
    JNIEnv *env;
    JavaVMAttachArgs arguments = {JNI_VERSION_1_8, "visitor", NULL};
    for (int as_daemon = 0; as_daemon < 2; as_daemon++) {
        jint before = (*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_1_8);
        (as_daemon ? (*vm)->AttachCurrentThreadAsDaemon : (*vm)->AttachCurrentThread)(vm, (void **) &env, &arguments);
        note(env, "attached %d %d", before, JNI(IsSameObject, JNI(FindClass, "Natives"), natives));
        JNI(MonitorEnter, lock);
        JNI(CallStaticVoidMethod, STATIC("visit", "(Ljava/lang/Object;)V"), lock);
        JNI(CallStaticVoidMethod, STATIC("collect", "()V"));
        (*vm)->DetachCurrentThread(vm);
    }
    return NULL;
}

NATIVE(void, threads, jobject lock) {
    pthread_t thread;
    pthread_create(&thread, NULL, visit, JNI(NewGlobalRef, lock));
    pthread_join(thread, NULL);
    note(env, "released %d, cannot detach %d", JNI(MonitorEnter, lock), (*vm)->DetachCurrentThread(vm));
    JNI(MonitorExit, lock);
}
