// races: ChangedAfterFreeze.published int[]
// prints: done
// A final field covers only what was written before the constructor ended.
public class ChangedAfterFreeze {
    static ChangedAfterFreeze published;
    final int[] values = new int[1];

    ChangedAfterFreeze() {
        set(1);
    }

    void set(int value) {
        values[0] = value; // racy
    }

    public static void main(String[] args) throws Exception {
        Thread other = new Thread(() -> {
            ChangedAfterFreeze made = new ChangedAfterFreeze();
            published = made; // racy
            made.set(2);
        }, "other");
        other.start();
        ChangedAfterFreeze seen;
        do Thread.sleep(100);
        while ((seen = published) == null); // racy
        int value = seen.values[0]; // racy
        other.join();
        System.out.println("done");
    }
}
