// finds: nothing
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Each thread waits in a system call for the other. */
public class OverASocket extends Pattern {
    public static void main(String[] args) throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            together(() -> {
                try (Socket socket = server.accept()) {
                    socket.getOutputStream().write(socket.getInputStream().read() + 1);
                }
            }, () -> {
                try (Socket socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
                    socket.getOutputStream().write(1);
                    check(socket.getInputStream().read() == 2);
                }
            });
        }
    }
}
