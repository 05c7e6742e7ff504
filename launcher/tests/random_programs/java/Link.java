import java.util.Arrays;

/**
 * A node of the structures that guarded loads walk through, and samples of those, which never change. The first two
 * samples of each kind are sound. The others are null, short, empty or of another class.
 */
class Link {
    /** As a reference, an index or a length, it leads far from any object. */
    static final int POISON = 0x89abcde8;

    Link next = this;
    int weight;
    int[] numbers;
    Object payload = this;

    Link(int weight, int count) {
        this.weight = weight;
        numbers = new int[count];
        Arrays.fill(numbers, weight * 3);
    }

    int weigh() { return weight; }

    static final class Heavy extends Link {
        Link spare = this;
        Heavy(int weight) { super(weight, 8); }
        @Override int weigh() { return spare.next.weight * 2; }
    }

    /** It has numbers wherever a link has references. */
    static final class Decoy {
        int a = POISON, b = POISON, c = POISON, d = POISON, e = POISON, f = POISON;
    }

    private static final Object[] kept = new Object[256];
    private static int keptCount;

    /** Puts poison behind a new object, and keeps it there, so that a load past the end finds no harmless zero. */
    static <T> T poisoned(T fresh) {
        int[] poison = new int[24];
        Arrays.fill(poison, POISON);
        kept[keptCount++] = fresh;
        kept[keptCount++] = poison;
        return fresh;
    }

    private static Link last() {
        Link last = poisoned(new Link(0, 0));
        last.next = null;
        last.payload = new Decoy();
        return last;
    }

    private static <T> T[] filled(T[] array, T element) {
        Arrays.fill(poisoned(array), element);
        return array;
    }

    static final Link[] LINKS = {poisoned(new Link(3, 8)), new Heavy(7), null, last(), poisoned(new Link(-9, 2))};
    static final Link[] TABLE = filled(new Link[8], LINKS[0]);
    static final Link[][] TABLES = {
        TABLE, filled(new Heavy[8], LINKS[1]), null, poisoned(new Link[0]), filled(new Link[2], LINKS[0]),
        poisoned(new Link[8]), filled(new Link[8], LINKS[3])};
    static final int[][] ROWS = {LINKS[0].numbers, LINKS[1].numbers, null, poisoned(new int[0]), LINKS[4].numbers};
    static final Object[][] ARRAYS = {
        TABLE, TABLES[1], null, poisoned(new Object[0]), filled(new Object[8], new Decoy()),
        filled(new Decoy[8], new Decoy()), filled(new Object[8], LINKS[0]), filled(new int[8][], ROWS[0])};
    static final Object[] THINGS = {LINKS[0], TABLE, null, new Decoy(), ARRAYS[3], ARRAYS[5], ROWS[0], LINKS[1], "link"};
}
