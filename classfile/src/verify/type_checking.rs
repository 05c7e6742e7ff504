//! Verification by type checking (JVMS 4.10.1): one pass over the code against its declared frames.

use super::method::MethodVerifier;
use super::stack_map::{Entry, StackMap};
use super::types::Type;
use super::{Checked, Hierarchy, malformed, rejected, require};
use crate::bytecode::{Insn, InvokeKind, decode};
use crate::reader::counted_rows;

impl<H: Hierarchy> MethodVerifier<'_, '_, H> {
    pub fn check_types(&mut self, map: &mut StackMap) -> Checked<(), H> {
        self.prepare()?;
        self.check_local_variable_ranges()?;
        self.read_stack_map(map)?;
        let (map, code) = (&*map, self.code);
        let mut entries = map.entries.iter().peekable();
        let mut falls_through = true;
        // Up to here the same handlers apply.
        let mut handlers_change_at = 0;
        while self.bci < code.bytecode.len() {
            match entries.next_if(|entry| entry.bci == self.bci) {
                Some(entry) => self.adopt(map, entry, falls_through)?,
                None => require!(falls_through, "Expecting a stack map frame"),
            }
            if !code.handlers.is_empty() && (self.locals_changed || self.bci >= handlers_change_at) {
                handlers_change_at = self.check_handlers(map, self.frame.this_is_uninitialized)?;
            }
            let (insn, next) = decode(&code.bytecode, self.bci).map_err(|error| rejected(error.reason))?;
            let this_was_uninitialized = self.frame.this_is_uninitialized;
            self.check_operands(insn)?;
            self.execute(insn)?;
            if insn.ends_block() {
                require!(
                    !matches!(insn, Insn::Jsr(_) | Insn::Ret(_)),
                    "Bad instruction: subroutines need an older class file"
                );
                insn.targets().try_for_each(|target| self.check_jump(map, target))?;
            } else if matches!(insn, Insn::Invoke(InvokeKind::Special, _))
                && self.locals_changed
                && !code.handlers.is_empty()
            {
                // A constructor may throw at any stage, so its handlers must be able to use the object in neither.
                self.check_handlers(map, this_was_uninitialized)?;
            }
            (falls_through, self.bci) = (insn.falls_through(), next);
        }
        require!(!falls_through, "Control flow falls through code end");
        Ok(())
    }

    fn check_local_variable_ranges(&self) -> Checked<(), H> {
        for [start, length, _, _, _] in
            self.info.attributes.find_all(&self.file.pool, "LocalVariableTable").flat_map(counted_rows)
        {
            if !self.is_range(start.into(), usize::from(start) + usize::from(length)) {
                return Err(malformed(format!("Illegal local variable table range of {length} bytes at {start}")));
            }
        }
        Ok(())
    }

    /// Goes on with the frame declared for the current instruction.
    fn adopt(&mut self, map: &StackMap, entry: &Entry, falls_through: bool) -> Checked<(), H> {
        if falls_through {
            self.check_frame(
                map,
                entry,
                None,
                self.frame.this_is_uninitialized,
                "Instruction type does not match stack map",
            )?;
        }
        self.class.spend(map.locals(entry).len())?;
        self.frame.assign(map.locals(entry), map.stack(entry), entry.this_is_uninitialized);
        self.frame.unset_fields.clone_from(&entry.unset_fields);
        self.locals_changed = true;
        Ok(())
    }

    fn check_jump(&mut self, map: &StackMap, target: usize) -> Checked<(), H> {
        let entry = map
            .at(target)
            .ok_or_else(|| rejected(format!("Expecting a stackmap frame at branch target {}", target as isize)))?;
        self.check_frame(
            map,
            entry,
            None,
            self.frame.this_is_uninitialized,
            "Inconsistent stackmap frames at branch target",
        )
    }

    /// Checks the handlers that cover the current instruction. Gives the next offset at which another one starts.
    fn check_handlers(&mut self, map: &StackMap, this_is_uninitialized: bool) -> Checked<usize, H> {
        self.class.spend(self.code.handlers.len())?;
        self.locals_changed = false;
        let mut next_start = usize::MAX;
        for handler in &self.code.handlers {
            if handler.covers(self.bci) {
                let target = handler.target;
                let entry = map
                    .at(target.into())
                    .ok_or_else(|| rejected(format!("Expecting a stackmap frame at exception handler {target}")))?;
                let caught = self.caught_type(handler);
                self.check_frame(
                    map,
                    entry,
                    Some(caught),
                    this_is_uninitialized,
                    "Stack map does not match the one at exception handler",
                )?;
            } else if usize::from(handler.start) > self.bci {
                next_start = next_start.min(handler.start.into());
            }
        }
        Ok(next_start)
    }

    /// Checks that the current frame, with only `caught` on its stack if that is given, suits a declared one.
    fn check_frame(
        &mut self,
        map: &StackMap,
        entry: &Entry,
        caught: Option<Type>,
        this_is_uninitialized: bool,
        problem: &str,
    ) -> Checked<(), H> {
        let (locals, stack, bci) = (map.locals(entry), map.stack(entry), entry.bci);
        self.class.spend(8 + locals.len() + stack.len())?;
        let depth = if caught.is_some() { 1 } else { self.frame.stack.len() };
        require!(depth == stack.len(), "{problem} {bci}: the stack has {depth} slots, not {}", stack.len());
        for (slot, &declared) in locals.iter().enumerate() {
            self.check_declared(self.frame.local(slot), declared, || format!("{problem} {bci}, in local {slot}"))?;
        }
        for (slot, &declared) in stack.iter().enumerate() {
            let found = caught.unwrap_or_else(|| self.frame.stack[slot]);
            self.check_declared(found, declared, || format!("{problem} {bci}, in stack slot {slot}"))?;
        }
        require!(entry.this_is_uninitialized || !this_is_uninitialized, "{problem} {bci}: this is not yet initialized");
        self.check_unset_fields(&entry.unset_fields, || format!("{problem} {bci}"))
    }

    #[inline]
    fn check_declared(&mut self, found: Type, declared: Type, place: impl Fn() -> String) -> Checked<(), H> {
        if self.class.is_assignable(found, declared)? {
            Ok(())
        } else {
            Err(self.mismatch(&place(), found, &self.class.types.describe(declared)))
        }
    }
}
