import java.lang.management.ManagementFactory;
import java.lang.ref.*;
import java.net.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import javax.management.*;
import javax.management.remote.*;

/** Does what its argument names, for the flags by which an operator watches or steers a VM. */
public class Operated {
    static final Lock lock = new ReentrantLock();

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "collect" -> {
                for (int i = 0; i < Integer.parseInt(args[1]); i++) System.gc();
            }
            case "exhaust" -> System.out.println(new long[Integer.parseInt(args[1])].length);
            case "recurse" -> System.out.println(depth(2000));
            case "soften" -> {
                SoftReference<Object> soft = new SoftReference<>(new Object());
                for (int i = 0; i < 3; i++) {
                    Thread.sleep(5);
                    System.gc();
                }
                System.out.println(soft.refersTo(null) ? "cleared" : "kept");
            }
            case "unload" -> {
                Reference<Class<?>> loaded = loadAgain();
                System.gc();
                System.out.println(loaded.refersTo(null) ? "unloaded" : "kept");
            }
            case "compute" -> {
                for (int i = 0; i < 100_000; i++) consume(twice(i) + twice((long) i));
            }
            case "hold" -> {
                lock.lock();
                System.out.println("holding");
                // It ends with its input, or by itself if the test is stuck.
                CompletableFuture.delayedExecutor(60, TimeUnit.SECONDS).execute(() -> System.exit(1));
                System.in.read();
            }
            case "connect" -> {
                var address = new JMXServiceURL("service:jmx:rmi:///jndi/rmi://127.0.0.1:" + args[1] + "/jmxrmi");
                try (JMXConnector connector = JMXConnectorFactory.connect(address)) {
                    ObjectName runtime = new ObjectName(ManagementFactory.RUNTIME_MXBEAN_NAME);
                    System.out.println(connector.getMBeanServerConnection().getAttribute(runtime, "VmName"));
                }
            }
            case "splash" -> {
                java.awt.SplashScreen splash = java.awt.SplashScreen.getSplashScreen();
                System.out.println(splash == null ? "none" : splash.getSize().width + " " + splash.getImageURL().getProtocol());
            }
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    static int depth(int calls) { return calls == 0 ? new Throwable().getStackTrace().length : depth(calls - 1); }
    static int twice(int number) { return 2 * number; }
    static long twice(long number) { return 2 * number; }
    static void consume(long number) {}

    static Reference<Class<?>> loadAgain() throws Exception {
        URL[] path = {Operated.class.getProtectionDomain().getCodeSource().getLocation()};
        return new WeakReference<>(new URLClassLoader(path, null).loadClass("Operated"));
    }
}
