// races: FrozenLongAfter.published
// prints: 200
// The constructor ends long after the writes, and its final field leads to them through objects that are newer still.
import java.util.ArrayList;
import java.util.List;

public class FrozenLongAfter {
    static FrozenLongAfter published;
    static volatile int pause;
    final List<List<int[]>> lists;

    FrozenLongAfter(List<List<int[]>> lists) {
        this.lists = lists;
    }

    static void publish() {
        List<int[]> cells = new ArrayList<>();
        for (int i = 0; i < 200; i++) {
            cells.add(new int[] {1});
            for (int k = 0; k < 50; k++) pause++;
        }
        for (int k = 0; k < 300_000; k++) pause++;
        published = new FrozenLongAfter(List.of(cells)); // racy
    }

    public static void main(String[] args) throws Exception {
        int[] sum = new int[1];
        InTurn.run(FrozenLongAfter::publish, () -> published.lists.get(0).forEach(cell -> sum[0] += cell[0])); // racy
        System.out.println(sum[0]);
    }
}
