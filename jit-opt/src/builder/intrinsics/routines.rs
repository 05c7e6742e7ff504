//! Library methods that a leaf stands in for as a whole. The leaf takes the method's arguments and makes its own
//! checks; if it declines, the method is called.

use std::arch::is_x86_feature_detected as has;

use derny_classfile::Kind::{self, Byte, Char, Double, Float, Int, Long, Short};
use derny_vm::base::options::flags;
use derny_vm::code::leaves::Leaf;
use derny_vm::model::classes::{Class, MethodRef};
use derny_vm::probes;
use derny_vm::runtime::leaves;
use derny_vm::runtime::leaves::COUNTER_PAD_USED;

use super::{Intrinsic, SLOW_PROBABILITY};
use crate::builder::Builder;
use crate::ir::{Binary, Node, NodeId, Op, Question, Ty};
use crate::simplify::field_access;
use derny_vm::base::cpu::cpu;

/// A leaf's arguments all go in registers. Any further one is of no use to it.
const MOST_ARGUMENTS: usize = 6;

#[derive(Clone, Copy)]
struct Routine {
    leaf: Leaf,
    /// A leaf may write arrays that it finds through the receiver too, but only of this kind.
    writes: Option<Kind>,
}

/// The crates behind some leaves choose instructions by themselves, so those are used only where anything is allowed.
fn is_allowed(leaf: Leaf) -> bool {
    use Leaf::*;
    let (flags, is_unrestricted) = (flags(), cpu().has_avx2);
    match leaf {
        Crc32OfByte | Crc32cOfArray | Crc32cOfMemory => flags.checksum_intrinsics,
        Md5Block | Sha1Block | Sha256Block | Sha512Block => flags.digest_intrinsics && is_unrestricted,
        EncryptBlock | DecryptBlock | EncryptEach | DecryptEach | EncryptChained | DecryptChained | CryptByCounter
        | HashBlock | HashBlocks => flags.cipher_intrinsics && is_unrestricted && has!("aes"),
        ChaChaBlocks | Poly1305Blocks | MlKemTransform | MlKemTransformBack | MlKemMultiply | MlDsaTransform
        | MlDsaTransformBack => flags.cipher_intrinsics && is_unrestricted,
        SortInts | SortLongs | SortFloats | SortDoubles => flags.sort_intrinsics,
        Multiply | Square | MultiplyAdd | MontgomeryMultiply | MontgomerySquare => flags.big_integer_intrinsics,
        EncodeBase64 | DecodeBase64 => flags.base64_intrinsics && is_unrestricted,
        HashLatin1 | HashElements => flags.string_intrinsics && is_unrestricted,
        _ => flags.string_intrinsics,
    }
}

fn routine_for(method: MethodRef) -> Option<Routine> {
    let holder = method.class();
    let (package, class) = holder.name().rsplit_once('/')?;
    let (reads, writes) = (|leaf| Routine { leaf, writes: None }, |leaf, kind| Routine { leaf, writes: Some(kind) });
    let method = (class, method.name(), method.descriptor());
    Some(match package {
        "java/lang" => match method {
            ("StringLatin1", "compareTo", "([B[BII)I") => reads(Leaf::CompareLatin1),
            ("StringLatin1", "compareToUTF16Values", "([B[BII)I") => reads(Leaf::CompareLatin1WithUtf16),
            ("StringLatin1", "indexOf", "([BI[BII)I") => reads(Leaf::FindLatin1),
            ("StringLatin1", "hashCode", "([B)I") => reads(Leaf::HashLatin1),
            ("StringUTF16", "compareValues", "([B[BII)I") => reads(Leaf::CompareUtf16),
            ("StringUTF16", "indexOfUnsafe", "([BI[BII)I") => reads(Leaf::FindUtf16),
            ("StringUTF16", "indexOfLatin1Unsafe", "([BI[BII)I") => reads(Leaf::FindLatin1InUtf16),
            ("StringUTF16", "indexOfChar", "([BIII)I") => reads(Leaf::FindChar),
            ("StringUTF16", "getChars", "([BII[CI)V") => writes(Leaf::Utf16ToChars, Char),
            ("StringCoding", "countPositives", "([BII)I") => reads(Leaf::CountAscii),
            ("StringCoding", "countNonZeroAsciiLatin1", "([BII)I") => reads(Leaf::CountNonZeroAscii),
            ("StringCoding", "implEncodeISOArray", "([BI[BII)I") => writes(Leaf::Utf16ToLatin1, Byte),
            ("StringCoding", "implEncodeAsciiArray", "([CI[BII)I") => writes(Leaf::CharsToAscii, Byte),
            _ => return None,
        },
        "java/math" => match method {
            ("BigInteger", "implMultiplyToLen", "([II[II[I)[I") => writes(Leaf::Multiply, Int),
            ("BigInteger", "implSquareToLen", "([II[II)[I") => writes(Leaf::Square, Int),
            ("BigInteger", "implMulAdd", "([I[IIII)I") => writes(Leaf::MultiplyAdd, Int),
            ("BigInteger", "implMontgomeryMultiply", "([I[I[IIJ[I)[I") => writes(Leaf::MontgomeryMultiply, Int),
            ("BigInteger", "implMontgomerySquare", "([I[IIJ[I)[I") => writes(Leaf::MontgomerySquare, Int),
            _ => return None,
        },
        "sun/security/provider" => match method {
            ("MD5", "implCompress0", "([BI)V") => writes(Leaf::Md5Block, Int),
            ("SHA", "implCompress0", "([BI)V") => writes(Leaf::Sha1Block, Int),
            ("SHA2", "implCompress0", "([BI)V") => writes(Leaf::Sha256Block, Int),
            ("ML_DSA", "implDilithiumAlmostNtt", "([I[I)I") => writes(Leaf::MlDsaTransform, Int),
            ("ML_DSA", "implDilithiumAlmostInverseNtt", "([I[I)I") => writes(Leaf::MlDsaTransformBack, Int),
            ("SHA5", "implCompress0", "([BI)V") => writes(Leaf::Sha512Block, Long),
            _ => return None,
        },
        "com/sun/crypto/provider" => match method {
            ("AESCrypt", "implEncryptBlock", "([BI[BI)V") => writes(Leaf::EncryptBlock, Byte),
            ("AESCrypt", "implDecryptBlock", "([BI[BI)V") => writes(Leaf::DecryptBlock, Byte),
            ("CipherBlockChaining", "implEncrypt", "([BII[BI)I") => writes(Leaf::EncryptChained, Byte),
            ("CipherBlockChaining", "implDecrypt", "([BII[BI)I") => writes(Leaf::DecryptChained, Byte),
            ("ElectronicCodeBook", "implECBEncrypt", "([BII[BI)I") => writes(Leaf::EncryptEach, Byte),
            ("ElectronicCodeBook", "implECBDecrypt", "([BII[BI)I") => writes(Leaf::DecryptEach, Byte),
            ("ML_KEM", "implKyberNtt", "([S[S)I") => writes(Leaf::MlKemTransform, Short),
            ("ML_KEM", "implKyberInverseNtt", "([S[S)I") => writes(Leaf::MlKemTransformBack, Short),
            ("ML_KEM", "implKyberNttMult", "([S[S[S[S)I") => writes(Leaf::MlKemMultiply, Short),
            ("CounterMode", "implCrypt", "([BII[BI)I") => writes(Leaf::CryptByCounter, Byte),
            ("ChaCha20Cipher", "implChaCha20Block", "([I[B)I") => writes(Leaf::ChaChaBlocks, Byte),
            ("Poly1305", "processMultipleBlocks", "([BII[J[J)V") => writes(Leaf::Poly1305Blocks, Long),
            ("GHASH", "processBlock", "([BI[J[J)V") => writes(Leaf::HashBlock, Long),
            ("GHASH", "processBlocks", "([BII[J[J)V") => writes(Leaf::HashBlocks, Long),
            _ => return None,
        },
        "java/util" | "java/util/zip" | "jdk/internal/util" | "sun/nio/cs" => match method {
            ("Base64$Encoder", "encodeBlock", "([BII[BIZ)V") => writes(Leaf::EncodeBase64, Byte),
            ("Base64$Decoder", "decodeBlock", "([BII[BIZZ)I") => writes(Leaf::DecodeBase64, Byte),
            ("DualPivotQuicksort", "sort", descriptor) => {
                match descriptor.strip_prefix("(Ljava/util/DualPivotQuicksort$Sorter;")? {
                    "[IIII)V" => writes(Leaf::SortInts, Int),
                    "[JIII)V" => writes(Leaf::SortLongs, Long),
                    "[FIII)V" => writes(Leaf::SortFloats, Float),
                    "[DIII)V" => writes(Leaf::SortDoubles, Double),
                    _ => return None,
                }
            }
            ("CRC32", "update", "(II)I") => reads(Leaf::Crc32OfByte),
            ("CRC32C", "updateBytes", "(I[BII)I") => reads(Leaf::Crc32cOfArray),
            ("CRC32C", "updateDirectByteBuffer", "(IJII)I") => reads(Leaf::Crc32cOfMemory),
            ("ArraysSupport", "vectorizedHashCode", "(Ljava/lang/Object;IIII)I") => reads(Leaf::HashElements),
            ("ISO_8859_1$Encoder", "implEncodeISOArray", "([CI[BII)I") => writes(Leaf::CharsToLatin1, Byte),
            _ => return None,
        },
        _ => return None,
    })
}

impl Builder<'_> {
    /// A caller that is not optimized calls the method itself, so that tries its leaf first too. Says whether the method's
    /// own code can still be reached.
    pub(in crate::builder) fn try_routine_at_entry(&mut self, arguments: &[NodeId]) -> bool {
        let mut call = Intrinsic { method: self.method(), arguments, fallbacks: Vec::new(), exits: Vec::new() };
        let is_tried = call.method.class().loader.is_boot() && flags().use_intrinsics && !probes::has_tools();
        let Some(result) = is_tried.then(|| self.routine_intrinsic(&mut call)).flatten() else { return true };
        call.exits.extend(self.exit_with(result));
        for exit in call.exits {
            self.s.enter(exit.block);
            self.end_block(Op::Return, exit.result.as_slice());
        }
        self.enter_fallback(&call.fallbacks)
    }

    pub(super) fn routine_intrinsic(&mut self, call: &mut Intrinsic) -> Option<Option<NodeId>> {
        let routine =
            routine_for(call.method).filter(|found| is_allowed(found.leaf) && leaves::has_its_fields(found.leaf))?;
        let arguments = call.arguments;
        self.fall_back_if_method_is_sampled(call);
        if routine.leaf == Leaf::Multiply {
            return Some(Some(self.multiply_magnitudes(call, routine)));
        }
        if routine.leaf == Leaf::CompareLatin1
            && let Some(result) = self.compare_first_words(call)
        {
            return Some(Some(result));
        }
        let ignores_receiver = matches!(routine.leaf, Leaf::EncodeBase64 | Leaf::DecodeBase64);
        let result = self.run_routine(call, routine, &arguments[usize::from(ignores_receiver)..]);
        Some(match routine.leaf {
            Leaf::Square => Some(arguments[2]),
            // The library has made the product long enough before it calls these.
            Leaf::MontgomeryMultiply | Leaf::MontgomerySquare => arguments.last().copied(),
            Leaf::CryptByCounter => {
                self.s.store(field_access(COUNTER_PAD_USED.field()), result, &arguments[..1]);
                Some(arguments[3])
            }
            _ => (call.method.result_kind() != Kind::Void).then_some(result),
        })
    }

    fn run_routine(&mut self, call: &mut Intrinsic, routine: Routine, arguments: &[NodeId]) -> NodeId {
        self.checkpoint();
        let inputs = &arguments[..arguments.len().min(MOST_ARGUMENTS)];
        let outcome = self.s.add(Node::new(Op::Leaf(routine.leaf, routine.writes), Ty::Long, inputs));
        let is_done = self.s.compare_with(Question::Less, outcome, 0).negated();
        // Passes may go back to a guard's state from later on, which would repeat what the leaf has written.
        match routine.writes {
            Some(_) => self.fall_back_unless(call, is_done, SLOW_PROBABILITY),
            None => self.require(call, is_done),
        }
        self.s.convert(Ty::Int, outcome)
    }

    /// In JDK 17 the method itself allocates the product, if it is given none.
    fn multiply_magnitudes(&mut self, call: &mut Intrinsic, routine: Routine) -> NodeId {
        let mut arguments = call.arguments.to_vec();
        let length = self.s.binary(Binary::Add, arguments[1], arguments[3]);
        self.require_natural(call, length);
        if self.s.is_dead {
            return arguments[4];
        }
        let is_missing = self.s.is_null(arguments[4]);
        let [missing, given] = self.branch(is_missing, 0.5);
        if let Some(given) = given {
            self.s.enter(given);
            self.run_routine(call, routine, &arguments);
        }
        if let Some(missing) = missing {
            if given.is_some() {
                call.exits.extend(self.exit_with(Some(arguments[4])));
            }
            self.s.enter(missing);
            let class = self.s.graph.class_constant(Class::primitive_array(Int));
            arguments[4] = self.allocate_array(class, Int, length);
            self.run_routine(call, routine, &arguments);
        }
        arguments[4]
    }
}
