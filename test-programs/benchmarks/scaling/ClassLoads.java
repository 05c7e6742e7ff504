import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Loads so many subclasses, each of which breaks what one optimized method has assumed, while all others stay. */
public class ClassLoads {
    public static class Base implements IntUnaryOperator {
        static Base instance = new Base();

        public int step() { return 1; }

        @Override
        public int applyAsInt(int times) {
            int sum = 0;
            for (int i = 0; i < times; i++) sum += instance.step();
            return sum;
        }
    }

    public static class Derived extends Base {
        @Override
        public int step() { return 2; }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] code) { return defineClass(null, code, 0, code.length); }
    }

    static byte[] code(String name) throws Exception {
        return ClassLoads.class.getResourceAsStream("ClassLoads$" + name + ".class").readAllBytes();
    }

    public static void main(String[] args) throws Exception {
        byte[] base = code("Base"), derived = code("Derived");
        List<IntUnaryOperator> all = new ArrayList<>();
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            IntUnaryOperator hot = (IntUnaryOperator) new Loader().define(base).getConstructor().newInstance();
            for (int call = 0; call < 6000; call++) hot.applyAsInt(3);
            all.add(hot);
        }
        for (IntUnaryOperator hot : all) ((Loader) hot.getClass().getClassLoader()).define(derived).getConstructor().newInstance();
    }
}
