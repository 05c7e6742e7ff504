//! Decoding and the flow analyses, on methods small enough to work out by eye.

use derny_classfile::flow::Slot::{Dead, Float, Int, Long, Reference};
use derny_classfile::flow::{Blocks, Frame, FrameMaps, Liveness, monitor_depths};
use derny_classfile::opcode::*;
use derny_classfile::{BinaryOp, ClassFile, Code, CodeError, Condition, Insn, Kind, decode};

use crate::assembler::method;

fn split(file: &ClassFile) -> (Code<'_>, Blocks) {
    let code = Code::of(file, &file.methods[0].code.unwrap());
    let blocks = Blocks::of(&code).unwrap();
    (code, blocks)
}

fn frame_before(source: &str, bci: usize) -> Result<Option<Frame>, CodeError> {
    let file = method(49, source);
    let (code, blocks) = split(&file);
    let maps = FrameMaps::compute(&code, &blocks, &file.pool, file.pool.utf8(file.methods[0].descriptor), true)?;
    Ok(maps.before(&code, &blocks, &file.pool, bci))
}

#[test]
fn instructions_are_folded() {
    for (bytes, expected) in [
        (&[DLOAD_2][..], Insn::Load(Kind::Double, 2)),
        (&[WIDE, ASTORE, 1, 2], Insn::Store(Kind::Reference, 258)),
        (&[WIDE, IINC, 0, 1, 255, 0], Insn::Increment(1, -256)),
        (&[SIPUSH, 255, 254], Insn::Int(-2)),
        (&[LUSHR], Insn::Binary(Kind::Long, BinaryOp::Ushr)),
        (&[FREM], Insn::Binary(Kind::Float, BinaryOp::Rem)),
        (&[F2L], Insn::Convert(Kind::Float, Kind::Long)),
        (&[I2C], Insn::Convert(Kind::Int, Kind::Char)),
        (&[DCMPG], Insn::Compare { kind: Kind::Double, nan_is_less: false }),
        (&[IFNONNULL, 0, 9], Insn::IfZero(Kind::Reference, Condition::Ne, 9)),
        (&[IF_ICMPGT, 0, 9], Insn::IfCompare(Kind::Int, Condition::Gt, 9)),
        (&[NEWARRAY, 9], Insn::NewArray(Kind::Short)),
    ] {
        assert_eq!(decode(bytes, 0), Ok((expected, bytes.len())));
        assert!(decode(&bytes[..bytes.len() - 1], 0).is_err());
    }
}

#[test]
fn blocks_break_at_branches_and_handler_ranges() {
    let file =
        method(49, "(I)V = catch a b h | catch a c h | nop | a: iload_0 | ifeq c | b: nop | c: return | h: athrow");
    let (_, blocks) = split(&file);
    let shape: Vec<_> = blocks.iter().map(|block| (block.start, &block.successors[..], &block.handlers[..])).collect();
    assert_eq!(shape, [(0, &[1][..], &[][..]), (1, &[2, 3], &[4]), (5, &[3], &[4]), (6, &[], &[]), (7, &[], &[])]);
    assert_eq!((blocks.index_at(4), blocks[1].last), (1, 2));
}

#[test]
fn frames_track_kinds() {
    let frame = |locals: &[_], stack: &[_]| Ok(Some(Frame { locals: locals.into(), stack: stack.into() }));
    let halves = "(J[I)V = maxs 5 3 | aload_2 | lload_0 | dup2_x1 | return";
    assert_eq!(frame_before(halves, 2), frame(&[Long, Dead, Reference], &[Reference, Long, Dead]));
    assert_eq!(frame_before(halves, 3), frame(&[Long, Dead, Reference], &[Long, Dead, Reference, Long, Dead]));
    assert_eq!(frame_before("(J)V = maxs 1 2 | fconst_0 | fstore_1 | return", 2), frame(&[Dead, Float], &[]));
    assert_eq!(
        frame_before("(II)V = maxs 1 2 | iload_0 | ifeq a | aconst_null | astore_1 | a: return", 6),
        frame(&[Int, Dead], &[])
    );
    let covered = "(II)V = maxs 1 2 | catch 0 b h | fconst_0 | fstore_0 | fconst_0 | fstore_1 | b: return | h: athrow";
    assert_eq!(frame_before(covered, 5), frame(&[Dead, Int], &[Reference]));
    assert_eq!(frame_before("()V = return | return", 1), Ok(None));
    for (source, reason) in
        [("()V = pop | return", "underflow"), ("()V = nop", "code end"), ("()V = a: iconst_0 | goto a", "height")]
    {
        assert!(frame_before(source, 0).unwrap_err().reason.contains(reason));
    }
}

#[test]
fn locals_are_live_until_their_last_use() {
    let live = |source: &str, bci| {
        let file = method(49, source);
        let (code, blocks) = split(&file);
        Liveness::compute(&code, &blocks, false).live_before(&blocks, bci).iter().collect::<Vec<_>>()
    };
    let looping = "(II)V = a: iload_0 | istore 200 | iload 200 | ifeq a | iload_1 | ireturn";
    assert_eq!([0, 3, 5, 8, 9].map(|bci| live(looping, bci)), [&[0, 1][..], &[0, 1, 200], &[0, 1], &[1], &[]]);
    assert_eq!(live("(I)V = catch 0 h h | iconst_0 | istore_0 | return | h: iload_0 | ireturn", 0), [0]);
}

#[test]
fn monitors_must_balance() {
    let depths = |source: &str| {
        let file = method(49, &format!("(LT;)V = aload_0 | {source}"));
        let (code, blocks) = split(&file);
        monitor_depths(&code, &blocks)
    };
    let synchronized = "catch a b h | catch h c h | catch 0 d d | monitorenter | a: aload_0 | monitorexit | b: return \
                        | h: aload_0 | monitorexit | c: athrow | d: athrow";
    assert_eq!(depths(synchronized), Some(vec![0, 1, 0, 1, 0, 0]));
    assert_eq!(
        depths("catch a b h | monitorenter | a: nop | b: aload_0 | monitorexit | return | h: goto b"),
        Some(vec![0, 1, 1, 1])
    );
    assert_eq!(depths("monitorenter | return"), None);
    assert_eq!(depths("monitorexit | return"), None);
    assert_eq!(depths("ifnull a | aload_0 | monitorenter | a: aconst_null | athrow"), None);
}
