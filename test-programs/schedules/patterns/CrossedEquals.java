// finds: deadlock
import java.util.Hashtable;
import java.util.Map;

/** Locks: two of the library's tables are compared in both directions. */
public class CrossedEquals extends Pattern {
    public static void main(String[] args) throws Exception {
        Hashtable<Integer, Integer> one = new Hashtable<>(Map.of(1, 1)), other = new Hashtable<>(Map.of(1, 1));
        together(() -> check(one.equals(other)), () -> check(FIXED ? one.equals(other) : other.equals(one)));
    }
}
