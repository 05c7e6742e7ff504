// jars: libasm-java
import static org.objectweb.asm.Opcodes.*;

import java.lang.reflect.InvocationTargetException;
import java.util.*;
import java.util.function.Consumer;
import org.objectweb.asm.*;

/** The full text of linkage errors, from which people work out which jar or loader is at fault. */
public class link_messages {
    static final String OBJECT = "java/lang/Object", TAKE = "(Lp/Shared;)V";
    static final int INTERFACE = ACC_PUBLIC | ACC_INTERFACE | ACC_ABSTRACT, ABSTRACT = ACC_PUBLIC | ACC_ABSTRACT;
    static Loader upper, lower;

    public static void main(String[] args) {
        constraints();
        supertypes();
        members();
        selection();
        handles();
        failures();
    }

    static void constraints() {
        for (int access : new int[] {ACC_PUBLIC, ABSTRACT, INTERFACE}) {
            disagree().add("p/Owner", access).method(ACC_PUBLIC | ACC_STATIC, "take", TAKE).field(ACC_PUBLIC | ACC_STATIC | ACC_FINAL, "all", "[Lp/Shared;");
            run("method", m -> call(m, INVOKESTATIC, "p/Owner", "take", TAKE, access == INTERFACE));
            run("field", m -> m.visitFieldInsn(GETSTATIC, "p/Owner", "all", "[Lp/Shared;"));
            fresh().add("p/Twice", access);
            observe("twice", () -> upper.define("p.Twice").getName() + upper.define("p.Twice"));
        }
        disagree().add("p/Base", ACC_PUBLIC).method(ACC_PUBLIC, "take", TAKE);
        lower.add("p/Heir", ACC_PUBLIC, "p/Base").method(ACC_PUBLIC, "take", TAKE);
        initialize("overriding", "p.Heir");
        upper.add("p/Middle", ACC_PUBLIC, "p/Base");
        run("inherited", m -> call(m, INVOKEVIRTUAL, "p/Middle", "take", TAKE, false));

        disagree().add("p/Service", INTERFACE).method(ABSTRACT, "take", TAKE);
        lower.add("p/Provider", ACC_PUBLIC, OBJECT, "p/Service").method(ACC_PUBLIC, "take", TAKE);
        lower.add("p/Able", ACC_PUBLIC).method(ACC_PUBLIC, "take", TAKE);
        lower.add("p/Late", ACC_PUBLIC, "p/Able", "p/Service");
        lower.add("p/Half", ABSTRACT, OBJECT, "p/Service").method(ABSTRACT, "take", TAKE);
        lower.add("p/Default", INTERFACE, OBJECT, "p/Service").method(ACC_PUBLIC, "take", TAKE);
        lower.add("p/Defaulting", ACC_PUBLIC, OBJECT, "p/Default");
        for (String name : List.of("Provider", "Late", "Half", "Default", "Defaulting")) initialize("implementing in " + name, "p." + name);
        run("interface method", m -> call(m, INVOKEINTERFACE, "p/Service", "take", TAKE, true));

        fresh().add("p/Shared", INTERFACE);
        lower.add("p/Shared", ACC_PUBLIC);
        upper.add("p/Owner", ACC_PUBLIC).method(ACC_PUBLIC | ACC_STATIC, "take", TAKE);
        run("agreed", m -> call(m, INVOKESTATIC, "p/Owner", "take", TAKE, false));
        observe("loading", () -> upper.loadClass("p.Shared").getName() + lower.loadClass("p.Shared"));
    }

    static void supertypes() {
        fresh().add("p/Shy", 0);
        upper.add("p/ShyAbstract", ACC_ABSTRACT);
        upper.add("p/ShyInterface", ACC_INTERFACE | ACC_ABSTRACT);
        upper.add("p/Final", ACC_PUBLIC | ACC_FINAL);
        upper.add("p/Fixed", ACC_PUBLIC).method(ACC_PUBLIC | ACC_FINAL, "m", "(I)V");
        for (String parent : List.of("p/Shy", "p/ShyAbstract", "p/Final", "java/lang/Runnable", "sun/security/x509/X500Name", "p/Absent", "q/Heir")) {
            lower = new Loader("lower", upper);
            lower.add("q/Heir", ACC_PUBLIC, parent);
            initialize("extends " + parent, "q.Heir");
        }
        for (String parent : List.of("p/ShyInterface", "p/Fixed", "sun/nio/ch/Interruptible")) {
            upper.add("q/Heir", ACC_PUBLIC, OBJECT, parent);
            initialize("implements " + parent, "q.Heir", upper);
        }
        lower.add("q/Heir", ACC_PUBLIC, "p/Fixed").method(ACC_PUBLIC, "m", "(I)V");
        initialize("overrides a final method", "q.Heir");

        fresh().add("p/Sealed", ACC_PUBLIC).file.visitPermittedSubclass("q/Listed");
        upper.add("p/SealedInterface", INTERFACE).file.visitPermittedSubclass("p/Other");
        upper.add("p/A", ACC_PUBLIC, "p/Sealed");
        upper.add("p/B", ACC_PUBLIC, OBJECT, "p/SealedInterface");
        upper.add("p/C", INTERFACE, OBJECT, "p/SealedInterface");
        upper.add("q/Listed", 0, "p/Sealed");
        lower.add("p/Other", ACC_PUBLIC, OBJECT, "p/SealedInterface");
        for (String name : List.of("p.A", "p.B", "p.C", "q.Listed", "p.Other")) initialize("sealed, " + name, name);

        fresh().drafts.put("p.Expected", upper.add("p/Actual", ACC_PUBLIC));
        initialize("wrong name", "p.Expected");
    }

    static void members() {
        fresh().add("p/Shy", 0);
        upper.add("p/Owner", ABSTRACT).method(ACC_PRIVATE, "secret", "()V").method(ACC_PROTECTED | ACC_ABSTRACT, "guarded", "()V").method(0, "local", "()V")
                .method(ACC_PUBLIC, "plain", "()V").method(ACC_PUBLIC | ACC_STATIC, "shared", "()V")
                .field(ACC_PRIVATE | ACC_STATIC, "secret", "I").field(ACC_PROTECTED | ACC_STATIC, "guarded", "I").field(ACC_PUBLIC, "plain", "I")
                .field(ACC_PUBLIC | ACC_STATIC | ACC_FINAL, "fixed", "I");
        upper.add("p/Heir", ABSTRACT, "p/Owner");
        upper.add("p/Face", INTERFACE).method(ABSTRACT, "plain", "()V").method(ACC_PUBLIC | ACC_STATIC, "shared", "()V").method(ACC_PRIVATE, "secret", "()V");
        for (String name : List.of("p/Shy", "[Lp/Shy;", "sun/security/x509/X500Name", "[[Lp/Absent;")) run("class " + name, m -> m.visitLdcInsn(Type.getObjectType(name)));
        for (String name : List.of("p/Owner", "p/Face")) run("new " + name, m -> m.visitTypeInsn(NEW, name));
        for (String name : List.of("secret", "guarded", "local", "shared", "absent")) run("virtual " + name, m -> call(m, INVOKEVIRTUAL, "p/Heir", name, "()V", false));
        for (String name : List.of("secret", "shared", "absent")) run("interface " + name, m -> call(m, INVOKEINTERFACE, "p/Face", name, "()V", true));
        for (String name : List.of("secret", "guarded", "plain", "absent")) run("field " + name, m -> m.visitFieldInsn(GETSTATIC, "p/Heir", name, "I"));
        run("absent array field", m -> m.visitFieldInsn(GETSTATIC, "p/Face", "absent", "[[Ljava/lang/String;"));
        run("static field", m -> {
            m.visitInsn(ACONST_NULL);
            m.visitFieldInsn(GETFIELD, "p/Heir", "fixed", "I");
        });
        run("final field", m -> {
            m.visitInsn(ICONST_0);
            m.visitFieldInsn(PUTSTATIC, "p/Heir", "fixed", "I");
        });
        run("static plain", m -> call(m, INVOKESTATIC, "p/Heir", "plain", "()V", false));
        run("static in an interface, named as a class's", m -> call(m, INVOKESTATIC, "p/Face", "shared", "()V", false));
        run("static in a class, named as an interface's", m -> call(m, INVOKESTATIC, "p/Owner", "shared", "()V", true));
        run("virtual in an interface", m -> call(m, INVOKEVIRTUAL, "p/Face", "plain", "()V", false));
        run("interface call in a class", m -> call(m, INVOKEINTERFACE, "p/Owner", "plain", "()V", true));
        run("absent constructor", m -> {
            m.visitTypeInsn(NEW, OBJECT);
            call(m, INVOKESPECIAL, OBJECT, "<init>", TAKE, false);
        });

        for (String host : List.of("q/Host", "p/Owner", "q/Absent")) {
            lower = new Loader("lower", upper);
            lower.add("q/Host", ACC_PUBLIC);
            Draft mate = lower.add("q/Mate", ACC_PUBLIC);
            mate.file.visitNestHost(host);
            mate.method(ACC_PRIVATE | ACC_STATIC, "secret", "()V").field(ACC_PRIVATE | ACC_STATIC, "secret", "I");
            run("method in the nest of " + host, m -> call(m, INVOKESTATIC, "q/Mate", "secret", "()V", false));
            run("field in the nest of " + host, m -> m.visitFieldInsn(GETSTATIC, "q/Mate", "secret", "I"));
        }
    }

    static void selection() {
        fresh().add("p/Face", INTERFACE).method(ABSTRACT, "m", "()V");
        upper.add("p/Base", ABSTRACT).method(ABSTRACT, "m", "()V");
        upper.add("p/Whole", ACC_PUBLIC).method(ACC_PUBLIC, "m", "()V");
        upper.add("p/Again", ABSTRACT, "p/Whole").method(ABSTRACT, "m", "()V");
        upper.add("p/Left", INTERFACE).method(ACC_PUBLIC, "m", "()V");
        upper.add("p/Right", INTERFACE).method(ACC_PUBLIC, "m", "()V");
        upper.add("p/Empty", ACC_PUBLIC, OBJECT, "p/Face");
        upper.add("p/Lazy", ACC_PUBLIC, "p/Base", "p/Face");
        upper.add("p/Lazier", ACC_PUBLIC, "p/Again");
        upper.add("p/Both", ACC_PUBLIC, OBJECT, "p/Left", "p/Right");
        upper.add("p/Quiet", ACC_PUBLIC, OBJECT, "p/Face").method(0, "m", "()V");
        for (String name : List.of("Empty", "Lazy", "Quiet", "Whole")) select(name, "Face");
        select("Lazy", "Base");
        select("Lazier", "Whole");
        select("Empty", "Empty");
        select("Both", "Both");

        for (String parent : List.of("p/Base", "p/Again", "p/Empty")) {
            lower = new Loader("lower", upper);
            lower.add("q/Heir", ACC_PUBLIC, parent).method(ACC_PUBLIC, "up", "()V", m -> {
                m.visitVarInsn(ALOAD, 0);
                m.visitMethodInsn(INVOKESPECIAL, parent, "m", "()V", false);
            });
            run("super call into " + parent, m -> make(m, "q/Heir").visitMethodInsn(INVOKEVIRTUAL, "q/Heir", "up", "()V", false));
        }
    }

    static void select(String receiver, String named) {
        boolean isInterface = named.equals("Face");
        run(named + ".m on " + receiver, m -> make(m, "p/" + receiver).visitMethodInsn(isInterface ? INVOKEINTERFACE : INVOKEVIRTUAL, "p/" + named, "m", "()V", isInterface));
    }

    static void handles() {
        fresh().add("p/Owner", ACC_PUBLIC).method(ACC_PRIVATE | ACC_STATIC, "secret", "()V").method(ACC_PUBLIC, "plain", "()V")
                .method(ACC_PUBLIC | ACC_STATIC, "shared", "()V");
        for (String name : List.of("secret", "plain", "absent")) run("static handle " + name, m -> m.visitLdcInsn(new Handle(H_INVOKESTATIC, "p/Owner", name, "()V", false)));
        run("virtual handle", m -> m.visitLdcInsn(new Handle(H_INVOKEVIRTUAL, "p/Owner", "shared", "()V", false)));
        run("interface handle", m -> m.visitLdcInsn(new Handle(H_INVOKESTATIC, "p/Owner", "shared", "()V", true)));
        run("field handle", m -> m.visitLdcInsn(new Handle(H_GETSTATIC, "p/Owner", "absent", "I", false)));
    }

    static class Broken {
        static int value = fail();
        static int fail() { throw new IllegalStateException("no value"); }
    }

    /** A later attempt tells where the first one failed. */
    static void failures() {
        observe("initializer", () -> Broken.value);
        observe("initializer again", () -> Broken.value);
        try {
            Broken.value++;
        } catch (NoClassDefFoundError e) {
            System.out.println("it failed in " + e.getCause().getStackTrace()[0].getMethodName());
        }
        fresh().add("q/User", ACC_PUBLIC).method(ACC_PUBLIC | ACC_STATIC, "run", "()V", m -> m.visitTypeInsn(NEW, "p/Absent"));
        for (String label : List.of("absent", "absent again")) observe(label, () -> upper.loadClass("q.User").getMethod("run").invoke(null));
    }

    static Loader fresh() {
        upper = new Loader("upper", null);
        lower = new Loader("lower", upper);
        return upper;
    }

    /** Two loaders that have each loaded a class `p.Shared` of their own. */
    static Loader disagree() {
        fresh();
        for (Loader loader : List.of(upper, lower)) {
            loader.add("p/Shared", ACC_PUBLIC);
            loader.define("p.Shared");
        }
        return upper;
    }

    static void initialize(String label, String name) { initialize(label, name, lower); }
    static void initialize(String label, String name, Loader loader) { observe(label, () -> Class.forName(name, true, loader)); }

    /** Runs `code` in a new class of the lower loader. */
    static void run(String label, Consumer<MethodVisitor> code) {
        String name = "q/User" + lower.drafts.size();
        lower.add(name, ACC_PUBLIC).method(ACC_PUBLIC | ACC_STATIC, "run", "()V", code);
        observe(label, () -> lower.loadClass(name.replace('/', '.')).getMethod("run").invoke(null));
    }

    /** A call whose operands are null. */
    static void call(MethodVisitor m, int opcode, String owner, String name, String descriptor, boolean isInterface) {
        if (opcode == INVOKEVIRTUAL || opcode == INVOKEINTERFACE) m.visitInsn(ACONST_NULL);
        if (descriptor.equals(TAKE)) m.visitInsn(ACONST_NULL);
        m.visitMethodInsn(opcode, owner, name, descriptor, isInterface);
    }

    static MethodVisitor make(MethodVisitor m, String name) {
        m.visitTypeInsn(NEW, name);
        m.visitInsn(DUP);
        m.visitMethodInsn(INVOKESPECIAL, name, "<init>", "()V", false);
        return m;
    }

    static class Draft {
        final ClassWriter file = new ClassWriter(ClassWriter.COMPUTE_MAXS);

        Draft method(int access, String name, String descriptor) { return method(access, name, descriptor, m -> {}); }

        Draft method(int access, String name, String descriptor, Consumer<MethodVisitor> code) {
            MethodVisitor m = file.visitMethod(access, name, descriptor, null, null);
            if ((access & ACC_ABSTRACT) != 0) return this;
            code.accept(m);
            m.visitInsn(RETURN);
            m.visitMaxs(0, 0);
            return this;
        }

        Draft field(int access, String name, String descriptor) {
            file.visitField(access, name, descriptor, null, null);
            return this;
        }
    }

    /** Prefers its own classes to its parent's. */
    static class Loader extends ClassLoader {
        final Map<String, Draft> drafts = new HashMap<>();

        Loader(String name, ClassLoader parent) { super(name, parent); }

        Draft add(String name, int access) { return add(name, access, OBJECT); }

        Draft add(String name, int access, String parent, String... interfaces) {
            Draft draft = new Draft();
            draft.file.visit(V17, access, name, null, parent, interfaces);
            drafts.put(name.replace('/', '.'), draft);
            return (access & ACC_INTERFACE) != 0 ? draft : draft.method(ACC_PUBLIC, "<init>", "()V", m -> {
                m.visitVarInsn(ALOAD, 0);
                m.visitMethodInsn(INVOKESPECIAL, parent, "<init>", "()V", false);
            });
        }

        Class<?> define(String name) {
            byte[] file = drafts.get(name).file.toByteArray();
            return defineClass(name, file, 0, file.length);
        }

        @Override protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!drafts.containsKey(name)) return super.loadClass(name, resolve);
            Class<?> known = findLoadedClass(name);
            return known != null ? known : define(name);
        }
    }

    /** Prints an error and its causes, without the identity hashes of loaders and modules. */
    static void observe(String label, java.util.concurrent.Callable<Object> action) {
        try {
            System.out.println(label + ": " + action.call());
        } catch (Throwable thrown) {
            for (Throwable e = thrown instanceof InvocationTargetException ? thrown.getCause() : thrown; e != null; e = e.getCause())
                System.out.println(label + ": " + e.toString().replaceAll("@(0x)?[0-9a-f]+", "@$1HASH"));
        }
    }
}
