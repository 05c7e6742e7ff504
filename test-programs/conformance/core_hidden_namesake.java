// jars: libasm-java
import static org.objectweb.asm.Opcodes.*;

import java.lang.invoke.MethodHandles;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;

/** In a hidden class, its own name means itself as a class constant, but its loader's class in a descriptor. */
public class core_hidden_namesake {
    public static class Twin {}

    static final String NAME = "core_hidden_namesake$Twin", TYPE = "L" + NAME + ";";

    static void check(String label, Consumer<MethodVisitor> body) throws Exception {
        for (int version : new int[] {V1_5, V1_8}) {
            ClassWriter file = new ClassWriter(version == V1_5 ? ClassWriter.COMPUTE_MAXS : ClassWriter.COMPUTE_FRAMES);
            String[] interfaces = {"java/util/function/Supplier"};
            file.visit(version, ACC_PUBLIC, NAME, null, "java/lang/Object", interfaces);
            file.visitField(ACC_STATIC, "kept", TYPE, null, null);
            file.visitField(0, "own", "Ljava/lang/Object;", null, null);
            MethodVisitor m = file.visitMethod(ACC_PUBLIC, "<init>", "()V", null, null);
            m.visitVarInsn(ALOAD, 0);
            m.visitMethodInsn(INVOKESPECIAL, "java/lang/Object", "<init>", "()V", false);
            m.visitInsn(RETURN);
            m.visitMaxs(0, 0);
            m = file.visitMethod(ACC_PUBLIC, "get", "()Ljava/lang/Object;", null, null);
            body.accept(m);
            m.visitInsn(ARETURN);
            m.visitMaxs(0, 0);
            try {
                Class<?> hidden = MethodHandles.lookup().defineHiddenClass(file.toByteArray(), true).lookupClass();
                Object result = ((Supplier<?>) hidden.getConstructor().newInstance()).get();
                System.out.println(label + ": " + hidden.isInstance(result) + " " + (result instanceof Twin));
            } catch (LinkageError e) {
                System.out.println(label + ": " + e.getClass().getName());
            }
        }
    }

    public static Twin twin() { return new Twin(); }

    static void pushTwin(MethodVisitor m) {
        m.visitMethodInsn(INVOKESTATIC, "core_hidden_namesake", "twin", "()" + TYPE, false);
    }

    public static void main(String[] args) throws Exception {
        check("this as its namesake", m -> {
            m.visitVarInsn(ALOAD, 0);
            m.visitFieldInsn(PUTSTATIC, NAME, "kept", TYPE);
            m.visitFieldInsn(GETSTATIC, NAME, "kept", TYPE);
        });
        check("the namesake as this", m -> {
            pushTwin(m);
            m.visitFieldInsn(GETFIELD, NAME, "own", "Ljava/lang/Object;");
        });
        check("the namesake as itself", m -> {
            pushTwin(m);
            m.visitFieldInsn(PUTSTATIC, NAME, "kept", TYPE);
            m.visitFieldInsn(GETSTATIC, NAME, "kept", TYPE);
        });
        check("this merged with a new one", m -> {
            Label merged = new Label();
            m.visitVarInsn(ALOAD, 0);
            m.visitInsn(ICONST_0);
            m.visitJumpInsn(IFNE, merged);
            m.visitInsn(POP);
            m.visitTypeInsn(NEW, NAME);
            m.visitInsn(DUP);
            m.visitMethodInsn(INVOKESPECIAL, NAME, "<init>", "()V", false);
            m.visitLabel(merged);
            m.visitInsn(DUP);
            m.visitFieldInsn(GETFIELD, NAME, "own", "Ljava/lang/Object;");
            m.visitInsn(POP);
        });
    }
}
