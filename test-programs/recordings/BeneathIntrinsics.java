/** Calls library methods that have intrinsics, for a tool that watches only what those methods call. */
public class BeneathIntrinsics {
    static int work(int number, String text) {
        Integer box = number + 1000;
        return box + text.indexOf('b') + text.compareTo("\u0100z");
    }

    public static void main(String[] args) {
        long sum = 0;
        for (int i = 0; i < 20_000; i++) sum += work(i, "\u0100b");
        System.out.println(sum);
    }
}
