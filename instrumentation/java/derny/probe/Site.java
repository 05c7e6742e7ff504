package derny.probe;

import java.util.Arrays;

/** What a site's number names. Sites are numbered from zero as the program reaches them, anew in each run. */
public final class Site {
    /** The number that comes with synchronization on a thread that has no Java frame. Its names are empty. */
    public static final int NONE = -1;

    /** What happens at a site. More events may be added. */
    public enum Event {
        FIELD_READ, FIELD_WRITE, ARRAY_READ, ARRAY_WRITE, ALLOCATION, ACQUIRE, RELEASE, ENTER, EXIT, BLOCK,
        /** {@link Site#NONE}, and the sites that only Derny's own tools use. */
        OTHER,
        THROW
    }

    /** The access modes of {@code VarHandle}. */
    public enum Mode { PLAIN, OPAQUE, ACQUIRE, RELEASE, VOLATILE }

    private static final Site NOWHERE = new Site(NONE, "OTHER", "PLAIN", "", "", "", null, 0, -1, null, null, false, 0);

    /** Threads race on it. All fields are final, so the worst that can happen is that a site is described twice. */
    private static Site[] known = new Site[256];

    private final int id;
    private final Event event;
    private final Mode mode;
    private final String className;
    private final String methodName;
    private final String descriptor;
    private final String fileName;
    private final int bci;
    private final int line;
    private final String fieldClassName;
    private final String fieldName;
    private final boolean isFinal;
    private final int size;

    private Site(int id, String event, String mode, String className, String methodName, String descriptor,
            String fileName, int bci, int line, String fieldClassName, String fieldName, boolean isFinal, int size) {
        this.id = id;
        this.event = Event.valueOf(event);
        this.mode = Mode.valueOf(mode);
        this.className = className;
        this.methodName = methodName;
        this.descriptor = descriptor;
        this.fileName = fileName;
        this.bci = bci;
        this.line = line;
        this.fieldClassName = fieldClassName;
        this.fieldName = fieldName;
        this.isFinal = isFinal;
        this.size = size;
    }

    /** Throws {@link IllegalArgumentException} if no site has the number. */
    public static Site of(int site) {
        Site[] sites = known;
        Site found = site >= 0 && site < sites.length ? sites[site] : null;
        return found != null ? found : site == NONE ? NOWHERE : remember(describe(site));
    }

    private static Site remember(Site site) {
        Site[] sites = known;
        if (site.id >= sites.length) {
            known = sites = Arrays.copyOf(sites, 2 * site.id);
        }
        return sites[site.id] = site;
    }

    private static native Site describe(int site);

    public int id() { return id; }

    public Event event() { return event; }

    public Mode mode() { return mode; }

    /** As {@link Class#getName} gives it. Where the VM does the work, as in {@code arraycopy}, this is the caller. */
    public String className() { return className; }

    public String methodName() { return methodName; }

    /** The method's descriptor, such as {@code (I)V}. */
    public String descriptor() { return descriptor; }

    /** Null if the class does not name its source file. */
    public String fileName() { return fileName; }

    /** The index of the instruction in the method's bytecode. */
    public int bci() { return bci; }

    /** -1 if it is not known. */
    public int line() { return line; }

    /** The class that declares the accessed field, or null. */
    public String fieldClassName() { return fieldClassName; }

    /** The accessed field, or null. */
    public String fieldName() { return fieldName; }

    /** Whether it accesses a final field. */
    public boolean isFinal() { return isFinal; }

    /** How many bytes are read or written, or 0. A reference takes 4. */
    public int size() { return size; }

    @Override public boolean equals(Object other) { return other instanceof Site site && site.id == id; }

    @Override public int hashCode() { return id; }

    /** As in a stack trace: {@code com.acme.Main.run(Main.java:12)}. */
    @Override public String toString() {
        return id == NONE ? "(no Java frame)" : new StackTraceElement(className, methodName, fileName, line).toString();
    }
}
