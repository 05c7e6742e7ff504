/** Methods small enough for their listings to be read at a glance. */
public class Tiny {
    int[] data = {3, 1, 4, 1};

    int at(int i) {
        return data[i];
    }

    static int twice(Tiny tiny, int i) {
        return tiny.at(i) * 2;
    }

    static int larger(int a, int b) {
        return a > b ? a : b;
    }

    static long wide(Object o, long a, double d, int b, int c, int e, int f, int g, float h, int i) {
        return a + g + i;
    }

    static int pick(int i) {
        switch (i) {
            case 0: return 10;
            case 1: return 21;
            case 2: return 32;
            case 3: return 43;
            default: return 0;
        }
    }

    static String once(int i) {
        return i < 3 && i > 0 ? "<&'>" : null;
    }

    static void never() {}

    public static void main(String[] args) {
        Tiny tiny = new Tiny();
        long sum = once(1).length();
        for (int i = 0; i < 50_000; i++) {
            sum += twice(tiny, i & 3) + larger(i & 3, 1) + pick(i & 3) + wide(tiny, 1, 2, 3, 4, 5, 6, 7, 8, 9);
        }
        try {
            twice(tiny, 4);
        } catch (ArrayIndexOutOfBoundsException expected) {
            System.out.println(sum);
        }
    }
}
