/** It spins on a field that is not volatile, where no thread can give way until the field is known to race. */
public class PlainSpin {
    static boolean isSet;

    public static void main(String[] args) {
        new Thread(() -> isSet = true).start();
        while (!isSet) { }
    }
}
