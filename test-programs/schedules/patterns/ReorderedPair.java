// finds: exception
/** Order: among eight setters, a reader sees one variable set and the other not. */
public class ReorderedPair extends Pattern {
    static volatile int first, second;

    public static void main(String[] args) throws Exception {
        Action[] actions = new Action[9];
        java.util.Arrays.fill(actions, (Action) () -> {
            first = 1;
            second = 1;
        });
        actions[8] = () -> {
            if (FIXED) check(second <= first);
            else check(first <= second);
        };
        together(actions);
    }
}
