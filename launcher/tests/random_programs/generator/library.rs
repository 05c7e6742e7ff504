//! Calls of the library's methods that a compiler replaces with code of its own.
//!
//! Each is a form for `forms` to fill: a statement if it ends in a semicolon, and else a whole number.

use super::Generator;

#[derive(Clone, Copy)]
pub struct Family {
    /// What a call costs, in simple nodes.
    cost: i64,
    forms: &'static [&'static str],
}

#[rustfmt::skip]
pub const STRINGS: Family = Family { cost: 60, forms: &[
    "#T.compareTo(#T)", "#T.indexOf(#T)", "#T.indexOf(#T, #k)", "#T.indexOf('o', #k)", "#T.indexOf(#C)",
    "#T.indexOf(0x672c)", "#T.lastIndexOf('q')", "#T.equals(#T) ? 1 : 0", "#T.startsWith(#T) ? 1 : 0", "#T.hashCode()",
    "#T.concat(#T).hashCode()", "#T.toCharArray().length", "LATIN.charAt(#k) + WIDE.charAt(#k)",
    "WIDE.getChars(#k, 16, #c, #k);", "LATIN.getChars(#k, 16, #c, #k);", "new String(#c, #k, #k).hashCode()",
    "new String(#T.toCharArray()).hashCode()", "new String(#b, #k, #k, UTF_8).length()",
    "Arrays.hashCode(#T.getBytes(UTF_8))", "Arrays.hashCode(#T.getBytes(ISO_8859_1))",
    "new StringBuilder(#T).append(#C).append(#I).append(#T).toString().hashCode()", "(#T + #I).length()",
    "Library.encode(ISO_8859_1, #T.concat(LATIN).toCharArray(), #k)",
    "Library.encode(US_ASCII, #T.concat(LATIN).toCharArray(), #k)", "WIDE.substring(#k).hashCode()",
] };

#[rustfmt::skip]
pub const ARRAYS: Family = Family { cost: 30, forms: &[
    "Arrays.equals(#b, #b) ? 1 : 0", "Arrays.mismatch(#i, #k, 40, #i, #k, 40)", "Arrays.compare(#c, #c)",
    "Arrays.hashCode(#i)", "Arrays.copyOf(#j, #k).length", "Arrays.copyOfRange(#i, #k, 70)[#k]",
    "hash(Arrays.copyOf(#R, 5)[#k & 3])", "hash(#R.clone()[#k & 3])", "System.arraycopy(#R, #k & 1, #R, 1, 2);",
    "System.arraycopy(cells, 0, #R, #k & 1, 2);", "System.arraycopy(cells, 0, objects, #k & 3, 2);",
    "System.arraycopy((Object) #i, #k, #Z ? aI : (Object) bI, #k, #k);", "#R[#k & 3] = cells[3];", "#R[#k & 3] = null;",
    "hash(#R[#k & 3] = #L)", "Arrays.fill(#R, cells[3]);", "Objects.checkIndex(#k, 16)",
    "Objects.checkIndex((long) #k, 16L)", "Array.getLength(#i)", "Array.getLength(Array.newInstance(#K, #k))",
    "((Cell[]) Array.newInstance(Cell.class, #k)).length", "new int[#k & 3][#k][2].length",
    "Arrays.deepHashCode(new long[2][3][#k & 3])", "Array.getLength(#Z ? (Object) #i : #R)", "Arrays.sort(#i, #k, 40);",
] };

#[rustfmt::skip]
pub const REFLECTION: Family = Family { cost: 10, forms: &[
    "#K.isInstance(#O) ? 1 : 0", "#K.isAssignableFrom(#K) ? 1 : 0", "#K.isAssignableFrom(#L.getClass()) ? 1 : 0",
    "#K.isArray() ? 1 : 0", "#K.isPrimitive() ? 1 : 0", "#K.isInterface() ? 1 : 0", "#K.getModifiers()",
    "hash(Cell.class.cast(#L))", "#L.getClass() == #L.getClass() ? 1 : 0", "#L.getClass() == #K ? 1 : 0",
    "hash(#L.copy())", "new Pair(#J, #L).copy().number", "#P.copy().cell.fI", "System.identityHashCode(#O) < 0 ? 1 : 0",
    "Objects.hashCode(#O) == 0x89abcde8 ? 1 : 0", "#L.hashCode() >>> 31", "Thread.currentThread().isDaemon() ? 1 : 0",
    "Thread.onSpinWait();", "System.nanoTime() == Long.MIN_VALUE ? 1 : 0", "System.currentTimeMillis() < 0 ? 1 : 0",
    "Reference.reachabilityFence(#L);", "new WeakReference<>(cells).refersTo(cells) ? 1 : 0",
    "new WeakReference<>(cells).get().length", "java.lang.invoke.MethodHandles.lookup().lookupModes()",
    "new Finalizable(#I).bump(#I)", "#L.getAsInt()", "#K.isHidden() ? 1 : 0", "#K.getSuperclass() == #K ? 1 : 0",
] };

#[rustfmt::skip]
pub const VAR_HANDLES: Family = Family { cost: 25, forms: &[
    "(int) Handles.FI.getVolatile(#L)", "(int) Handles.FI.getAndAdd(#L, #I)", "(long) Handles.FJ.getAndSet(#L, #J)",
    "Handles.FI.compareAndSet(#L, sCell.fI, #I) ? 1 : 0", "(long) Handles.FJ.compareAndExchange(#L, sCell.fJ, #J)",
    "(int) Handles.FI.getAndBitwiseOr(#L, #I)", "(byte) Handles.FB.getAndAdd(#L, #B)",
    "(boolean) Handles.FZ.getAcquire(#L) ? 1 : 0", "Handles.FZ.setOpaque(#L, #Z);", "Handles.FD.setRelease(#L, #D);",
    "Handles.FJ.setVolatile(#L, #J);", "Handles.FI.set(#L, #I);",
    "Handles.NEXT.compareAndSet(#L, (Cell) null, #L) ? 1 : 0", "hash((Cell) Handles.NEXT.getAndSet(#L, #L))",
    "hash((Cell) Handles.NEXT.get(#L))", "(int) Handles.SI.getAndAdd(#I)", "Handles.SI.set(#I);",
    "(int) Handles.INTS.get(#i, #N)", "Handles.INTS.setRelease(#i, #N, #I);",
    "(long) Handles.LONGS.getAndAdd(#j, #N, #J)", "Handles.OBJECTS.setVolatile(#R, #k & 3, (Object) cells[3]);",
    "hash(Handles.OBJECTS.compareAndExchange(objects, #k & 7, (Object) #L, (Object) #L))",
    "(int) Handles.INTS_IN_BYTES.get(#b, #k)", "Handles.LONGS_IN_BYTES.set(#b, #k, #J);", "VarHandle.fullFence();",
    "VarHandle.acquireFence();", "VarHandle.releaseFence();",
] };

/// Every address is inside its object.
#[rustfmt::skip]
pub const UNSAFE: Family = Family { cost: 10, forms: &[
    "Handles.UNSAFE.getInt(#L, Handles.FI_OFFSET)", "Handles.UNSAFE.putLong(#L, Handles.FJ_OFFSET, #J);",
    "Handles.UNSAFE.getBoolean(#L, Handles.FZ_OFFSET) ? 1 : 0",
    "Handles.UNSAFE.getAndAddInt(#L, Handles.FI_OFFSET, #I)", "Handles.UNSAFE.putObject(#L, Handles.NEXT_OFFSET, #L);",
    "hash(Handles.UNSAFE.getObject(#L, Handles.NEXT_OFFSET))",
    "Handles.UNSAFE.getLong(#b, Handles.BYTES_OFFSET + (#I & 31))",
    "Handles.UNSAFE.putShort(#b, Handles.BYTES_OFFSET + (#I & 31), #S);",
    "Handles.UNSAFE.putByte(#b, Handles.BYTES_OFFSET + 3, #B);",
    "Handles.UNSAFE.getIntVolatile((Object) #L.link(null), Handles.FI_OFFSET)", "Handles.throughMemory(#I & 31, #J)",
    "Handles.blankCell().bump(#I)",
] };

#[rustfmt::skip]
pub const METHOD_HANDLES: Family = Family { cost: 25, forms: &[
    "Handles.invoke(Handles.BUMP, #L, #I)", "Handles.invoke(Handles.MIX, #L, #I)",
    "Handles.invoke(Handles.GUARDED, #L, #I)", "Handles.invoke(Handles.ONE_SIDED, #L, #I)",
    "Handles.invoke(Handles.CAUGHT, #R[0] instanceof SubCell ? null : #L, #I)",
    "Handles.invoke(#Z ? Handles.BUMP : Handles.MIX, #L, #I)",
    "Handles.invokeSite(#! ? Handles.BUMP : Handles.MIX, #L, #I)", "hash(Handles.newCell(#I, #J))",
    "Handles.charAt(WIDE, #k)",
] };

#[rustfmt::skip]
pub const ENCODINGS: Family = Family { cost: 150, forms: &[
    "Library.checksum(new CRC32C(), #b, #k, 40)", "Library.checksum(new CRC32(), #b, #k, #k)",
    "Library.checksum(new Adler32(), #b, #k, 33)", "Arrays.hashCode(Base64.getEncoder().encode(#b))",
    "Base64.getUrlEncoder().encodeToString(Arrays.copyOf(#b, #k)).hashCode()",
    "Arrays.hashCode(Base64.getDecoder().decode(Base64.getEncoder().encode(#b)))",
] };

#[rustfmt::skip]
pub const ARITHMETIC: Family = Family { cost: 300, forms: &[
    "hash(Math.fma(#D, #D, #D))", "hash(Math.fma(#F, #F, #F))", "hash(Math.pow(#D, 2))", "hash(StrictMath.sin(#D))",
] };

#[rustfmt::skip]
pub const BIG_NUMBERS: Family = Family { cost: 1000, forms: &[
    "Library.number(#b, 60).multiply(Library.number(#b, 9 + #k)).hashCode()",
    "Library.number(#b, 64).shiftLeft(200).setBit(0).pow(2).hashCode()",
    "Library.number(#b, 30).modPow(java.math.BigInteger.valueOf(5 + #k), Library.number(#b, 32)).hashCode()",
] };

#[rustfmt::skip]
pub const CRYPTOGRAPHY: Family = Family { cost: 1500, forms: &[
    "Library.digest(\"MD5\", #b, #k, 40)", "Library.digest(\"SHA-1\", #b, #k, 40)",
    "Library.digest(\"SHA-256\", #b, #k, 40)", "Library.digest(\"SHA-512\", #b, #k, 40)",
    "Library.Ciphers.crypt(Library.Ciphers.ECB, #Z, #b, #k, 2)",
    "Library.Ciphers.crypt(Library.Ciphers.CBC, #Z, #b, #k, 3)",
    "Library.Ciphers.crypt(Library.Ciphers.CTR, #Z, #b, #k, 3)",
    "Library.Ciphers.crypt(Library.Ciphers.GCM, false, #b, #k, 2)",
] };

#[rustfmt::skip]
pub const ON_VALUES: Family = Family { cost: 25, forms: &[
    "System.arraycopy(Values.smalls, 0, Values.racks[#k % 3 & 2], #k & 1, 2);", "hash(Values.mixeds.clone()[#k & 3])",
    "hash(Arrays.copyOf(Values.racks[#k & 2], 6)[#k & 3])",
    "Array.getLength(Array.newInstance(#Z ? Values.Small.class : Cell.class, #k))",
    "hash(Handles.OBJECTS.getVolatile(Values.racks[#k & 2], #k & 3))",
    "Handles.OBJECTS.compareAndSet(Values.racks[#k & 2], 3, (Object) null, (Object) Values.Small.SOME) ? 1 : 0",
] };

/// What the forms name, with a word that shows that a program needs it.
pub const IMPORTS: &[(&str, &str)] = &[
    ("VectorMask", "jdk.incubator.vector.*"),
    ("Arrays.", "java.util.Arrays"),
    ("Objects.", "java.util.Objects"),
    ("Base64.", "java.util.Base64"),
    ("Array.", "java.lang.reflect.Array"),
    ("Reference", "java.lang.ref.*"),
    ("VarHandle.", "java.lang.invoke.VarHandle"),
    ("Library.checksum", "java.util.zip.*"),
    ("UTF_8", "static java.nio.charset.StandardCharsets.UTF_8"),
    ("ISO_8859_1", "static java.nio.charset.StandardCharsets.ISO_8859_1"),
    ("US_ASCII", "static java.nio.charset.StandardCharsets.US_ASCII"),
];

impl Generator {
    pub(super) fn library_call(&mut self, family: Family) {
        if !self.afford(family.cost) {
            return self.assignment();
        }
        let call = self.filled(self.dice.pick(family.forms), 1);
        self.line(if call.ends_with(';') { call } else { format!("h = h * 31 + ({call});") });
    }
}
