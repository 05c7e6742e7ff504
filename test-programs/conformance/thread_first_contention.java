import static support.Observations.*;

import java.util.concurrent.CyclicBarrier;

/** Threads meet at monitors for which nobody has waited yet. A lost wake-up hangs, and a lost lock miscounts. */
public class thread_first_contention {
    static final int THREADS = 3, ROUNDS = 60, CELLS = 1000;
    static volatile Cell[] cells;
    static long total, changedHashes;

    static class Cell {
        int count, hash;

        synchronized void add(int trips) {
            int seen = count;
            // Now and then the owner stays until the others have stopped spinning.
            for (int i = 0; i < trips; i++) Thread.onSpinWait();
            count = seen + 1;
        }
    }

    static void nextRound() {
        for (Cell cell : cells) {
            total += cell.count;
            if (cell.hash != System.identityHashCode(cell)) changedHashes++;
        }
        cells = fresh();
    }

    static Cell[] fresh() {
        Cell[] made = new Cell[CELLS];
        for (int i = 0; i < CELLS; i++) made[i] = new Cell();
        return made;
    }

    public static void main(String[] args) throws Throwable {
        cells = fresh();
        CyclicBarrier barrier = new CyclicBarrier(THREADS, thread_first_contention::nextRound);
        Thread[] threads = new Thread[THREADS];
        for (int t = 0; t < THREADS; t++) {
            boolean hashes = t == 0;
            threads[t] = go(() -> {
                for (int round = 0; round < ROUNDS; round++) {
                    int index = 0;
                    for (Cell cell : cells) {
                        // The hash is drawn into the word that another thread may be unlocking.
                        if (hashes) cell.hash = System.identityHashCode(cell);
                        cell.add(++index % 16 == 0 ? index % 700 : 0);
                    }
                    barrier.await();
                }
            });
        }
        for (Thread thread : threads) thread.join();
        p("count", total, "changed hashes", changedHashes);
    }
}
