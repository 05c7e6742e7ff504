import java.util.*;

/** Runs commands one after another, with a line of dashes after each. Its arguments are their words, with ";" between. */
public class Spawn {
    public static void main(String[] args) throws Exception {
        List<String> words = new ArrayList<>();
        for (String word : args) {
            if (word.equals(";")) run(words);
            else words.add(word);
        }
        run(words);
    }

    static void run(List<String> words) throws Exception {
        ProcessBuilder builder = new ProcessBuilder(words).inheritIO();
        if (System.getProperty("folder") != null) builder.directory(new java.io.File(System.getProperty("folder")));
        if (Boolean.getBoolean("bare")) builder.environment().clear();
        System.out.println("--- " + builder.start().waitFor());
        words.clear();
    }
}
