/** Runs the programs whose classes are named, one after another. */
public class Runner {
    public static void main(String[] classes) throws Exception {
        for (String name : classes) {
            Class.forName(name).getMethod("main", String[].class).invoke(null, (Object) new String[0]);
        }
    }
}
