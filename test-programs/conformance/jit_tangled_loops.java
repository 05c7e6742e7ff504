// jars: libasm-java
import java.util.Random;
import java.util.function.IntUnaryOperator;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Random control flow, whose loops have several entries, as those of coroutines do. */
public class jit_tangled_loops extends ClassLoader implements Opcodes {
    static final int FUEL = 1, STATE = 2, TOTAL = 3, ARRAY = 5;

    public static void main(String[] args) throws Exception {
        for (int seed = 0; seed < Integer.getInteger("programs", 24); seed++) {
            byte[] file = generate(new Random(seed));
            Class<?> tangle = new jit_tangled_loops().defineClass("Tangle", file, 0, file.length);
            IntUnaryOperator walk = (IntUnaryOperator) tangle.getConstructor().newInstance();
            // One long walk is compiled while it runs; the short ones are compiled from the top.
            int hash = walk.applyAsInt(150_000);
            for (int i = 0; i < 8000; i++) hash = hash * 31 + walk.applyAsInt(i % 41);
            System.out.println(seed + ": " + hash);
        }
    }

    static byte[] generate(Random random) {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_FRAMES);
        writer.visit(V1_8, ACC_PUBLIC, "Tangle", null, "java/lang/Object", new String[] {"java/util/function/IntUnaryOperator"});
        MethodVisitor code = writer.visitMethod(ACC_PUBLIC, "<init>", "()V", null, null);
        code.visitVarInsn(ALOAD, 0);
        code.visitMethodInsn(INVOKESPECIAL, "java/lang/Object", "<init>", "()V", false);
        code.visitInsn(RETURN);
        code.visitMaxs(0, 0);

        code = writer.visitMethod(ACC_PUBLIC, "applyAsInt", "(I)I", null, null);
        Label[] blocks = new Label[3 + random.nextInt(7)];
        for (int i = 0; i < blocks.length; i++) blocks[i] = new Label();
        Label end = new Label();
        code.visitVarInsn(ILOAD, FUEL);
        code.visitVarInsn(ISTORE, STATE);
        code.visitInsn(LCONST_1);
        code.visitVarInsn(LSTORE, TOTAL);
        code.visitIntInsn(BIPUSH, 63);
        code.visitIntInsn(NEWARRAY, T_INT);
        code.visitVarInsn(ASTORE, ARRAY);
        code.visitVarInsn(ILOAD, FUEL);
        code.visitInsn(ICONST_3);
        code.visitInsn(IAND);
        code.visitTableSwitchInsn(0, 1, blocks[0], blocks[1], blocks[2]);
        for (Label block : blocks) {
            code.visitLabel(block);
            code.visitIincInsn(FUEL, -1);
            code.visitVarInsn(ILOAD, FUEL);
            code.visitJumpInsn(IFLT, end);
            step(code, random, blocks);
        }
        code.visitLabel(end);
        code.visitVarInsn(LLOAD, TOTAL);
        code.visitInsn(L2I);
        code.visitInsn(IRETURN);
        code.visitMaxs(0, 0);
        return writer.toByteArray();
    }

    /** Stirs the state, perhaps touches the array, and goes to one of two blocks, or to a third if that throws. */
    static void step(MethodVisitor code, Random random, Label[] blocks) {
        code.visitVarInsn(ILOAD, STATE);
        code.visitLdcInsn(random.nextInt() << 2 | 1);
        code.visitInsn(IMUL);
        code.visitVarInsn(ILOAD, FUEL);
        code.visitInsn(IADD);
        code.visitVarInsn(ISTORE, STATE);
        Label start = new Label(), handler = new Label();
        boolean touchesArray = random.nextInt(3) == 0;
        if (touchesArray) code.visitTryCatchBlock(start, handler, handler, "java/lang/RuntimeException");
        code.visitLabel(start);
        code.visitVarInsn(LLOAD, TOTAL);
        code.visitLdcInsn(31L);
        code.visitInsn(LMUL);
        if (touchesArray) {
            code.visitVarInsn(ALOAD, ARRAY);
            code.visitVarInsn(ILOAD, STATE);
            code.visitIntInsn(BIPUSH, 26);
            code.visitInsn(IUSHR);
            code.visitInsn(DUP2);
            code.visitInsn(IALOAD);
            code.visitVarInsn(ILOAD, FUEL);
            code.visitInsn(IADD);
            code.visitInsn(DUP_X2);
            code.visitInsn(IASTORE);
        } else {
            code.visitVarInsn(ILOAD, STATE);
        }
        code.visitInsn(I2L);
        code.visitInsn(LADD);
        code.visitVarInsn(LSTORE, TOTAL);
        code.visitVarInsn(ILOAD, STATE);
        // Some ways are so rare that they are first taken in compiled code.
        code.visitIntInsn(BIPUSH, random.nextInt(4) == 0 ? 16 : 31);
        code.visitInsn(IUSHR);
        code.visitJumpInsn(IFEQ, blocks[random.nextInt(blocks.length)]);
        code.visitJumpInsn(GOTO, blocks[random.nextInt(blocks.length)]);
        if (touchesArray) {
            code.visitLabel(handler);
            code.visitInsn(POP);
            code.visitJumpInsn(GOTO, blocks[random.nextInt(blocks.length)]);
        }
    }
}
