import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Arrays;

/** The other end of the workload `server`, whose port is its argument. In each round it uses every connection once. */
public class Client {
    static final int CONNECTIONS = 10_000;
    static final int ROUNDS = 30;
    /** So many requests are on their way at once. */
    static final int WINDOW = 200;

    public static void main(String[] arguments) throws IOException {
        Socket[] sockets = new Socket[CONNECTIONS];
        for (int i = 0; i < CONNECTIONS; i++) {
            sockets[i] = new Socket(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[0]));
        }
        byte[] request = new byte[64];
        for (int round = 0; round < ROUNDS; round++) {
            Arrays.fill(request, (byte) round);
            for (int i = 0; i < CONNECTIONS + WINDOW; i++) {
                if (i < CONNECTIONS) sockets[i].getOutputStream().write(request);
                if (i >= WINDOW && !Arrays.equals(request, sockets[i - WINDOW].getInputStream().readNBytes(request.length))) {
                    throw new IOException("a wrong answer on connection " + (i - WINDOW));
                }
            }
        }
        for (Socket socket : sockets) {
            // A reset leaves no port waiting, of which a few runs would use up all.
            socket.shutdownOutput();
            socket.getInputStream().read();
            socket.setSoLinger(true, 0);
            socket.close();
        }
    }
}
