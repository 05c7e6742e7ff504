package support;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.*;
import java.util.function.Function;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** A class loader with a small assembler. A program that uses it starts with {@code // jars: libasm-java}. */
public class Asm extends ClassLoader {
    public final Map<String, byte[]> classes = new HashMap<>();

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        byte[] b = classes.get(name.replace('.', '/'));
        if (b == null) throw new ClassNotFoundException(name);
        return defineClass(name, b, 0, b.length);
    }

    public Object call(String owner, String name, Object... args) throws Throwable {
        for (Method method : Class.forName(owner, true, this).getMethods()) if (method.getName().equals(name)) try {
            return method.invoke(null, args);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
        throw new AssertionError(name);
    }

    static int constant(String name) {
        try {
            return Opcodes.class.getField(name.toUpperCase(Locale.ROOT)).getInt(null);
        } catch (ReflectiveOperationException e) {
            return -1;
        }
    }

    static int access(Deque<String> words) {
        int flags = 0;
        while (constant("acc_" + words.peek()) > 0) flags |= constant("acc_" + words.pop());
        return flags;
    }

    static Deque<String> words(String text) { return new ArrayDeque<>(List.of(text.trim().split(" +"))); }

    static Object[] types(String letters) {
        Object[] types = {"java/lang/Object", "java/lang/String", Opcodes.TOP, Opcodes.INTEGER, Opcodes.FLOAT,
                Opcodes.LONG, Opcodes.UNINITIALIZED_THIS};
        return letters.chars().filter(c -> c != '-').mapToObj(c -> types["OSTIFJU".indexOf(c)]).toArray();
    }

    /** Header: "flags Name [Super [Interfaces]]". Member: "flags name descriptor [= insn; insn]".
     * "itf" after a call flips its interface bit; "maxs", "frame" and "catch" set metadata. */
    public Asm add(int version, String header, String... members) {
        ClassWriter cw = new ClassWriter(String.join("", members).contains("maxs") ? 0 : ClassWriter.COMPUTE_MAXS);
        Deque<String> h = words(header);
        int flags = access(h);
        String name = h.pop(), parent = h.isEmpty() ? "java/lang/Object" : h.pop();
        cw.visit(version, flags, name, null, parent, h.toArray(new String[0]));
        for (String member : members) {
            if (member.equals("init"))
                member = "public <init> ()V = aload 0; invokespecial " + parent + " <init> ()V; return";
            String[] parts = member.split(" = ");
            Deque<String> w = words(parts[0]);
            int access = access(w);
            if (w.peek().equals("host")) cw.visitNestHost(w.getLast());
            else if (w.peek().equals("nested")) cw.visitNestMember(w.getLast());
            else if (w.peek().equals("permits")) cw.visitPermittedSubclass(w.getLast());
            else if (!w.getLast().startsWith("(")) cw.visitField(access, w.pop(), w.pop(), null, null);
            else {
                MethodVisitor mv = cw.visitMethod(access, w.pop(), w.pop(), null, null);
                if (parts.length > 1) code(mv, parts[1]);
            }
        }
        classes.put(name, cw.toByteArray());
        return this;
    }

    static void code(MethodVisitor mv, String text) {
        Map<String, Label> labels = new HashMap<>();
        Function<String, Label> at = n -> labels.computeIfAbsent(n, k -> new Label());
        int stack = 20, locals = 20;
        for (String insn : text.split("; (?!itf)")) {
            String[] w = insn.trim().split(" +");
            if (w[0].endsWith(":")) {
                mv.visitLabel(at.apply(w[0].replace(":", "")));
            } else if (w[0].equals("maxs")) {
                stack = Integer.parseInt(w[1]);
                locals = Integer.parseInt(w[2]);
            } else if (w[0].equals("frame")) {
                mv.visitFrame(Opcodes.F_FULL, types(w[1]).length, types(w[1]), types(w[2]).length, types(w[2]));
            } else if (w[0].equals("catch")) {
                mv.visitTryCatchBlock(at.apply(w[1]), at.apply(w[2]), at.apply(w[3]), w.length > 4 ? w[4] : null);
            } else {
                instruction(mv, w, at);
            }
        }
        mv.visitMaxs(stack, locals);
    }

    static void instruction(MethodVisitor mv, String[] w, Function<String, Label> at) {
        int op = constant(w[0]);
        if (op < 0) throw new AssertionError(String.join(" ", w));
        else if (w.length == 1) mv.visitInsn(op);
        else if (op == Opcodes.LDC) mv.visitLdcInsn(w[1].matches("-?\\d+") ? (Object) Integer.valueOf(w[1]) : w[1]);
        else if (op == Opcodes.IINC) mv.visitIincInsn(Integer.parseInt(w[1]), Integer.parseInt(w[2]));
        else if (op <= Opcodes.SIPUSH || op == Opcodes.NEWARRAY) mv.visitIntInsn(op, Integer.parseInt(w[1]));
        else if (op <= Opcodes.ASTORE || op == Opcodes.RET) mv.visitVarInsn(op, Integer.parseInt(w[1]));
        else if (op <= Opcodes.JSR || op >= Opcodes.IFNULL) mv.visitJumpInsn(op, at.apply(w[1]));
        else if (op <= Opcodes.PUTFIELD) mv.visitFieldInsn(op, w[1], w[2], w[3]);
        else if (op > Opcodes.INVOKEINTERFACE) mv.visitTypeInsn(op, w[1]);
        else mv.visitMethodInsn(op, w[1], w[2], w[3], op == Opcodes.INVOKEINTERFACE ^ w.length > 4);
    }
}
