//! Copying, comparing and searching arrays, and the kernels beneath `String`.

use derny_classfile::{Kind, access};
use derny_vm::base::options::flags;
use derny_vm::code::leaves::Leaf;
use derny_vm::model::classes::class::offsets as class;
use derny_vm::model::classes::{Class, ClassRef, Shape, Trait};
use derny_vm::model::object::layout::{LENGTH_OFFSET, array_base};
use derny_vm::runtime::objects::array_copy::PIECE;
use smallvec::SmallVec;

use super::{Intrinsic, SLOW_PROBABILITY};
use crate::builder::Builder;
use crate::ir::{Access, Assumption, Binary, Node, NodeId, Op, Place, Question, Ty, Unary};
use crate::simplify::{Condition, field_access};

/// An object with more fields than this is cloned by the runtime.
const MOST_CLONED_FIELDS: usize = 24;
/// A copy of a constant length up to this takes no call.
const MOST_COPIED_SINGLY: i64 = 4;
/// Well short of the length for which `StringUTF16` throws.
const LONGEST_UTF16_COPY: i64 = 1 << 29;

/// An array, and a byte offset from its start.
type Pointer = [NodeId; 2];

impl Builder<'_> {
    pub(super) fn array_intrinsic(&mut self, holder: &str, call: &mut Intrinsic) -> Option<Option<NodeId>> {
        let (name, descriptor) = (call.method.name(), call.method.descriptor());
        let reads_bytes = matches!(name, "equals" | "indexOfChar" | "hasNegatives" | "getChar" | "putChar");
        if reads_bytes && holder.starts_with("java/lang/String") && self.may_be_probed(call.method) {
            return None;
        }
        let result = match (holder, name, call.arguments) {
            ("java/lang/System", "arraycopy", &[source, from, target, to, count]) => {
                return self.array_copy(call, source, from, target, to, count);
            }
            ("java/lang/Object", "clone", &[original]) => self.clone_object(call, original)?,
            ("java/lang/reflect/Array", "newArray", &[component, length]) => {
                let array = self.reflective_array(call, component, length);
                self.report_allocation(array)
            }
            ("java/lang/reflect/Array", "getLength", &[array]) => self.length_of_any(call, array),
            ("jdk/internal/util/Preconditions", "checkIndex", &[index, length, _]) => {
                self.require_natural(call, length);
                self.require(call, Condition::that(Question::Below, &[index, length]));
                index
            }
            // A program with one UTF-16 string has this in every loop over chars, too rarely run to be inlined.
            ("java/lang/String", "checkIndex", &[index, length]) => {
                self.require_natural(call, length);
                self.require(call, Condition::that(Question::Below, &[index, length]));
                return Some(None);
            }
            ("jdk/internal/util/ArraysSupport", "vectorizedMismatch", &[first, ours, second, theirs, count, shift]) => {
                self.fall_back_if_sampled(call, &[first, second]);
                self.checkpoint();
                let count = self.s.convert(Ty::Long, count);
                let size = self.s.binary(Binary::Shl, count, shift);
                let offset = self.leaf(Leaf::Mismatch, None, &[[first, ours], [second, theirs]], &[size]);
                // -1 stays -1, which to the caller means "no difference, and nothing left to compare".
                let index = self.s.binary(Binary::Shr, offset, shift);
                self.s.convert(Ty::Int, index)
            }
            ("java/lang/StringLatin1" | "java/lang/StringUTF16", "equals", &[first, second]) => {
                self.equal_bytes(call, first, second)
            }
            ("java/lang/StringLatin1", "indexOfChar", &[bytes, wanted, from, end]) => {
                self.find_byte(call, bytes, wanted, from, end)
            }
            ("java/lang/StringCoding", "hasNegatives", &[bytes, from, count]) => {
                let start = self.checked_range(call, bytes, from, count, 0);
                let size = self.widen(count);
                let answer = self.leaf(Leaf::HasNegatives, None, &[start], &[size]);
                self.s.convert(Ty::Int, answer)
            }
            ("java/lang/StringLatin1", "inflate", &[source, from, target, to, count]) => {
                let kind = if descriptor == "([BI[CII)V" { Kind::Char } else { Kind::Byte };
                let source = self.checked_range(call, source, from, count, 0);
                let target = self.checked_chars(call, target, kind, to, count);
                self.report_chars(call, true, target[0], to, count);
                let count = self.widen(count);
                self.leaf(Leaf::Inflate, Some(kind), &[target, source], &[count]);
                return Some(None);
            }
            ("java/lang/StringUTF16", "compress", &[source, from, target, to, count]) => {
                let kind = if descriptor == "([CI[BII)I" { Kind::Char } else { Kind::Byte };
                let source = self.checked_chars(call, source, kind, from, count);
                let (target, wide) = (self.checked_range(call, target, to, count, 0), self.widen(count));
                self.report_chars(call, false, source[0], from, count);
                let (copied, zero) =
                    (self.leaf(Leaf::Compress, Some(Kind::Byte), &[target, source], &[wide]), self.s.graph.int(0));
                // Older releases give zero for a char that does not fit. This method came with the change to its index.
                match call.method.class().declared_method("coderFromArrayLen", "([BI)B") {
                    Some(_) => self.s.convert(Ty::Int, copied),
                    None => self.s.select(&Condition::that(Question::Equal, &[copied, wide]), count, zero),
                }
            }
            ("java/lang/StringUTF16", "toBytes", &[chars, from, count]) if descriptor == "([CII)[B" => {
                self.chars_as_bytes(call, chars, from, count)
            }
            ("java/lang/StringUTF16", "getChar", &[bytes, index]) => {
                let access = self.char_in_bytes(call, bytes, index);
                self.s.load(access, &[bytes, index])
            }
            ("java/lang/StringUTF16", "putChar", &[bytes, index, value]) => {
                let access = self.char_in_bytes(call, bytes, index);
                self.s.store(access, value, &[bytes, index]);
                return Some(None);
            }
            _ => return None,
        };
        Some(Some(result))
    }

    /// For a method that copies between a string's bytes and an array, which may be the program's chars.
    fn report_chars(&mut self, call: &mut Intrinsic, is_write: bool, chars: NodeId, from: NodeId, count: NodeId) {
        let ranges = self.sampled_ranges(Kind::Char).filter(|_| call.method.descriptor().contains("[C"));
        match ranges.map(|both| both[usize::from(is_write)]).filter(|probes| !probes.is_empty()) {
            Some(probes) => self.report_sampled_range(&probes, chars, from, count),
            None => self.fall_back_if_method_is_sampled(call),
        }
    }

    fn array_class(&self, array: NodeId) -> Option<ClassRef> {
        self.s.info(array).class.filter(|class| class.is_array())
    }

    fn length_of_any(&mut self, call: &mut Intrinsic, array: NodeId) -> NodeId {
        self.checkpoint();
        self.require_non_null(call, array);
        if self.array_class(array).is_some() {
            return self.s.load_length(array);
        }
        let class = self.s.load_class(array);
        let component = self.s.load_metadata(class, Kind::Int, class::COMPONENT);
        let is_instance = self.s.compare_with(Question::Equal, component, 0);
        self.require(call, is_instance.negated());
        self.s.load(Access { is_unchecked: true, ..Access::new(Place::Anywhere, Kind::Int, LENGTH_OFFSET) }, &[array])
    }

    /// A leaf keeps a safepoint waiting, so the method itself takes what is long.
    pub(super) fn require_one_piece(&mut self, call: &mut Intrinsic, count: NodeId) {
        let is_short = self.s.compare_with(Question::Below, count, PIECE as i64);
        self.require(call, is_short);
    }

    /// A non-negative int as a long.
    fn widen(&mut self, value: NodeId) -> NodeId {
        self.s.unary(Unary::Reinterpret, Ty::Long, value)
    }

    pub(super) fn require_natural(&mut self, call: &mut Intrinsic, value: NodeId) {
        let is_negative = self.s.compare_with(Question::Less, value, 0);
        self.require(call, is_negative.negated());
    }

    fn pointer(&mut self, array: NodeId, index: NodeId, shift: u32) -> Pointer {
        let index = self.widen(index);
        let offset = self.s.with_constant(Binary::Shl, index, shift.into());
        [array, self.s.with_constant(Binary::Add, offset, array_base() as i64)]
    }

    fn require_range(&mut self, call: &mut Intrinsic, length: NodeId, from: NodeId, count: NodeId) {
        self.require_natural(call, from);
        self.require_natural(call, count);
        // Two natural ints cannot overflow an unsigned sum.
        let end = self.s.binary(Binary::Add, from, count);
        self.require(call, Condition::that(Question::Below, &[length, end]).negated());
    }

    /// The start of `count` elements of an array, which are checked to exist.
    fn checked_range(
        &mut self,
        call: &mut Intrinsic,
        array: NodeId,
        from: NodeId,
        count: NodeId,
        shift: u32,
    ) -> Pointer {
        self.checkpoint();
        self.require_non_null(call, array);
        let length = self.s.load_length(array);
        self.require_range(call, length, from, count);
        self.pointer(array, from, shift)
    }

    /// How many chars an array of chars, or of bytes that are taken in pairs, holds.
    fn char_count(&mut self, call: &mut Intrinsic, array: NodeId, kind: Kind) -> NodeId {
        self.require_non_null(call, array);
        let length = self.s.load_length(array);
        self.s.with_constant(Binary::Shr, length, (kind == Kind::Byte).into())
    }

    fn checked_chars(
        &mut self,
        call: &mut Intrinsic,
        array: NodeId,
        kind: Kind,
        from: NodeId,
        count: NodeId,
    ) -> Pointer {
        let length = self.char_count(call, array, kind);
        self.require_range(call, length, from, count);
        self.pointer(array, from, 1)
    }

    fn char_in_bytes(&mut self, call: &mut Intrinsic, bytes: NodeId, index: NodeId) -> Access {
        let length = self.char_count(call, bytes, Kind::Byte);
        self.require(call, Condition::that(Question::Below, &[index, length]));
        // The place is the array's, whatever the width of the access. So whoever matches accesses compares kinds too.
        Access { place: Place::elements(Kind::Byte), is_unchecked: true, ..Access::element(Kind::Char) }
    }

    fn leaf(&mut self, leaf: Leaf, writes: Option<Kind>, pointers: &[Pointer], rest: &[NodeId]) -> NodeId {
        let inputs: SmallVec<[NodeId; 6]> = pointers.iter().flatten().chain(rest).copied().collect();
        self.s.add(Node::new(Op::Leaf(leaf, writes), Ty::Long, &inputs))
    }

    fn copy_elements(&mut self, kind: Kind, target: Pointer, source: Pointer, count: NodeId) {
        let leaf = if kind == Kind::Reference { Leaf::CopyReferences } else { Leaf::CopyBytes };
        let count = self.widen(count);
        let size = self.s.with_constant(Binary::Shl, count, kind.size().ilog2().into());
        self.leaf(leaf, Some(kind), &[target, source], &[size]);
    }

    fn array_copy(
        &mut self,
        call: &mut Intrinsic,
        source: NodeId,
        from: NodeId,
        target: NodeId,
        to: NodeId,
        count: NodeId,
    ) -> Option<Option<NodeId>> {
        let kind = self.array_class(target).or(self.array_class(source))?.element_kind();
        let [reads, writes] = self.hooks_of_copy(kind)?;
        self.checkpoint();
        for array in [source, target] {
            self.require_non_null(call, array);
            self.require(call, Condition::instance(array, Class::primitive_array(kind), false, false));
        }
        self.require_one_piece(call, count);
        let shift = kind.size().ilog2();
        let (start, end) =
            (self.checked_range(call, source, from, count, shift), self.checked_range(call, target, to, count, shift));
        if kind == Kind::Reference {
            let fits = Condition::that(Question::Subtype, &[self.s.load_class(source), self.s.load_class(target)]);
            if !self.is_probing() && !self.s.is_dead && !matches!(self.s.decide(fits.clone()), Ok(true)) {
                let count = self.widen(count);
                let size = self.s.with_constant(Binary::Shl, count, shift.into());
                let outcome = self.leaf(Leaf::CopyCheckedReferences, Some(kind), &[end, start], &[size]);
                let is_done = self.s.compare_with(Question::Equal, outcome, 0);
                self.fall_back_unless(call, is_done, SLOW_PROBABILITY);
                return Some(None);
            }
            self.fall_back_unless(call, fits, SLOW_PROBABILITY);
            // An array that fits a flat one is flat too.
            self.fall_back_if_has(call, source, Trait::Flat);
        }
        match self.sampled_ranges(kind) {
            Some([reads, writes]) => {
                self.report_sampled_range(&reads, source, from, count);
                self.report_sampled_range(&writes, target, to, count);
            }
            None => self.fall_back_if_sampled(call, &[source, target]),
        }
        self.report_range(&reads, source, from, count);
        self.report_range(&writes, target, to, count);
        match self
            .s
            .graph
            .bits(count)
            .filter(|count| (0..=MOST_COPIED_SINGLY).contains(count) && kind != Kind::Reference)
        {
            Some(count) => self.copy_singly(kind, [source, from], [target, to], count),
            None => self.copy_elements(kind, end, start, count),
        }
        Some(None)
    }

    /// Each array comes with an index. The ranges may overlap, so all elements are read first.
    fn copy_singly(&mut self, kind: Kind, source: [NodeId; 2], target: [NodeId; 2], count: i64) {
        let first = Access { is_unchecked: true, ..Access::element(kind) };
        let accesses = (0..count as i32).map(|index| Access { offset: first.offset + (index << first.scale), ..first });
        let values = Vec::from_iter(accesses.clone().map(|access| self.s.load(access, &source)));
        accesses.zip(values).for_each(|(access, value)| self.s.store(access, value, &target));
    }

    fn clone_object(&mut self, call: &mut Intrinsic, original: NodeId) -> Option<NodeId> {
        if let Some(kind) = self.array_class(original).map(|class| class.element_kind()) {
            let ranges = self.sampled_ranges(kind);
            if ranges.is_none() {
                self.fall_back_if_sampled(call, &[original]);
            }
            self.fall_back_if_has(call, original, Trait::Flat);
            let (class, length, zero) =
                (self.s.load_class(original), self.s.load_length(original), self.s.graph.int(0));
            self.require_one_piece(call, length);
            let copy = self.allocate_array(class, kind, length);
            let info = self.s.info(original);
            self.s.graph.refine(copy, info);
            for (probes, array) in ranges.into_iter().flatten().zip([original, copy]) {
                self.report_sampled_range(&probes, array, zero, length);
            }
            let [target, source] = [copy, original].map(|array| self.pointer(array, zero, 0));
            self.copy_elements(kind, target, source, length);
            return Some(copy);
        }
        let is_plain = |class: &ClassRef| {
            class.has(Trait::Cloneable) && class.has(Trait::PlainAllocation) && class.shape == Shape::Instance
        };
        let info = self.s.info(original);
        let is_leaf = |class: &ClassRef| flags().use_hierarchy && !class.is_interface() && !class.has_subtypes();
        let class = info.exact_class().or(info.class.filter(is_leaf)).filter(is_plain)?;
        // The runtime registers a copy that has a finalizer.
        (!class.has(Trait::Finalizer)).then_some(())?;
        let fields: Vec<_> = class.stored_fields().collect();
        let synchronizes = self.hears_synchronization() && fields.iter().any(|field| field.is(access::VOLATILE));
        (fields.len() <= MOST_CLONED_FIELDS && !synchronizes).then(|| self.fall_back_if_sampled(call, &[original]))?;
        if info.exact_class().is_none() {
            self.s.graph.assume(Assumption::NoSubtypes(class));
        }
        let copy = self.allocate_instance(class);
        for access in fields.into_iter().map(field_access) {
            let value = self.s.load(access, &[original]);
            self.s.store(access, value, &[copy]);
        }
        Some(copy)
    }

    fn reflective_array(&mut self, call: &mut Intrinsic, mirror: NodeId, length: NodeId) -> NodeId {
        self.require_non_null(call, mirror);
        self.require_natural(call, length);
        let component = self.class_behind(mirror);
        let known = self.s.graph.known_class(component).and_then(|component| component.existing_array());
        if let Some(array) = known {
            let class = self.s.graph.class_constant(array);
            return self.allocate_array(class, array.stored_element_kind(), length);
        }
        let kind = self.s.load_metadata(component, Kind::Byte, class::KIND);
        // The array class may be missing now and there later, which only costs a call.
        let array = self.s.load(
            Access { is_unchecked: true, ..Access::new(Place::Anywhere, Kind::Int, class::ARRAY_CLASS as usize) },
            &[component],
        );
        for condition in [
            self.s.compare_with(Question::Equal, kind, Kind::Reference as i64),
            self.s.compare_with(Question::Equal, array, 0).negated(),
        ] {
            self.fall_back_unless(call, condition, SLOW_PROBABILITY);
        }
        if self.may_meet_values() && !self.s.is_dead {
            let traits = self.s.load_metadata(component, Kind::Int, class::TRAITS);
            let value_bit = self.s.with_constant(Binary::And, traits, Trait::Value as i64);
            let has_identity = self.s.compare_with(Question::Equal, value_bit, 0);
            self.fall_back_unless(call, has_identity, SLOW_PROBABILITY);
        }
        self.allocate_array(array, Kind::Reference, length)
    }

    fn chars_as_bytes(&mut self, call: &mut Intrinsic, chars: NodeId, from: NodeId, count: NodeId) -> NodeId {
        let source = self.checked_range(call, chars, from, count, 1);
        let is_short = self.s.compare_with(Question::Less, count, LONGEST_UTF16_COPY);
        self.require(call, is_short);
        self.report_chars(call, false, chars, from, count);
        let class = self.s.graph.class_constant(Class::primitive_array(Kind::Byte));
        let (size, zero) = (self.s.with_constant(Binary::Shl, count, 1), self.s.graph.int(0));
        let bytes = self.allocate_array(class, Kind::Byte, size);
        let target = self.pointer(bytes, zero, 0);
        self.copy_elements(Kind::Byte, target, source, size);
        bytes
    }

    fn equal_bytes(&mut self, call: &mut Intrinsic, first: NodeId, second: NodeId) -> NodeId {
        self.checkpoint();
        let [ours, theirs] = [first, second].map(|array| {
            self.require_non_null(call, array);
            self.s.load_length(array)
        });
        let zero = self.s.graph.int(0);
        self.return_unless(call, Condition::that(Question::Equal, &[ours, theirs]), 0.5, zero);
        let (pointers, size) = ([first, second].map(|array| self.pointer(array, zero, 0)), self.widen(ours));
        let offset = self.leaf(Leaf::Mismatch, None, &pointers, &[size]);
        let is_same = self.s.compare_with(Question::Less, offset, 0);
        self.s.boolean(&is_same)
    }

    fn find_byte(&mut self, call: &mut Intrinsic, bytes: NodeId, wanted: NodeId, from: NodeId, end: NodeId) -> NodeId {
        let (absent, fits) = (self.s.graph.int(-1), self.s.compare_with(Question::Below, wanted, 256));
        self.return_unless(call, fits, SLOW_PROBABILITY, absent);
        let count = self.s.binary(Binary::Sub, end, from);
        let (start, size) = (self.checked_range(call, bytes, from, count, 0), self.widen(count));
        let offset = self.leaf(Leaf::FindByte, None, &[start], &[size, wanted]);
        let offset = self.s.convert(Ty::Int, offset);
        let (index, is_absent) =
            (self.s.binary(Binary::Add, from, offset), self.s.compare_with(Question::Less, offset, 0));
        self.s.select(&is_absent, absent, index)
    }
}
