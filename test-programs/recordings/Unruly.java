import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** Has a thread and a method whose names would act on a terminal or a spreadsheet. They race, and ask for a dump. */
public class Unruly extends ClassLoader {
    public static int shared;

    public static class Task implements Runnable {
        @Override public void run() { renamed(); }

        static void renamed() {
            shared++;
            try {
                new ProcessBuilder("sh", "-c", "kill -QUIT $PPID; sleep 0.5").start().waitFor();
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes;
        try (InputStream in = getSystemResourceAsStream("Unruly$Task.class")) {
            String text = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
            bytes = text.replace("renamed", "@\033c\007med").getBytes(StandardCharsets.ISO_8859_1);
        }
        Runnable task = (Runnable) new Unruly().defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        Thread thread = new Thread(task, "=1+1\033[2J\u009b\r");
        thread.start();
        shared++;
        thread.join();
    }
}
