import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.foreign.MemoryLayout.PathElement;
import java.lang.invoke.*;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.math.BigInteger;
import java.nio.*;
import java.security.*;
import java.text.Normalizer;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;
import java.util.stream.*;
import java.util.zip.*;
import javax.crypto.*;
import javax.crypto.spec.*;
import jdk.incubator.vector.*;

/** More operations like those of {@link Breadth}, with the same arguments and output. */
public class Further extends Breadth {
    public static void main(String[] args) throws Throwable {
        arithmetic();
        strings();
        collections();
        memory();
        security();
        runtime();
        vectors();
        for (String name : args.length == 0 ? OPERATIONS.keySet() : List.of(args)) measure(name, OPERATIONS.get(name));
    }

    static void arithmetic() {
        add("trigonometry", () -> {
            double[] xs = doubles();
            return () -> {
                double sum = 0;
                for (double x : xs) sum += Math.atan(Math.tan(x)) + Math.asin(x / 21) + Math.log1p(x);
                return rounded(sum);
            };
        });
        add("exactAndUnsigned", () -> {
            int[] xs = ints(N);
            return () -> {
                long sum = 0;
                for (int x : xs) {
                    sum = Math.addExact(sum, Math.multiplyExact(x >> 18, 999) + Integer.remainderUnsigned(x, (x & 255) + 1));
                    sum += Integer.reverse(x) + Math.floorDiv(x, 10) + Long.remainderUnsigned(x * 31L, (x & 63) + 7);
                }
                return sum;
            };
        });
        add("halfFloats", () -> {
            short[] halves = new short[N];
            float[] floats = new float[N];
            for (int i = 0; i < N; i++) halves[i] = Float.floatToFloat16(i * 0.37f);
            return () -> {
                for (int i = 0; i < N; i++) floats[i] = Float.float16ToFloat(halves[i]);
                return (long) floats[500];
            };
        });
        add("modPow", () -> {
            BigInteger modulus = new BigInteger(2048, new Random(5)).setBit(0), base = new BigInteger(2000, new Random(6));
            return () -> base.modPow(BigInteger.valueOf(65537), modulus).hashCode();
        });
        add("bigShifts", () -> {
            BigInteger number = new BigInteger(20_000, new Random(5));
            return () -> {
                long sum = 0;
                for (int i = 1; i < 30; i++) sum += number.shiftLeft(i).shiftRight(i + 1).bitLength();
                return sum;
            };
        });
        add("bitSet", () -> {
            BitSet a = BitSet.valueOf(longs()), b = BitSet.valueOf(bytes(8 * N));
            return () -> {
                BitSet both = (BitSet) a.clone();
                both.and(b);
                long sum = both.cardinality();
                for (int i = both.nextSetBit(0); i >= 0 && i < 4000; i = both.nextSetBit(i + 1)) sum += i;
                return sum;
            };
        });
    }

    static void strings() {
        add("ignoreCase", () -> {
            String[] words = words(N), upper = Arrays.stream(words).map(String::toUpperCase).toArray(String[]::new);
            return () -> {
                long sum = 0;
                for (int i = 0; i < N; i++) sum += (words[i].equalsIgnoreCase(upper[i]) ? 1 : 0) + words[i].compareToIgnoreCase(upper[N - 1 - i]);
                return sum;
            };
        });
        add("mixedCompare", () -> {
            String latin = "ab".repeat(100), wide = latin + "\u03b1";
            return () -> {
                long sum = 0;
                for (int i = 0; i < 100; i++) sum += (i % 2 == 0 ? latin : wide).compareTo(i % 2 == 0 ? wide : latin) + i;
                return sum;
            };
        });
        add("searchLongText", () -> {
            String text = String.join(" ", words(10 * N)) + " needle!";
            return () -> text.indexOf("needle") + text.indexOf('!') + text.replace("the", "THE").length();
        });
        add("concatenation", () -> {
            String[] words = words(N);
            return () -> {
                long sum = 0;
                for (int i = 0; i < N; i++) sum += (words[i] + ":" + i + '/' + i * 1_000_003L).length();
                return sum;
            };
        });
        add("hexAndUuid", () -> {
            long[] xs = longs();
            byte[] data = bytes(N);
            return () -> {
                long sum = HexFormat.of().parseHex(HexFormat.of().formatHex(data)).length;
                for (int i = 0; i < 100; i++) sum += UUID.fromString(new UUID(xs[i], xs[i + 1]).toString()).hashCode();
                return sum;
            };
        });
        add("base64", () -> {
            byte[] data = bytes(30 * N);
            return () -> Base64.getDecoder().decode(Base64.getEncoder().encode(data))[77];
        });
        add("normalizer", () -> {
            String text = String.join("\u00e9 ", words(200));
            return () -> Normalizer.normalize(Normalizer.normalize(text, Normalizer.Form.NFD), Normalizer.Form.NFC).length();
        });
        add("scanner", () -> {
            String text = IntStream.of(ints(100)).mapToObj(Integer::toString).collect(Collectors.joining(" "));
            return () -> {
                long sum = 0;
                for (Scanner scanner = new Scanner(text); scanner.hasNextInt(); ) sum += scanner.nextInt();
                return sum;
            };
        });
    }

    static void collections() {
        add("sortLongs", () -> {
            long[] xs = new Random(3).longs(100 * N).toArray();
            return () -> {
                long[] copy = xs.clone();
                Arrays.sort(copy);
                return copy[N];
            };
        });
        add("sortShortDoubles", () -> {
            double[] xs = doubles();
            return () -> {
                double[] copy = xs.clone();
                for (int i = 0; i < N; i += 20) Arrays.sort(copy, i, i + 20);
                return rounded(copy[42]);
            };
        });
        add("treeAndHeap", () -> {
            int[] xs = ints(N);
            return () -> {
                TreeMap<Integer, Integer> tree = new TreeMap<>();
                PriorityQueue<Integer> heap = new PriorityQueue<>();
                for (int x : xs) heap.add(tree.merge(x >> 22, 1, Integer::sum) + x);
                long sum = tree.firstKey();
                while (!heap.isEmpty()) sum = sum * 3 + heap.poll();
                return sum;
            };
        });
        add("listShifts", () -> () -> {
            List<Integer> list = new ArrayList<>();
            for (int i = 0; i < N; i++) list.add(i / 2, i & 63);
            for (int i = 0; i < N / 2; i++) list.remove(i);
            return list.hashCode();
        });
        add("grouping", () -> {
            List<String> words = List.of(words(N));
            return () -> words.stream().distinct().collect(Collectors.groupingBy(String::length, Collectors.counting())).hashCode();
        });
        add("enumMaps", () -> () -> {
            Map<TimeUnit, Integer> map = new EnumMap<>(TimeUnit.class);
            for (int i = 0; i < N; i++) map.merge(TimeUnit.valueOf(TimeUnit.values()[i % 7].name()), 1, Integer::max);
            return map.size();
        });
    }

    static final StructLayout POINT = MemoryLayout.structLayout(JAVA_INT.withName("x"), JAVA_INT.withName("y"));
    static final VarHandle Y = POINT.arrayElementVarHandle(PathElement.groupElement("y"));
    static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);
    static final MethodHandle DIVIDE = C.function("div", FunctionDescriptor.of(POINT, JAVA_INT, JAVA_INT));

    static void memory() {
        add("sharedStructs", () -> {
            MemorySegment points = Arena.ofShared().allocate(POINT, N);
            return () -> {
                long sum = 0;
                for (int i = 0; i < N; i++) Y.set(points, 0L, (long) i, i);
                for (int i = 0; i < N; i++) sum += (int) Y.get(points, 0L, (long) i);
                return sum;
            };
        });
        add("byteViews", () -> {
            byte[] data = bytes(8 * N);
            return () -> {
                long sum = 0;
                for (int i = 0; i < data.length; i += 8) sum ^= (long) LONGS.get(data, i) * 31;
                return sum;
            };
        });
        add("swappingBuffers", () -> {
            IntBuffer buffer = ByteBuffer.allocateDirect(4 * N).asIntBuffer();
            int[] xs = ints(N), back = new int[N];
            return () -> buffer.put(0, xs).get(0, back).capacity() + back[5];
        });
        add("structCall", () -> {
            SegmentAllocator reused = SegmentAllocator.prefixAllocator(Arena.global().allocate(POINT));
            return () -> {
                long sum = 0;
                for (int i = 0; i < N; i++) sum += ((MemorySegment) DIVIDE.invokeExact(reused, i, 7)).get(JAVA_INT, 4);
                return sum;
            };
        });
        add("shortChecksums", () -> {
            byte[] data = bytes(N);
            Checksum[] sums = {new CRC32(), new CRC32C(), new Adler32()};
            return () -> {
                long total = 0;
                for (Checksum sum : sums) {
                    sum.reset();
                    for (int i = 0; i < 100; i++) sum.update(data, i, 40);
                    total += sum.getValue();
                }
                return total;
            };
        });
    }

    static Batch signing(String keys, String algorithm) throws Exception {
        KeyPair pair = KeyPairGenerator.getInstance(keys).generateKeyPair();
        Signature signer = Signature.getInstance(algorithm);
        signer.initSign(pair.getPrivate());
        signer.update(bytes(100));
        byte[] signature = signer.sign(), message = bytes(100);
        return () -> {
            signer.initVerify(pair.getPublic());
            signer.update(message);
            return signer.verify(signature) ? 1 : 0;
        };
    }

    static void security() {
        add("hmac", () -> {
            Mac mac = Mac.getInstance("HmacSHA256");
            mac.init(new SecretKeySpec(bytes(32), "HmacSHA256"));
            byte[] data = bytes(N);
            return () -> mac.doFinal(data)[3];
        });
        add("aesEcb", () -> {
            Cipher cipher = Cipher.getInstance("AES/ECB/NoPadding");
            cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(bytes(16), "AES"));
            byte[] data = bytes(1024), out = new byte[1024];
            return () -> cipher.doFinal(data, 0, data.length, out) + out[9];
        });
        add("ed25519", () -> signing("Ed25519", "Ed25519"));
        add("mlDsa", () -> signing("ML-DSA", "ML-DSA"));
    }

    static final ClassValue<Integer> NAME_LENGTH = new ClassValue<>() {
        @Override
        protected Integer computeValue(Class<?> type) { return type.getName().length(); }
    };

    static void runtime() {
        add("locksAndAdders", () -> {
            ReadWriteLock lock = new ReentrantReadWriteLock();
            LongAdder adder = new LongAdder();
            return () -> {
                for (int i = 0; i < N; i++) {
                    lock.readLock().lock();
                    adder.add(i);
                    lock.readLock().unlock();
                }
                return adder.sumThenReset();
            };
        });
        add("references", () -> () -> {
            long sum = 0;
            for (int i = 0; i < N; i++) {
                WeakReference<Object> reference = new WeakReference<>(NAME_LENGTH);
                sink = reference;
                sum += NAME_LENGTH.get(reference.get().getClass());
                reference.clear();
            }
            return sum;
        });
        add("reflectiveArrays", () -> {
            Object[] arrays = {ints(N), words(N)};
            return () -> {
                long sum = 0;
                for (int i = 0; i < N; i++) sum += java.lang.reflect.Array.get(arrays[i & 1], i).hashCode();
                return sum;
            };
        });
        add("deepCaller", () -> {
            StackWalker walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
            return () -> nested(2000, () -> {
                long sum = 0;
                for (int i = 0; i < 100; i++) sum += walker.getCallerClass().getName().length();
                return sum;
            });
        });
        add("threadInfo", () -> {
            Thread last = null;
            for (int i = 0; i < 300; i++) last = Thread.ofPlatform().daemon().start(() -> { while (true) LockSupport.park(); });
            long id = last.threadId();
            return () -> ManagementFactory.getThreadMXBean().getThreadInfo(id, 5).getThreadId() == id ? 1 : 0;
        });
        add("defineClass", () -> {
            byte[] code = Breadth.class.getResourceAsStream("Breadth$Turns.class").readAllBytes();
            return () -> MethodHandles.lookup().defineHiddenClass(code, true).lookupClass().getDeclaredFields().length;
        });
    }

    static final VectorSpecies<Byte> BYTES = ByteVector.SPECIES_64;
    static final VectorSpecies<Integer> INTS = IntVector.SPECIES_256;
    static final VectorSpecies<Double> DOUBLES = DoubleVector.SPECIES_PREFERRED;

    static void vectors() {
        add("vectorWiden", () -> {
            byte[] a = bytes(4096), b = bytes(4096);
            return () -> {
                IntVector sum = IntVector.zero(INTS);
                for (int i = 0; i < a.length; i += BYTES.length()) {
                    var left = ByteVector.fromArray(BYTES, a, i).convertShape(VectorOperators.B2I, INTS, 0);
                    sum = sum.add(left.mul(ByteVector.fromArray(BYTES, b, i).convertShape(VectorOperators.B2I, INTS, 0)));
                }
                return sum.reduceLanes(VectorOperators.ADD);
            };
        });
        add("vectorMasked", () -> {
            double[] xs = Arrays.copyOf(doubles(), N - 3), out = new double[N - 3];
            return () -> {
                for (int i = 0; i < xs.length; i += DOUBLES.length()) {
                    VectorMask<Double> mask = DOUBLES.indexInRange(i, xs.length);
                    DoubleVector x = DoubleVector.fromArray(DOUBLES, xs, i, mask);
                    x.blend(x.mul(x), x.lt(10)).intoArray(out, i, mask);
                }
                return rounded(out[N - 4]);
            };
        });
        add("vectorSegment", () -> {
            MemorySegment segment = Arena.ofAuto().allocateFrom(JAVA_INT, ints(4096));
            return () -> {
                IntVector most = IntVector.zero(INTS);
                for (long at = 0; at < segment.byteSize(); at += INTS.vectorByteSize()) {
                    most = most.max(IntVector.fromMemorySegment(INTS, segment, at, ByteOrder.nativeOrder()));
                }
                return most.reduceLanes(VectorOperators.MAX);
            };
        });
        add("vectorFilter", () -> {
            int[] xs = ints(4096), out = new int[4096 + 8];
            return () -> {
                int count = 0;
                for (int i = 0; i < xs.length; i += INTS.length()) {
                    IntVector x = IntVector.fromArray(INTS, xs, i);
                    VectorMask<Integer> wanted = x.lt(0);
                    x.compress(wanted).intoArray(out, count);
                    count += wanted.trueCount();
                }
                return count + out[99];
            };
        });
        add("vectorGather", () -> {
            int[] table = ints(256), indices = IntStream.of(ints(4096)).map(x -> x & 255).toArray();
            return () -> {
                IntVector sum = IntVector.zero(INTS);
                for (int i = 0; i < indices.length; i += INTS.length()) sum = sum.add(IntVector.fromArray(INTS, table, 0, indices, i));
                return sum.reduceLanes(VectorOperators.ADD);
            };
        });
    }
}
