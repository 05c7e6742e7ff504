/** Value classes of each layout, and places that hold them. To a VM without values they are ordinary records. */
final class Values {
    /** Packs into four bytes. */
    @derny.Value
    record Small(short s, byte b) implements Prelude.Measured {
        static final Small SOME = new Small((short) -3, (byte) 5);
        static Small or(Small value) { return value == null ? SOME : value; }
        @Override public long measure() { return s * 31 + b; }
    }

    /** Packs into eight. Every NaN gets the same bits, which {@code ==} would tell apart. */
    @derny.Value
    record Mixed(float f, char c, boolean z) implements Prelude.Measured {
        Mixed { f = f == f ? f : Float.NaN; }
        static Mixed or(Mixed value) { return value == null ? new Mixed(0.5f, 'm', true) : value; }
        @Override public long measure() { return Prelude.hash(f) * 31 + c + (z ? 1 : 0); }
    }

    /** Too large to pack. */
    @derny.Value
    record Wide(long j, double d, int i) implements Prelude.Measured {
        Wide { d = d == d ? d : Double.NaN; }
        static Wide or(Wide value) { return value == null ? new Wide(7, -0.0, 9) : value; }
        static Wide sum(@derny.NonNull Wide a, @derny.NonNull Small b) { return new Wide(a.j + b.s, a.d, a.i + b.b); }
        @Override public long measure() { return j * 31 + Prelude.hash(d) + 3L * i; }
    }

    /** Holds a reference, and other values flat. */
    @derny.Value
    record Nested(Small small, Prelude.Cell cell, Wide wide) implements Prelude.Measured {
        static Nested or(Nested value) { return value == null ? new Nested(null, Prelude.sCell, null) : value; }
        @Override public long measure() { return Small.or(small).measure() * 31 + cell.fI + Wide.or(wide).measure(); }
    }

    static final class Shelf {
        Small small; Mixed mixed; Wide wide; Nested nested;
    }

    static final boolean HAVE_NO_IDENTITY = new Wide(1, 2, 3) == new Wide(1, 2, 3);

    static Shelf shelf = new Shelf();
    static Small[] smalls = {}; static Mixed[] mixeds = {}; static Wide[] wides = {}; static Nested[] nesteds = {};
    /** Arrays of four that can hold a {@code Small}, flat or not. */
    static Object[][] racks;

    /** What {@code ==} gives where values have no identity. */
    static boolean same(Object a, Object b) {
        if (a instanceof Small x && b instanceof Small y) return x.s == y.s && x.b == y.b;
        if (a instanceof Mixed x && b instanceof Mixed y) return Float.compare(x.f, y.f) == 0 && x.c == y.c && x.z == y.z;
        if (a instanceof Wide x && b instanceof Wide y) return x.j == y.j && Double.compare(x.d, y.d) == 0 && x.i == y.i;
        if (a instanceof Nested x && b instanceof Nested y) {
            return same(x.small, y.small) && x.cell == y.cell && same(x.wide, y.wide);
        }
        return a == b;
    }

    /** Refills all places, and gives a checksum of what they held. */
    static long renew() {
        long h = 0;
        Object[] shelved = {shelf.small, shelf.mixed, shelf.wide, shelf.nested};
        for (Object[] place : new Object[][] {shelved, smalls, mixeds, wides, nesteds}) {
            for (Object value : place) h = h * 31 + Prelude.hash(value);
        }
        smalls = new Small[4]; mixeds = new Mixed[4]; wides = new Wide[4]; nesteds = new Nested[4];
        for (int k = 0; k < 3; k++) {
            smalls[k] = new Small(Prelude.aS[k], Prelude.aB[k]);
            mixeds[k] = new Mixed(Prelude.aF[k], Prelude.aC[k], Prelude.aZ[k]);
            wides[k] = new Wide(Prelude.aJ[k], Prelude.aD[k], Prelude.aI[k]);
            nesteds[k] = new Nested(smalls[k], Prelude.cells[k], k == 2 ? null : wides[k]);
        }
        shelf = new Shelf();
        shelf.small = smalls[1]; shelf.mixed = mixeds[1]; shelf.wide = wides[1]; shelf.nested = nesteds[1];
        racks = new Object[][] {new Object[4], new Prelude.Measured[4], smalls};
        return h;
    }
}
