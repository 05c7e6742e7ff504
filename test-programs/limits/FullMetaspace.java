import java.lang.invoke.MethodHandles;
import java.util.*;

/** Defines classes and keeps them until that fails, and goes on once it has let go of them. */
public class FullMetaspace {
    static class Filler {}

    public static void main(String[] args) throws Exception {
        byte[] bytes = FullMetaspace.class.getResourceAsStream("FullMetaspace$Filler.class").readAllBytes();
        List<Object> kept = new ArrayList<>();
        try {
            while (kept.size() < 200_000) kept.add(MethodHandles.lookup().defineHiddenClass(bytes, false));
        } catch (OutOfMemoryError full) {
            kept.clear();
            System.out.println(full.getMessage());
        }
        System.out.println(MethodHandles.lookup().defineHiddenClass(bytes, false).lookupClass().isHidden());
    }
}
