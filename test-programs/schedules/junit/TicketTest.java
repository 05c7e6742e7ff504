import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class TicketTest {
    @Test
    void eachTicketIsSoldOnce() throws InterruptedException {
        AtomicInteger sold = new AtomicInteger();
        Runnable sell = () -> sold.set(sold.get() + 1);
        Thread other = new Thread(sell);
        other.start();
        sell.run();
        other.join();
        assertEquals(2, sold.get());
    }
}
