// finds: exception
import java.util.concurrent.ConcurrentHashMap;

/** Atomicity: get and put on a concurrent map lose a count. */
public class MapCounter extends Pattern {
    public static void main(String[] args) throws Exception {
        ConcurrentHashMap<String, Integer> counts = new ConcurrentHashMap<>();
        Action count = () -> {
            if (FIXED) counts.merge("key", 1, Integer::sum);
            else counts.put("key", counts.getOrDefault("key", 0) + 1);
        };
        together(count, count, count);
        check(counts.get("key") == 3);
    }
}
