// races: java.util.Calendar.*
// may: java.util.* java.text.* int[] boolean[] char[] byte[] long[]
// prints: done
import java.text.SimpleDateFormat;
import java.util.Date;

public class DateFormatInTurn {
    static final SimpleDateFormat FORMAT = new SimpleDateFormat("yyyy");

    static void use(long time) {
        FORMAT.format(new Date(time)); // racy
    }

    public static void main(String[] args) throws Exception {
        use(0);
        use(50_000_000_000L);
        Thread other = new Thread(() -> use(100_000_000_000L), "other");
        other.start();
        Thread.sleep(300);
        use(0);
        other.join();
        System.out.println("done");
    }
}
