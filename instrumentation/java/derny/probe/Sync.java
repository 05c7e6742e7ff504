package derny.probe;

/** What an acquire or a release is made by, which says what its object and offset are. More kinds may be added. */
public enum Sync {
    /** The locked object. */
    MONITOR,
    /** The object whose monitor {@code wait} gives up and takes back. */
    WAIT,
    /** A volatile, acquiring or releasing access. Outside the heap the object is null and the offset an address. */
    VOLATILE,
    /** A read-modify-write, which has both a release and an acquire. Object and offset are as for a volatile. */
    ATOMIC,
    /** An opaque access or a plain compare-and-set, which orders nothing without a fence. */
    OPAQUE,
    /** No object. A full fence has both a release and an acquire. */
    FENCE,
    /** The new {@code Thread}: its starter releases, and it acquires. */
    THREAD_START,
    /** The {@code Thread} releases as its last act. Volatile releases, which {@code join} acquires, follow. */
    THREAD_END,
    /** No object: a native thread has been attached, and acquires. */
    THREAD_ATTACH,
    /** No object: the last non-daemon thread has ended, and the thread that starts the shutdown hooks acquires. */
    SHUTDOWN,
    /** The {@code Class}: the end of its initializer releases, and each other thread acquires at its first use. */
    CLASS_INITIALIZATION,
    /** No object: a thread has taken the references that the collector has cleared, and acquires. */
    REFERENCES,
    /**
     * A {@code ReentrantLock} or a write lock, at its outermost entry and exit and around a {@code Condition}'s wait.
     * The object is the one that keeps the lock's state, so the two views of a read-write lock share it.
     */
    LOCK,
    /** The read lock of a {@code ReentrantReadWriteLock}, at each entry and exit. The object is as for its write lock. */
    SHARED_LOCK
}
