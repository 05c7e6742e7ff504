import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.LongAdder;

/** Runs the workload that its argument names, and prints a checksum. `compare` times the whole process. */
public class VirtualThreads {
    static final int MILLION = 1_000_000;
    static final LongAdder SUM = new LongAdder();

    interface Task {
        void run(int number) throws Exception;
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "tasks" -> inThreads(MILLION, number -> SUM.add(Integer.toString(number).hashCode()));
            case "pingPong" -> pingPong(0);
            case "deepPingPong" -> pingPong(300);
            case "server" -> serve(Client.CONNECTIONS);
            case "parked" -> parkAll();
            case "sleeps" -> inThreads(100_000, VirtualThreads::sleepOften);
            case "monitors" -> takeTurns();
            default -> throw new IllegalArgumentException("no workload is called " + arguments[0]);
        }
        System.out.println(SUM);
    }

    static Runnable orHalt(Task task, int number) {
        return () -> {
            try {
                task.run(number);
            } catch (Exception e) {
                e.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        };
    }

    static void inThreads(int count, Task task) {
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int number = 0; number < count; number++) executor.execute(orHalt(task, number));
        }
    }

    static void below(int depth, Task task, int number) throws Exception {
        if (depth > 0) below(depth - 1, task, number);
        else task.run(number);
        SUM.increment();
    }

    static void pingPong(int depth) {
        List<BlockingQueue<Integer>> queues = List.of(new ArrayBlockingQueue<>(1), new ArrayBlockingQueue<>(1));
        queues.get(0).add(0);
        Task play = player -> {
            for (int round = 0; round < 2 * MILLION; round++) queues.get(1 - player).put(queues.get(player).take() + 1);
        };
        inThreads(2, player -> below(depth, play, player));
        SUM.add(queues.get(0).remove());
    }

    /** Prints its port, and echoes on each connection until the client closes it. */
    static void serve(int connections) throws IOException {
        try (ServerSocket server = new ServerSocket(0, connections, InetAddress.getLoopbackAddress());
                ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            System.out.println(server.getLocalPort());
            for (int i = 0; i < connections; i++) {
                Socket socket = server.accept();
                executor.execute(orHalt(_ -> echo(socket), i));
            }
        }
    }

    static void echo(Socket socket) throws IOException {
        try (socket) {
            InputStream input = socket.getInputStream();
            OutputStream output = socket.getOutputStream();
            byte[] buffer = new byte[256];
            for (int count; (count = input.read(buffer)) > 0; SUM.add(count)) output.write(buffer, 0, count);
        }
    }

    static void parkAll() throws InterruptedException {
        CountDownLatch arrived = new CountDownLatch(MILLION), gate = new CountDownLatch(1);
        Task wait = number -> {
            arrived.countDown();
            gate.await();
            SUM.add(number);
        };
        List<Thread> threads = new ArrayList<>();
        for (int number = 0; number < MILLION; number++) threads.add(Thread.startVirtualThread(orHalt(wait, number)));
        arrived.await();
        gate.countDown();
        for (Thread thread : threads) thread.join();
    }

    static void sleepOften(int number) throws InterruptedException {
        for (int i = 0; i < 10; i++) Thread.sleep(1 + number % 3);
        SUM.increment();
    }

    /** Rings of threads, in each of which a turn goes round by `wait` and `notifyAll`. */
    static void takeTurns() {
        int rings = 100, seats = 4;
        int[][] turns = new int[rings][1];
        inThreads(rings * seats, number -> {
            int[] turn = turns[number / seats];
            for (int round = 0; round < 1000; round++) {
                synchronized (turn) {
                    while (turn[0] % seats != number % seats) turn.wait();
                    SUM.add(turn[0]++);
                    turn.notifyAll();
                }
            }
        });
    }
}
