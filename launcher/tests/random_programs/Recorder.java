import java.io.PrintStream;

/** Runs the main method of each class named, and saves what it prints in CLASS.out. */
public class Recorder {
    public static void main(String[] classes) throws Exception {
        for (String name : classes) {
            try (PrintStream out = new PrintStream(name + ".out")) {
                System.setOut(out);
                Class.forName(name).getMethod("main", String[].class).invoke(null, (Object) new String[0]);
            }
        }
    }
}
