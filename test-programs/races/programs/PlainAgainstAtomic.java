// races: PlainAgainstAtomic.counted PlainAgainstAtomic.flag int[]
// prints: done
// An atomic access races with a plain one. Two atomic ones do not, nor does a failed compare-and-set with a read.
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

public class PlainAgainstAtomic {
    static final VarHandle ELEMENT = MethodHandles.arrayElementVarHandle(int[].class);
    static final VarHandle COUNTED = handle("counted"), FLAG = handle("flag"), ATOMIC = handle("atomic"), KEPT = handle("kept");
    final int[] values = new int[1];
    int counted, atomic, kept;
    volatile int flag;

    static VarHandle handle(String name) {
        try {
            return MethodHandles.lookup().findVarHandle(PlainAgainstAtomic.class, name, int.class);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    void first() {
        COUNTED.getAndAdd(this, 1); // racy
        FLAG.set(this, 1); // racy
        values[0] = 1; // racy
        ATOMIC.setOpaque(this, 1);
        KEPT.compareAndSet(this, 1, 2);
    }

    void second() {
        int sum = counted + flag + (int) ELEMENT.getVolatile(values, 0); // racy
        ATOMIC.setOpaque(this, sum + kept);
    }

    public static void main(String[] args) throws Exception {
        PlainAgainstAtomic shared = new PlainAgainstAtomic();
        InTurn.run(shared::first, shared::second);
        System.out.println("done");
    }
}
