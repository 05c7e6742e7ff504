// flags: -Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=exclude,java.lang.ref.Reference::reachabilityFence; since: 25
/** A binding ends with its run, even if the stack overflows in the library's finally block: the VM then forgets the thread's bindings. */
public class lib_scoped_overflow {
    static final ScopedValue<String> USER = ScopedValue.newInstance();
    static final ScopedValue.Carrier ADMIN = ScopedValue.where(USER, "admin");
    static int remaining, wrong;
    static final Runnable WORK = () -> work(remaining);

    static int work(int depth) { return depth == 0 ? 0 : work(depth - 1) + 1; }

    static void asAdmin() { ADMIN.run(WORK); }

    /** Goes down to the end of the stack, and on the way back binds the value once at each of the last depths. */
    static int descend() {
        int height = 0;
        try { height = descend() + 1; } catch (StackOverflowError deepest) { }
        if (height < 100) try { asAdmin(); } catch (StackOverflowError inside) { }
        return height;
    }

    public static void main(String[] args) throws Exception {
        remaining = 8;
        for (int round = 0; round < 10; round++) {
            for (int i = 0; i < 30_000; i++) asAdmin();
            Thread.sleep(100);
            Thread thread = new Thread(null, () -> {
                descend();
                if (USER.isBound()) wrong++;
            }, "deep", 256 << 10);
            thread.start();
            thread.join();
        }
        System.err.println(wrong);
        System.out.println("still bound after every run has ended: " + (wrong > 0));
    }
}
