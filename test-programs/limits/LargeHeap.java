import java.util.*;

/** Keeps objects of many sizes through both kinds of collection, in whatever heap it is given. */
public class LargeHeap {
    record Link(Link next, byte[] bytes, String name) {}

    public static void main(String[] args) {
        Link[] chains = new Link[5000];
        for (int i = 0; i < 3_000_000; i++) {
            int chain = i * 31 % chains.length;
            byte[] bytes = new byte[i % 70];
            Arrays.fill(bytes, (byte) i);
            chains[chain] = new Link(i % 9 == 0 ? null : chains[chain], bytes.clone(), Integer.toString(i));
            if (i % 1_000_000 == 500_000) System.gc();
        }
        long sum = 0;
        for (Link link : chains) {
            for (; link != null; link = link.next) sum = sum * 31 + Arrays.hashCode(link.bytes) + link.name.hashCode();
        }
        System.out.println(sum);
    }
}
