package derny.probe;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipInputStream;
import java.util.zip.ZipOutputStream;

/** The class loader of one tool. The VM calls it, and shows the message of an {@link IOException} to the user. */
final class ToolLoader extends URLClassLoader {
    private static final String SUFFIX = ".class";

    static {
        registerAsParallelCapable();
    }

    private final Map<String, byte[]> compiled;

    /** The program's classes are out of reach, so that a tool cannot load or initialize them ahead of time. */
    private ToolLoader(Map<String, byte[]> compiled, URL... jars) {
        super(jars, ClassLoader.getPlatformClassLoader());
        this.compiled = compiled;
    }

    @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
        byte[] bytes = compiled.get(name);
        return bytes == null ? super.findClass(name) : defineClass(name, bytes, 0, bytes.length);
    }

    private Class<?>[] loadAll(Iterable<String> names) throws ClassNotFoundException {
        List<Class<?>> classes = new ArrayList<>();
        for (String name : names) {
            classes.add(loadClass(name));
        }
        return classes.toArray(new Class<?>[0]);
    }

    /** Gives a jar of the classes. */
    private static byte[] compile(String path, byte[] apiJar) throws Throwable {
        if (ModuleLayer.boot().findModule("jdk.compiler").isEmpty()) {
            throw new IOException("the module jdk.compiler is missing; use a full JDK, or give the tool as a jar");
        }
        Map<String, byte[]> api = classesOf(apiJar);
        // The boot loader cannot see javax.tools.
        Class<?> compiler = new ToolLoader(api).loadClass("derny.internal.MemoryCompiler");
        Map<String, byte[]> classes = new TreeMap<>();
        try {
            compiler.getMethod("compile", String.class, byte[].class, Map.class, Map.class)
                    .invoke(null, path, Files.readAllBytes(Path.of(path)), api, classes);
        } catch (InvocationTargetException wrapper) {
            throw wrapper.getCause();
        }
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ZipOutputStream jar = new ZipOutputStream(bytes)) {
            for (Map.Entry<String, byte[]> entry : classes.entrySet()) {
                jar.putNextEntry(new ZipEntry(entry.getKey().replace('.', '/') + SUFFIX));
                jar.write(entry.getValue());
            }
        }
        return bytes.toByteArray();
    }

    private static Class<?>[] loadCompiled(byte[] jar) throws IOException, ClassNotFoundException {
        Map<String, byte[]> classes = classesOf(jar);
        return new ToolLoader(classes).loadAll(classes.keySet());
    }

    private static Map<String, byte[]> classesOf(byte[] bytes) throws IOException {
        Map<String, byte[]> classes = new TreeMap<>();
        try (ZipInputStream jar = new ZipInputStream(new ByteArrayInputStream(bytes))) {
            for (ZipEntry entry; (entry = jar.getNextEntry()) != null; ) {
                if (entry.getName().endsWith(SUFFIX)) {
                    classes.put(className(entry), jar.readAllBytes());
                }
            }
        }
        return classes;
    }

    /** Gives the classes that mention the API. The others may need libraries that are not there. */
    private static Class<?>[] loadJar(String path) throws IOException, ClassNotFoundException {
        List<String> names = new ArrayList<>();
        try (ZipFile jar = new ZipFile(path)) {
            for (var entries = jar.entries(); entries.hasMoreElements(); ) {
                ZipEntry entry = entries.nextElement();
                if (isToolClass(entry.getName())) {
                    try (InputStream bytes = jar.getInputStream(entry)) {
                        if (new String(bytes.readAllBytes(), StandardCharsets.ISO_8859_1).contains("derny/probe/")) {
                            names.add(className(entry));
                        }
                    }
                }
            }
        }
        names.sort(null);
        return new ToolLoader(Map.of(), Path.of(path).toUri().toURL()).loadAll(names);
    }

    /** A jar may hold a copy of the API. */
    private static boolean isToolClass(String file) {
        return file.endsWith(SUFFIX) && !file.startsWith("derny/probe/") && !file.startsWith("META-INF/");
    }

    private static String className(ZipEntry entry) {
        return entry.getName().substring(0, entry.getName().length() - SUFFIX.length()).replace('/', '.');
    }

    /** What the user is told of an exception. */
    private static String explain(Throwable problem, boolean withTrace) {
        if (!withTrace) {
            return problem instanceof IOException ? problem.getMessage() : problem.toString();
        }
        StringWriter text = new StringWriter();
        problem.printStackTrace(new PrintWriter(text));
        return text.toString().stripTrailing();
    }
}
