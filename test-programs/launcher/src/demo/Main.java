package demo;
public class Main {
    public static void main(String[] args) {
        System.out.println(Main.class.getModule() + " " + args.length);
        System.out.println(ModuleLayer.boot().findModule("dep"));
        System.out.println(new Throwable().getStackTrace()[0]);
    }
}
