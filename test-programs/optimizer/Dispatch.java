/** An interpreter's loop, whose dispatch is copied into its cases, and a switch outside any loop, which is not copied. */
public class Dispatch {
    static int interpret(byte[] code, int value) {
        for (int at = 0; at < code.length; ) {
            switch (code[at++]) {
                case 0 -> value += at;
                case 1 -> value *= 31;
                case 2 -> value ^= value >>> 7;
                case 3 -> at += value & 1;
                case 4 -> value -= code[at / 2];
                case 5 -> value = Integer.reverseBytes(value);
                case 6 -> value = -value;
                default -> value++;
            }
        }
        return value;
    }

    static int once(int operation, int value) {
        switch (operation) {
            case 0 -> value += 5;
            case 1 -> value *= 31;
            case 2 -> value ^= value >>> 7;
            case 3 -> value <<= 2;
            case 4 -> value -= 77;
            case 5 -> value = Integer.reverseBytes(value);
            case 6 -> value = -value;
            default -> value++;
        }
        return value;
    }

    public static void main(String[] args) {
        byte[] code = new byte[100];
        for (int at = 0; at < code.length; at++) code[at] = (byte) (at * 5 % 8);
        int value = 1;
        for (int round = 0; round < 30_000; round++) value = once(round % 8, interpret(code, value + round));
        System.out.println(value);
    }
}
