package app;

public class Show {
    public static class Heir extends Show {}

    public static void main(String[] args) throws Exception {
        for (String arg : args) System.out.println("arg " + arg.chars().boxed().toList());
        for (String key : new java.util.TreeSet<>(System.getProperties().stringPropertyNames()))
            if (key.startsWith("t.") || key.equals("java.class.path") || key.equals("file.encoding"))
                System.out.println(key + "=" + System.getProperty(key));
        System.out.println("locale " + java.util.Locale.getDefault());
        System.out.println("assert " + Show.class.desiredAssertionStatus());
        System.out.println("system assert " + String.class.desiredAssertionStatus());
        System.out.println("open " + Object.class.getModule().isOpen("java.lang", Show.class.getModule()));
        try {
            Class<?> dep = Class.forName("dep.Dep");
            System.out.println("dep " + dep.getField("NAME").get(null) + " " + (dep.getClassLoader() == null));
        } catch (ClassNotFoundException e) {
            System.out.println("no dep");
        }
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        switch (args.length == 0 ? "" : args[0]) {
            case "exit" -> System.exit(Integer.parseInt(args[1]));
            case "halt" -> Runtime.getRuntime().halt(Integer.parseInt(args[1]));
            case "throw" -> throw new IllegalStateException("boom");
            case "cat" -> System.out.println(java.util.Arrays.hashCode(System.in.readAllBytes()));
            case "term" -> {
                new ProcessBuilder("sh", "-c", "kill " + ProcessHandle.current().pid()).start();
                Thread.sleep(30_000);
            }
            default -> {}
        }
    }
}
