//! Most comparisons of strings are decided by their first eight bytes, which takes neither a loop nor a call.

use derny_classfile::Kind;
use derny_vm::model::object::layout::array_base;

use super::{Intrinsic, SLOW_PROBABILITY};
use crate::builder::Builder;
use crate::ir::{Access, Binary, NodeId, Place, Question, Ty, Unary};
use crate::simplify::Condition;
use derny_vm::base::cpu::cpu;

const WORD: usize = 8;
/// The share of comparisons that are assumed to need more than the first word.
const UNDECIDED: f32 = 0.2;

impl Builder<'_> {
    /// Starts `StringLatin1.compareTo`. It gives the result if the first words always decide. Otherwise it ends the
    /// call where they do, and goes on where they do not.
    pub(super) fn compare_first_words(&mut self, call: &mut Intrinsic) -> Option<NodeId> {
        let &[ours, theirs, our_count, their_count] = call.arguments else { return None };
        // Only then does an array's padding complete its first word.
        (array_base().is_multiple_of(WORD) && cpu().has_avx2).then_some(())?;
        self.checkpoint();
        [ours, theirs].into_iter().for_each(|bytes| self.require_non_null(call, bytes));
        let for_the_method = std::mem::take(&mut call.fallbacks);
        let [our_word, their_word] =
            [(ours, our_count), (theirs, their_count)].map(|(bytes, count)| self.first_word(call, bytes, count));

        let differences = self.s.binary(Binary::Xor, our_word, their_word);
        let equal_bits = self.s.unary(Unary::TrailingZeros, Ty::Int, differences);
        let equal_bytes = self.s.with_constant(Binary::Ushr, equal_bits, 3);
        let shorter = self.s.binary(Binary::Min, our_count, their_count);
        let deciding = self.s.binary(Binary::Min, equal_bytes, shorter);
        let is_decided = self.s.compare_with(Question::Less, deciding, WORD as i64);
        self.fall_back_unless(call, is_decided, UNDECIDED);

        let shift = self.s.with_constant(Binary::Shl, equal_bytes, 3);
        let [our_byte, their_byte] = [our_word, their_word].map(|word| {
            let rest = self.s.binary(Binary::Ushr, word, shift);
            let rest = self.s.convert(Ty::Int, rest);
            self.s.with_constant(Binary::And, rest, 0xff)
        });
        let by_bytes = self.s.binary(Binary::Sub, our_byte, their_byte);
        let by_lengths = self.s.binary(Binary::Sub, our_count, their_count);
        let result = self.s.select(&Condition::that(Question::Less, &[equal_bytes, shorter]), by_bytes, by_lengths);

        let undecided = std::mem::replace(&mut call.fallbacks, for_the_method);
        if undecided.is_empty() {
            return Some(result);
        }
        call.exits.extend(self.exit_with(Some(result)));
        self.enter_fallback(&undecided);
        None
    }

    /// It falls back unless the array has `count` bytes, and that is at least one.
    fn first_word(&mut self, call: &mut Intrinsic, bytes: NodeId, count: NodeId) -> NodeId {
        let (last, length) = (self.s.with_constant(Binary::Add, count, -1), self.s.load_length(bytes));
        self.fall_back_unless(call, Condition::that(Question::Below, &[last, length]), SLOW_PROBABILITY);
        self.s.load(Access { is_unchecked: true, ..Access::new(Place::Anywhere, Kind::Long, array_base()) }, &[bytes])
    }
}
