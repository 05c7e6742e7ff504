/* The native methods of Jni.java. */
#include <jni.h>

#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_Jni_##name(JNIEnv *env, jobject self, ##__VA_ARGS__)
#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define SUM_OF_TIMES(...) jlong sum = 0; for (jint i = 0; i < times; i++) { __VA_ARGS__ } return sum

NATIVE(jint, plus, jint a, jint b) { return a + b; }

NATIVE(jdouble, mix, jobject a, jdouble b, jlong c, jobject d, jint e, jint f, jint g, jfloat h) {
    return (a != NULL) + b + c + (d != NULL) + e + f + g + h;
}

NATIVE(jlong, fields, jint times) {
    jclass class = JNI(GetObjectClass, self);
    jfieldID count = JNI(GetFieldID, class, "count", "I"), label = JNI(GetFieldID, class, "label", "Ljava/lang/Object;");
    SUM_OF_TIMES(
        JNI(SetIntField, self, count, 3);
        sum += JNI(GetIntField, self, count);
        jobject value = JNI(GetObjectField, self, label);
        JNI(SetObjectField, self, label, value);
        JNI(DeleteLocalRef, value);
    );
}

NATIVE(jlong, callBack, jint times) {
    jclass class = JNI(GetObjectClass, self);
    jmethodID next = JNI(GetMethodID, class, "next", "(I)I"), half = JNI(GetStaticMethodID, class, "half", "(D)D");
    SUM_OF_TIMES(sum += JNI(CallIntMethod, self, next, i) + JNI(CallStaticDoubleMethod, class, half, 8.0) + JNI(ExceptionCheck););
}

NATIVE(jlong, regions, jintArray array, jint times) {
    static jint copy[10000];
    SUM_OF_TIMES(
        jint length = JNI(GetArrayLength, array);
        JNI(GetIntArrayRegion, array, 0, length, copy);
        JNI(SetIntArrayRegion, array, 0, length, copy);
        sum += copy[3];
    );
}

NATIVE(jlong, elements, jintArray array, jint times) {
    SUM_OF_TIMES(
        jint *copy = JNI(GetIntArrayElements, array, NULL);
        sum += copy[3];
        JNI(ReleaseIntArrayElements, array, copy, 0);
    );
}

NATIVE(jlong, critical, jintArray array, jint times) {
    SUM_OF_TIMES(
        jint *elements = JNI(GetPrimitiveArrayCritical, array, NULL);
        sum += elements[3];
        JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
    );
}

NATIVE(jlong, objectElements, jobjectArray array, jint times) {
    SUM_OF_TIMES(
        jobject element = JNI(GetObjectArrayElement, array, i & 7);
        JNI(SetObjectArrayElement, array, i & 7, element);
        sum += JNI(GetStringLength, element);
        JNI(DeleteLocalRef, element);
    );
}

NATIVE(jlong, strings, jstring text, jint times) {
    SUM_OF_TIMES(
        const char *bytes = JNI(GetStringUTFChars, text, NULL);
        jstring again = JNI(NewStringUTF, bytes);
        JNI(ReleaseStringUTFChars, text, bytes);
        const jchar *chars = JNI(GetStringChars, again, NULL);
        jstring third = JNI(NewString, chars, JNI(GetStringLength, again));
        JNI(ReleaseStringChars, again, chars);
        sum += JNI(GetStringUTFLength, third);
        JNI(DeleteLocalRef, third);
        JNI(DeleteLocalRef, again);
    );
}

NATIVE(jlong, allocate, jint times) {
    jmethodID constructor = JNI(GetMethodID, self, "<init>", "()V");
    SUM_OF_TIMES(
        JNI(PushLocalFrame, 4);
        sum += JNI(IsInstanceOf, JNI(NewObject, self, constructor), self) + (JNI(NewByteArray, 16) != NULL);
        JNI(PopLocalFrame, NULL);
    );
}

NATIVE(jlong, references, jobject object, jint times) {
    SUM_OF_TIMES(
        jobject global = JNI(NewGlobalRef, object), weak = JNI(NewWeakGlobalRef, object);
        sum += JNI(IsSameObject, global, weak);
        JNI(DeleteWeakGlobalRef, weak);
        JNI(DeleteGlobalRef, global);
    );
}

NATIVE(jlong, lookUp, jint times) {
    SUM_OF_TIMES(
        jclass class = JNI(FindClass, "java/util/ArrayList");
        sum += (JNI(GetMethodID, class, "size", "()I") != NULL) + (JNI(GetFieldID, class, "size", "I") != NULL);
        JNI(DeleteLocalRef, class);
    );
}

NATIVE(jlong, buffers, jobject buffer, jint times) {
    SUM_OF_TIMES(sum += JNI(GetDirectBufferCapacity, buffer) + *(char *) JNI(GetDirectBufferAddress, buffer););
}

NATIVE(jlong, monitors, jobject object, jint times) {
    SUM_OF_TIMES(sum += JNI(MonitorEnter, object) + JNI(MonitorExit, object););
}

NATIVE(void, fail) { JNI(ThrowNew, JNI(FindClass, "java/lang/IllegalStateException"), "as asked"); }
