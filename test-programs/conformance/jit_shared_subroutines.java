// jars: libasm-java
import static org.objectweb.asm.Opcodes.*;

import java.lang.reflect.*;
import org.objectweb.asm.*;

/** Subroutines that nest too deeply to be copied for each caller, while the callers keep values of different kinds in one local. */
public class jit_shared_subroutines {
    static final int DEPTH = 16, HELD = 2, SUM = 4, ADDRESSES = 6;
    static int calls;
    static Object sink;

    public static void work(int fault) {
        sink = new int[100];
        if (++calls % 50_000 == 0) System.gc();
        if (fault == calls) throw new IllegalStateException();
    }

    public static void main(String[] args) throws Exception {
        byte[] file = nested();
        Method run = new ClassLoader() {
            Class<?> nested = defineClass(null, file, 0, file.length);
        }.nested.getMethod("run", int.class, int.class);
        long sum = 0;
        for (int i = 0; i < 30_000; i++) sum += (long) run.invoke(null, i % 3, -1);
        System.out.println("shallow " + sum + ", " + calls);
        System.out.println("deep " + run.invoke(null, DEPTH, -1) + ", " + calls);
        System.out.println("caught " + run.invoke(null, 4, calls + 3) + ", " + calls);
        try {
            run.invoke(null, 1, calls + 3);
        } catch (InvocationTargetException e) {
            System.out.println("thrown at line " + e.getCause().getStackTrace()[1].getLineNumber());
        }
    }

    /** `run(levels, fault)` calls the first subroutine three times. Each calls the next twice, down to `levels`. */
    static byte[] nested() {
        ClassWriter w = new ClassWriter(0);
        w.visit(V1_4, ACC_PUBLIC, "Nested", null, "java/lang/Object", null);
        MethodVisitor m = w.visitMethod(ACC_PUBLIC | ACC_STATIC, "run", "(II)J", null, null);
        Label[] levels = new Label[DEPTH + 2];
        java.util.Arrays.setAll(levels, level -> new Label());
        m.visitInsn(LCONST_0);
        m.visitVarInsn(LSTORE, SUM);

        m.visitIntInsn(BIPUSH, 7);
        m.visitIntInsn(NEWARRAY, T_INT);
        m.visitVarInsn(ASTORE, HELD);
        m.visitJumpInsn(JSR, levels[0]);
        m.visitVarInsn(ALOAD, HELD);
        m.visitInsn(ARRAYLENGTH);
        m.visitInsn(I2L);
        addToSum(m);

        m.visitLdcInsn(0x7000_0001);
        m.visitVarInsn(ISTORE, HELD);
        m.visitJumpInsn(JSR, levels[0]);
        m.visitVarInsn(ILOAD, HELD);
        m.visitInsn(I2L);
        addToSum(m);

        m.visitLdcInsn(1e12);
        m.visitVarInsn(DSTORE, HELD);
        m.visitJumpInsn(JSR, levels[0]);
        m.visitVarInsn(DLOAD, HELD);
        m.visitInsn(D2L);
        addToSum(m);
        m.visitVarInsn(LLOAD, SUM);
        m.visitInsn(LRETURN);

        for (int level = 0; level <= DEPTH; level++) {
            Label work = new Label(), done = new Label(), handler = new Label();
            if (level == 4) m.visitTryCatchBlock(work, done, handler, null);
            m.visitLabel(levels[level]);
            m.visitVarInsn(ASTORE, ADDRESSES + level);
            if (level < DEPTH) {
                m.visitVarInsn(ILOAD, 0);
                m.visitIntInsn(BIPUSH, level);
                m.visitJumpInsn(IF_ICMPEQ, work);
                m.visitJumpInsn(JSR, levels[level + 1]);
                m.visitJumpInsn(JSR, levels[level + 1]);
                m.visitJumpInsn(GOTO, done);
            }
            m.visitLabel(work);
            m.visitLineNumber(100 + level, work);
            m.visitVarInsn(ILOAD, 1);
            m.visitMethodInsn(INVOKESTATIC, "jit_shared_subroutines", "work", "(I)V", false);
            m.visitLabel(done);
            m.visitLineNumber(200 + level, done);
            m.visitVarInsn(RET, ADDRESSES + level);
            if (level == 4) {
                m.visitLabel(handler);
                m.visitInsn(POP);
                m.visitLdcInsn(500L);
                addToSum(m);
                m.visitJumpInsn(GOTO, done);
            }
        }
        m.visitMaxs(4, ADDRESSES + DEPTH + 1);
        return w.toByteArray();
    }

    static void addToSum(MethodVisitor m) {
        m.visitVarInsn(LLOAD, SUM);
        m.visitInsn(LADD);
        m.visitVarInsn(LSTORE, SUM);
    }
}
