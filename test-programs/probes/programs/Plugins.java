import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;

/** Runs 300 copies of a class 200 times each, and drops them. With an argument, it then races with a further one. */
public class Plugins extends ClassLoader {
    public static int shared;

    public static class Plugin implements Runnable {
        int runs;

        @Override public synchronized void run() {
            shared = ++runs;
        }
    }

    static final List<WeakReference<Class<?>>> LOADED = new ArrayList<>();

    static Runnable load(byte[] bytes) throws Exception {
        Class<?> copy = new Plugins().defineClass(null, bytes, 0, bytes.length);
        LOADED.add(new WeakReference<>(copy));
        return (Runnable) copy.getConstructor().newInstance();
    }

    static void use(Runnable plugin) {
        for (int run = 0; run < 200; run++) plugin.run();
    }

    /** A running compilation may hold a class for a moment. */
    static boolean unloadAll() throws InterruptedException {
        for (int attempt = 0; attempt < 500 && !LOADED.isEmpty(); attempt++) {
            Thread.sleep(attempt == 0 ? 0 : 10);
            System.gc();
            LOADED.removeIf(reference -> reference.refersTo(null));
        }
        return LOADED.isEmpty();
    }

    static void startUnordered(byte[] bytes) throws Exception {
        AtomicReference<Runnable> plugin = new AtomicReference<>(load(bytes));
        // Linking takes locks, which would order the threads.
        plugin.get().run();
        AtomicBoolean isDone = new AtomicBoolean();
        Thread other = new Thread(() -> {
            plugin.getAndSet(null).run();
            isDone.setOpaque(true);
            while (true) LockSupport.park();
        });
        other.setDaemon(true);
        other.start();
        while (!isDone.getOpaque()) Thread.yield();
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes;
        try (InputStream in = getSystemResourceAsStream("Plugins$Plugin.class")) {
            bytes = in.readAllBytes();
        }
        for (int copy = 0; copy < 300; copy++) {
            use(load(bytes));
            // Later copies take the place of earlier ones.
            if (copy % 50 == 49) System.gc();
        }
        boolean areGone = unloadAll();
        if (args.length > 0) {
            startUnordered(bytes);
            areGone &= unloadAll();
        }
        shared = 0;
        System.out.println("unloaded " + areGone);
    }
}
