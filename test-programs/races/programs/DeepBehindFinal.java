// races: DeepBehindFinal.published
// prints: true
// Data far behind a final field is safe, also where a period ends or a collection comes while it is built or read.
import java.util.ArrayList;
import java.util.List;

public class DeepBehindFinal {
    static DeepBehindFinal published;
    static boolean isWhole = true;
    final Link chain;

    static class Link {
        Link next;
        List<int[]> values = new ArrayList<>();
    }

    DeepBehindFinal(Link chain) {
        this.chain = chain;
    }

    static void publish() {
        Link chain = null;
        for (int i = 0; i < 100; i++) {
            Link link = new Link();
            link.values.add(new int[] {1});
            link.next = chain;
            chain = link;
        }
        published = new DeepBehindFinal(chain); // racy
    }

    static void check() {
        DeepBehindFinal seen = published; // racy
        int sum = 0;
        for (Link link = seen == null ? null : seen.chain; link != null; link = link.next) sum += link.values.get(0)[0];
        isWhole &= sum % 100 == 0;
    }

    public static void main(String[] args) throws Exception {
        Thread other = new Thread(() -> {
            for (int i = 0; i < 3000; i++) publish();
        }, "other");
        other.start();
        for (int i = 0; i < 3000; i++) check();
        other.join();
        System.out.println(isWhole);
    }
}
