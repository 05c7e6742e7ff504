//! The pieces of probes that the interpreter, baseline code and the stubs are made of.

use derny_code::convention::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI, Register};
use derny_code::masm::{Address, Label, Masm};
use derny_code::{asm, fast_paths};
use derny_threads::offsets as thread;
use derny_threads::probe_state::Mask;
use dynasmrt::{DynasmApi, DynasmLabelApi};
use easy_ext::ext;

use crate::counters::{CountedWord, Counter};
use crate::handlers::{Family, WITHOUT_REPEATS};
use crate::probe::{Filter, ProbeRef};
use crate::{records, repeats};

#[ext(EmitProbes)]
impl Masm {
    /// Goes to `skip` unless the filter passes, for the non-null `object` or for none.
    pub fn test_filter(&mut self, filter: Filter, mask: Mask, object: Option<Register>, skip: Label) {
        match (filter, object) {
            (Filter::Sampled, None) => asm!(self; cmp BYTE [r15 + thread::mask(mask)], 0; je =>skip),
            (Filter::Sampled | Filter::Acquiring, Some(object)) => {
                asm!(self; mov r11, [Rq(object)]; test r11, [r15 + thread::mask(mask)]; jz =>skip)
            }
            (Filter::SampledReferent(offset), Some(object)) => {
                self.load(derny_classfile::Kind::Reference, R11, Address::Based(object, offset as i32));
                asm!(self; test r11, r11; jz =>skip);
                self.test_filter(Filter::Sampled, mask, Some(R11), skip);
            }
            (Filter::Releasing, _) => asm!(self; cmp BYTE [r15 + thread::REPORTS_RELEASES], 0; je =>skip),
            (Filter::Unacquired(number), _) => {
                asm!(self; mov r11, [r15 + thread::ACQUIRED_CLASSES]; cmp BYTE [r11 + number as i32], 0; jne =>skip)
            }
            _ => {}
        }
    }

    /// Goes to `skip` if no tool wants this acquire or release of the monitor that was entered last.
    pub fn skip_unless_monitor_is_heard(&mut self, is_acquire: bool, skip: Label) {
        match crate::setup::have_started().then(|| crate::setup::needs().of_listeners) {
            None => {}
            Some(needs) if needs.synchronization => {
                fast_paths::load_last_lock(self, R11);
                self.test_filter(Filter::of_synchronization(needs, is_acquire), Mask::Acquires, Some(R11), skip);
            }
            Some(_) => asm!(self; jmp =>skip),
        }
    }

    pub fn add_to_counter(&mut self, counter: Counter) {
        let skip = self.label();
        self.skip_if_silent(skip);
        match counter.word(0) {
            CountedWord::InThread(offset) => asm!(self; add QWORD [r15 + offset], BYTE 1),
            CountedWord::Shared(address) => asm!(self; lock add QWORD [address as i32], BYTE 1),
        }
        self.bind(skip);
    }

    /// Calls the probe's tool, with the object, the index and the value in the thread's arguments.
    pub fn call_probe(&mut self, probe: ProbeRef, holds_floats: bool) {
        asm!(self; mov r11d, probe.address() as i32);
        self.call_to(probe.stub(holds_floats));
    }
}

/// The stub that calls the handler of the probe in `r11`. It keeps all other registers, but `xmm` ones only if it `keeps_floats`.
pub(crate) fn probe_stub(m: &mut Masm, family: usize, keeps_floats: bool) {
    const SAVED: [Register; 8] = [RAX, RCX, RDX, RSI, RDI, R8, R9, R10];
    let floats = 0..if keeps_floats { 16 } else { 0 };
    if let Some(&(_, rest, is_release)) = WITHOUT_REPEATS.iter().find(|row| row.0 as usize == family) {
        repeats::return_if_repeated(m, rest, is_release);
    }
    let is_recorded = [Family::RecordedField, Family::RecordedElement].map(|it| it as usize).contains(&family);
    if let Some(name) = crate::setup::tools().iter().find_map(|tool| tool.needs().records).filter(|_| is_recorded) {
        records::return_if_recorded(m, name, family == Family::RecordedElement as usize);
    }
    asm!(m; push rbp; mov rbp, rsp);
    SAVED.iter().for_each(|&register| asm!(m; push Rq(register)));
    asm!(m; sub rsp, 8 * floats.len() as i32; and rsp, BYTE -16);
    floats.clone().for_each(|register: u8| asm!(m; movsd QWORD [rsp + 8 * i32::from(register)], Rx(register)));
    asm!(m; mov rdi, r15; mov rsi, r11; mov rdx, [rbp]; call QWORD [r11]);
    floats.for_each(|register| asm!(m; movsd Rx(register), QWORD [rsp + 8 * i32::from(register)]));
    asm!(m; lea rsp, [rbp - 8 * SAVED.len() as i32]);
    SAVED.iter().rev().for_each(|&register| asm!(m; pop Rq(register)));
    asm!(m; pop rbp; ret);
}
