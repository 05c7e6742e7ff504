package derny.probe;

/**
 * What a tool may ask of the VM. A null object is a {@link NullPointerException}. A method that needs a tool, or a
 * sampled one, throws {@link IllegalStateException} to other callers.
 */
public final class Vm {
    private Vm() {}

    /** Where the object is now. Any allocation or collection may move it. */
    public static native long address(Object object);

    /** Where the word is that the site accesses in the object. The index counts only for an array. */
    public static native long address(Object object, int index, int site);

    /** The object's size in bytes, with its header, its padding and the words of tools. */
    public static native long size(Object object);

    /** Whether the object is of a value class. A value has no identity: its id is zero, and it takes no shadow. */
    public static native boolean isValue(Object object);

    /** As {@link Class#getTypeName} gives it for the object's class, and for a {@link Recorded} object too. */
    public static String typeName(Object object) {
        return object instanceof Recorded recorded ? recorded.typeName : object.getClass().getTypeName();
    }

    /** A number above zero that no other object has, and that stays the same as the object moves. */
    public static native long id(Object object);

    /** The calling tool's own reference on the object. It starts as null, in a clone too. */
    public static native Object shadow(Object object);

    /** The object keeps its shadow alive. */
    public static native void setShadow(Object object, Object shadow);

    /** The same, unless another thread has been quicker. Returns the shadow that the object has afterwards. */
    public static native Object setShadowIfNull(Object object, Object shadow);

    /** The calling tool's own reference on the current thread. It starts as null. */
    public static native Object threadState();

    public static native void setThreadState(Object state);

    /**
     * Makes {@link Sampled} snippets fire on the object outside sampling periods too, or no longer. It is sure to apply
     * after the next safepoint. Only the sampled tool may call it.
     */
    public static native void watch(Object object, boolean on);

    /** Whether this is a sampling period. Outside of one, a {@link Sampled} snippet runs only for watched objects. */
    public static native boolean isSampling();

    /** A number for the current thread's stack, in amortized constant time. One stack may have several numbers. */
    public static native int stack();

    /** The program's frames in a {@link #stack}, innermost first. */
    public static native StackTraceElement[] stackTrace(int stack);
}
