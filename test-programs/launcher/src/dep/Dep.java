package dep;

public class Dep {
    public static String NAME = "base";
}
