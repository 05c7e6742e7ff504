//! The verifier ends on any class file, and the analyses that the VM relies on succeed on whatever it accepts.

#![no_main]

use std::convert::Infallible;
use std::hint::black_box;

use derny_classfile::flow::{Blocks, FrameMaps, Liveness, Slot, monitor_depths};
use derny_classfile::verify::{Hierarchy, check_marked_constructors, verify};
use derny_classfile::{ClassFile, Code, CodeError, Insn, Kind, MethodInfo, ParseOptions, access};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = ParseOptions { preview: true, ..ParseOptions::default() };
    let Ok(file) = ClassFile::parse(bytes.into(), &options) else { return };
    black_box(check_marked_constructors(&file).is_ok());
    if verify(&file, &mut Obliging).is_ok() {
        file.methods.iter().for_each(|method| analyse(&file, method).expect("verified code can be analysed"));
    }
});

/// Makes up answers that let most code pass, so that the fuzzer needs no class library.
struct Obliging;

impl Hierarchy for Obliging {
    type Error = Infallible;

    fn is_interface(&mut self, class: &str) -> Result<bool, Infallible> {
        Ok(class.ends_with("able") && class != "java/lang/Throwable")
    }

    fn is_subclass(&mut self, _class: &str, _ancestor: &str) -> Result<bool, Infallible> {
        Ok(true)
    }

    fn common_superclass(&mut self, first: &str, second: &str) -> Result<String, Infallible> {
        Ok(first.min(second).into())
    }

    fn is_foreign_protected(&mut self, _class: &str, name: &str, _descriptor: &str) -> Result<bool, Infallible> {
        Ok(matches!(name, "clone" | "finalize"))
    }
}

fn analyse(file: &ClassFile, method: &MethodInfo) -> Result<(), CodeError> {
    let Some(info) = &method.code else { return Ok(()) };
    let is_static = method.access & access::STATIC != 0;
    let code = Code::of(file, info).runnable(file.pool.utf8(method.descriptor), is_static)?;
    let blocks = Blocks::of(&code)?;
    let maps = FrameMaps::compute(&code, &blocks, &file.pool, file.pool.utf8(method.descriptor), is_static)?;
    let liveness = Liveness::compute(&code, &blocks, false);
    black_box(monitor_depths(&code, &blocks));
    for (index, block) in blocks.iter().enumerate() {
        let Some(mut frame) = maps.at_block(index) else { continue };
        // The collector skips dead slots, so nothing that is still to be used may be one.
        assert!(liveness.live_at_block(index).iter().all(|slot| frame.locals[slot] != Slot::Dead));
        for (bci, insn) in code.instructions_between(block.start, block.end) {
            if let Insn::Store(kind, _) | Insn::Return(kind) | Insn::IfZero(kind, ..) = insn
                && kind != Kind::Void
            {
                assert_eq!(frame.stack[frame.stack.len() - kind.slots()], Slot::of(kind), "the operand at {bci}");
            }
            frame.step(insn, &file.pool).map_err(|reason| CodeError { bci, reason })?;
        }
    }
    Ok(())
}
