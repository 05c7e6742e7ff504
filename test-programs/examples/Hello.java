/** Greets you from whichever VM runs it, and draws the Mandelbrot set. */
public class Hello {
    private static final String SHADES = " .,:-=+*#%";

    public static void main(String[] args) {
        for (int row = -10; row <= 10; row++) {
            StringBuilder line = new StringBuilder();
            for (int column = -52; column <= 14; column++) line.append(shade(column / 26.0, row / 9.0));
            System.out.println(line.toString().stripTrailing());
        }
        String name = args.length > 0 ? args[0] : "world";
        System.out.println("Hello, " + name + ", from " + System.getProperty("java.vm.name") + "!");
    }

    /** The longer the orbit of x + yi stays near the origin, the darker its character. */
    private static char shade(double x, double y) {
        double real = 0, imaginary = 0;
        for (int step = 0; step < 1000; step++) {
            double next = real * real - imaginary * imaginary + x;
            imaginary = 2 * real * imaginary + y;
            real = next;
            if (real * real + imaginary * imaginary > 4) return SHADES.charAt(Math.min(step / 3, SHADES.length() - 1));
        }
        return '@';
    }
}
