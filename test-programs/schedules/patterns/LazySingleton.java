// finds: exception
/** Atomicity: two threads both find the plain field empty. */
public class LazySingleton extends Pattern {
    static Object instance;

    public static void main(String[] args) throws Exception {
        Object[] seen = new Object[2];
        Action[] users = new Action[2];
        for (int i = 0; i < 2; i++) {
            int own = i;
            users[i] = () -> atomicIfFixed(() -> {
                if (instance == null) instance = new Object();
                seen[own] = instance;
            });
        }
        together(users);
        check(seen[0] == seen[1]);
    }
}
