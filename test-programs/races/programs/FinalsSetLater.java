// races: FinalsSetLater.reflected FinalsSetLater.deserialized
// prints: 3
// A final field that reflection or deserialization sets is frozen there and then (JLS 17.5.3).
import java.io.*;

public class FinalsSetLater implements Serializable {
    static FinalsSetLater reflected, deserialized;
    final Box box;

    static class Box implements Serializable {
        transient int value;

        private void readObject(ObjectInputStream input) {
            value = 2;
        }
    }

    FinalsSetLater(Box box) {
        this.box = box;
    }

    static void publish() {
        try {
            FinalsSetLater made = new FinalsSetLater(null);
            Box box = new Box();
            box.value = 1;
            java.lang.reflect.Field field = FinalsSetLater.class.getDeclaredField("box");
            field.setAccessible(true);
            field.set(made, box);
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            new ObjectOutputStream(bytes).writeObject(new FinalsSetLater(new Box()));
            Object read = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
            reflected = made; // racy
            deserialized = (FinalsSetLater) read; // racy
        } catch (IOException | ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread other = new Thread(FinalsSetLater::publish, "other");
        other.start();
        do Thread.sleep(100);
        while (deserialized == null); // racy
        int sum = reflected.box.value + deserialized.box.value; // racy
        other.join();
        System.out.println(sum);
    }
}
