//! The Rust functions that generated code calls directly, by C's convention and through one table.
//!
//! Apart from the first two they neither collect nor throw, so a call of one needs no frame state. None takes more
//! arguments than go in registers.

use derny_base::memory::{PRIMITIVE_ARRAY_TABLE, TABLES};

crate::entries::listed! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub enum Leaf {
        RunEntry,
        Poll,
        /// `(thread)`: brings back the newest frames of the continuation that is being entered, and gives their link.
        Resume,
        /// `(thread, link)`: brings back the frames that follow a link with the return barrier.
        Thaw,
        /// `==` on two references, which may be values.
        AreSame,
        FloatRemainder,
        DoubleRemainder,
        /// `Math`'s functions of these names, which every tier calls.
        Exp,
        Log,
        Pow,
        /// `Float`'s conversions to and from half precision, likewise.
        ToHalf,
        FromHalf,
        NanoTime,
        CurrentTimeMillis,
        /// `(to, from, bytes)`.
        CopyBytes,
        /// `(to, from, bytes)`, with the write barrier.
        CopyReferences,
        /// The same for arrays whose classes may not fit. Gives -1 if it has left the work to `System.arraycopy`.
        CopyCheckedReferences,
        /// `(to, from, bytes)`, for `Unsafe`.
        CopyMemory,
        /// `(to, bytes, byte)`, for `Unsafe`.
        SetMemory,
        /// `(first, second, bytes)`: the offset of the first difference, or -1.
        Mismatch,
        /// `(start, bytes, byte)`: the offset of the byte, or -1.
        FindByte,
        /// `(start, bytes)`: whether any byte has its high bit set.
        HasNegatives,
        /// `(to, from, count)`: widens bytes to chars.
        Inflate,
        /// `(to, from, count)`: narrows chars to bytes while they fit, and gives how many did.
        Compress,

        // These stand for whole methods of the library: they take its arguments, and may decline.
        CompareLatin1,
        CompareUtf16,
        CompareLatin1WithUtf16,
        FindLatin1,
        FindUtf16,
        FindLatin1InUtf16,
        FindChar,
        Utf16ToChars,
        HashLatin1,
        HashElements,
        CountAscii,
        CountNonZeroAscii,
        CharsToAscii,
        CharsToLatin1,
        Utf16ToLatin1,
        EncodeBase64,
        DecodeBase64,
        Crc32OfByte,
        Crc32cOfArray,
        Crc32cOfMemory,
        Md5Block,
        Sha1Block,
        Sha256Block,
        Sha512Block,
        EncryptBlock,
        DecryptBlock,
        EncryptEach,
        DecryptEach,
        EncryptChained,
        DecryptChained,
        CryptByCounter,
        HashBlock,
        HashBlocks,
        ChaChaBlocks,
        Poly1305Blocks,
        MlKemTransform,
        MlKemTransformBack,
        MlKemMultiply,
        MlDsaTransform,
        MlDsaTransformBack,
        SortInts,
        SortLongs,
        SortFloats,
        SortDoubles,
        Multiply,
        Square,
        MultiplyAdd,
        MontgomeryMultiply,
        MontgomerySquare,
    }
}

const _: () = assert!(TABLES.start + 8 * Leaf::ALL.len() <= PRIMITIVE_ARRAY_TABLE, "the leaves' table is full");

impl Leaf {
    /// Whether all that it does is to give a result.
    pub fn is_pure(self) -> bool {
        matches!(self, Leaf::AreSame | Leaf::Exp | Leaf::Log | Leaf::Pow | Leaf::ToHalf | Leaf::FromHalf)
    }

    pub fn table_address(self) -> usize {
        TABLES.start + 8 * self as usize
    }
}
