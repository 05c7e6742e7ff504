/** Each request is dead by the next collection, and each session outlives two. */
public class Sessions {
    static long[][] sessions = new long[3][];
    static byte[] request;

    public static void main(String[] args) {
        for (int round = 0; round < 10; round++) {
            sessions[round % 3] = new long[100];
            serve();
            sessions[(round + 1) % 3] = null;
            System.gc();
        }
    }

    static void serve() {
        for (int i = 0; i < 1000; i++) request = new byte[64];
        request = null;
    }
}
