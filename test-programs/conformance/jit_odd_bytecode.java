// flags: -Xbatch; jars: libasm-java
import static org.objectweb.asm.Opcodes.*;

import java.lang.invoke.MethodHandles;
import java.util.function.IntUnaryOperator;
import java.util.function.ToIntBiFunction;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;

/** Hot code that is legal, but that javac never writes. */
public class jit_odd_bytecode {
    static ClassWriter start(int version, String name, String implemented) {
        ClassWriter file = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        file.visit(version, ACC_PUBLIC, name, null, "java/lang/Object", new String[] {implemented});
        MethodVisitor m = file.visitMethod(ACC_PUBLIC, "<init>", "()V", null, null);
        m.visitVarInsn(ALOAD, 0);
        m.visitMethodInsn(INVOKESPECIAL, "java/lang/Object", "<init>", "()V", false);
        m.visitInsn(RETURN);
        m.visitMaxs(0, 0);
        return file;
    }

    static Object instance(ClassWriter file, boolean isHidden) throws Exception {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        byte[] bytes = file.toByteArray();
        Class<?> defined = isHidden ? lookup.defineHiddenClass(bytes, true).lookupClass() : lookup.defineClass(bytes);
        return defined.getConstructor().newInstance();
    }

    /** Before version 53, any method of a class may write its finals. The instance field is a hidden class's. */
    static int reassignedFinal(boolean isStatic) throws Exception {
        String name = isStatic ? "StaticFinal" : "InstanceFinal";
        ClassWriter file = start(V1_8, name, "java/util/function/IntUnaryOperator");
        file.visitField(ACC_FINAL | (isStatic ? ACC_STATIC : 0), "value", "I", null, null);
        MethodVisitor m = file.visitMethod(ACC_PUBLIC, "set", "(I)V", null, null);
        for (int i = 0; i < 1000; i++) m.visitInsn(NOP); // Too large to be inlined.
        m.visitVarInsn(ALOAD, 0);
        m.visitVarInsn(ILOAD, 1);
        m.visitFieldInsn(isStatic ? PUTSTATIC : PUTFIELD, name, "value", "I");
        m.visitInsn(RETURN);
        m.visitMaxs(0, 0);
        m = file.visitMethod(ACC_PUBLIC, "applyAsInt", "(I)I", null, null);
        m.visitVarInsn(ALOAD, 0);
        m.visitFieldInsn(isStatic ? GETSTATIC : GETFIELD, name, "value", "I");
        m.visitVarInsn(ALOAD, 0);
        m.visitVarInsn(ILOAD, 1);
        m.visitMethodInsn(INVOKEVIRTUAL, name, "set", "(I)V", false);
        m.visitVarInsn(ALOAD, 0);
        m.visitFieldInsn(isStatic ? GETSTATIC : GETFIELD, name, "value", "I");
        m.visitInsn(IRETURN);
        m.visitMaxs(0, 0);
        IntUnaryOperator setThenGet = (IntUnaryOperator) instance(file, !isStatic);
        int stale = 0;
        for (int i = 0; i < 20_000; i++) stale += setThenGet.applyAsInt(i) == i ? 0 : 1;
        return stale;
    }

    /** A constructor may write a final any number of times. This one counts it up in a loop, and gives it. */
    static int finalCountedUp() throws Exception {
        ClassWriter file = start(V1_5, "Counting", "java/util/function/IntUnaryOperator");
        file.visitField(ACC_FINAL, "value", "I", null, null);
        MethodVisitor m = file.visitMethod(ACC_PUBLIC, "<init>", "(I)V", null, null);
        Label loop = new Label();
        m.visitVarInsn(ALOAD, 0);
        m.visitMethodInsn(INVOKESPECIAL, "java/lang/Object", "<init>", "()V", false);
        for (int copy = 0; copy < 2; copy++) {
            if (copy == 1) m.visitLabel(loop);
            m.visitVarInsn(ALOAD, 0);
            m.visitInsn(DUP);
            m.visitFieldInsn(GETFIELD, "Counting", "value", "I");
            m.visitInsn(ICONST_1);
            m.visitInsn(IADD);
            m.visitFieldInsn(PUTFIELD, "Counting", "value", "I");
        }
        m.visitIincInsn(1, -1);
        m.visitVarInsn(ILOAD, 1);
        m.visitJumpInsn(IFGT, loop);
        m.visitInsn(RETURN);
        m.visitMaxs(0, 0);
        m = file.visitMethod(ACC_PUBLIC, "applyAsInt", "(I)I", null, null);
        m.visitTypeInsn(NEW, "Counting");
        m.visitInsn(DUP);
        m.visitVarInsn(ILOAD, 1);
        m.visitMethodInsn(INVOKESPECIAL, "Counting", "<init>", "(I)V", false);
        m.visitFieldInsn(GETFIELD, "Counting", "value", "I");
        m.visitInsn(IRETURN);
        m.visitMaxs(0, 0);
        IntUnaryOperator countUp = (IntUnaryOperator) instance(file, true);
        int wrong = 0;
        for (int i = 0; i < 20_000; i++) wrong += countUp.applyAsInt(5) == 6 ? 0 : 1;
        return wrong;
    }

    public static int held(Object object) { return Thread.holdsLock(object) ? 1 : 0; }

    static void lockAsCurrent(MethodVisitor m, int local) {
        m.visitVarInsn(ALOAD, local);
        m.visitInsn(DUP);
        m.visitVarInsn(ASTORE, 3);
        m.visitInsn(MONITORENTER);
    }

    /** A loop is entered with the first object's monitor and repeats with the second's. Each trip locks the first. */
    @SuppressWarnings("unchecked")
    static int tradedMonitor() throws Exception {
        ClassWriter file = start(V1_5, "Trader", "java/util/function/ToIntBiFunction");
        String descriptor = "(Ljava/lang/Object;Ljava/lang/Object;)I";
        MethodVisitor m = file.visitMethod(ACC_PUBLIC, "applyAsInt", descriptor, null, null);
        Label loop = new Label();
        m.visitInsn(ICONST_3);
        m.visitVarInsn(ISTORE, 4);
        m.visitInsn(ICONST_0);
        lockAsCurrent(m, 1);
        m.visitLabel(loop);
        m.visitVarInsn(ALOAD, 1);
        m.visitInsn(MONITORENTER);
        m.visitVarInsn(ALOAD, 1);
        m.visitMethodInsn(INVOKESTATIC, "jit_odd_bytecode", "held", "(Ljava/lang/Object;)I", false);
        m.visitInsn(IADD);
        m.visitVarInsn(ALOAD, 1);
        m.visitInsn(MONITOREXIT);
        m.visitVarInsn(ALOAD, 3);
        m.visitInsn(MONITOREXIT);
        lockAsCurrent(m, 2);
        m.visitIincInsn(4, -1);
        m.visitVarInsn(ILOAD, 4);
        m.visitJumpInsn(IFNE, loop);
        m.visitVarInsn(ALOAD, 3);
        m.visitInsn(MONITOREXIT);
        m.visitInsn(IRETURN);
        m.visitMaxs(0, 0);
        ToIntBiFunction<Object, Object> trader = (ToIntBiFunction<Object, Object>) instance(file, false);
        Object first = new Object(), second = new Object();
        int unlocked = 0;
        for (int i = 0; i < 20_000; i++) unlocked += 3 - trader.applyAsInt(first, i < 15_000 ? first : second);
        return unlocked;
    }

    public static void main(String[] args) throws Exception {
        System.out.println("stale reads of a static final: " + reassignedFinal(true));
        System.out.println("stale reads of an instance final: " + reassignedFinal(false));
        System.out.println("wrong counts in a final: " + finalCountedUp());
        System.out.println("trips without the monitor: " + tradedMonitor());
    }
}
