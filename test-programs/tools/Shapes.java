/** A hot loop with calls to inline, branches that are seldom or never taken, and a guess that turns out wrong. */
public class Shapes {
    interface Shape {
        int area();
    }

    record Square(int side) implements Shape {
        public int area() {
            return side * side;
        }
    }

    record Strip(int length) implements Shape {
        public int area() {
            return length;
        }
    }

    static int clamp(int value, int limit) {
        return value > limit ? limit : value;
    }

    static int total(Shape[] shapes, int limit) {
        int sum = 0;
        for (Shape shape : shapes) {
            if (limit < 0) {
                throw new IllegalArgumentException("</div><script>document.title = 'x'</script>");
            }
            sum += clamp(shape.area(), limit);
        }
        if (++calls % 500 == 0) {
            sample = sum;
        }
        return sum;
    }

    static int calls, sample;

    public static void main(String[] args) {
        Shape[] shapes = new Shape[50];
        for (int i = 0; i < shapes.length; i++) {
            shapes[i] = new Square(i);
        }
        long sum = 0;
        for (int i = 0; i < 200_000; i++) {
            sum += total(shapes, 900);
        }
        shapes[7] = new Strip(3);
        System.out.println(sum + total(shapes, 900));
    }
}
