import java.io.*;
import java.nio.file.*;

/** Prints this VM's verdict on each class file in the file named by the argument. None of their code is run. */
public class Oracle {
    /** Finds classes in a directory before it asks its parent. */
    static class Loader extends ClassLoader {
        final String root;

        Loader(String root) { this.root = root; }

        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            Class<?> loaded = findLoadedClass(name);
            if (loaded != null) return loaded;
            if (root.isEmpty() || name.startsWith("java.")) return super.loadClass(name, resolve);
            try {
                return define(Files.readAllBytes(Path.of(root, name.replace('.', '/') + ".class")));
            } catch (IOException | InvalidPathException absent) {
                return super.loadClass(name, resolve);
            }
        }
    }

    static String judge(String root, byte[] bytes) {
        boolean defined = false;
        try {
            Class<?> subject = new Loader(root).define(bytes);
            defined = true;
            // Reflection links a class without initializing it.
            if (subject.isInterface()) subject.getFields();
            else subject.getConstructors();
            return "Accepted";
        } catch (UnsupportedClassVersionError e) {
            return "UnsupportedVersion " + e;
        } catch (ClassFormatError e) {
            return "Malformed " + e;
        } catch (LinkageError | SecurityException e) {
            return (defined && e instanceof VerifyError ? "Rejected " : "Unresolved ") + e;
        }
    }

    public static void main(String[] arguments) throws IOException {
        try (var input = new DataInputStream(new BufferedInputStream(new FileInputStream(arguments[0])))) {
            while (input.available() > 0) {
                String verdict = judge(input.readUTF(), input.readNBytes(input.readInt()));
                System.out.println(verdict.substring(0, Math.min(verdict.length(), 400)).replaceAll("[^!-~]+", " "));
            }
        }
    }
}
