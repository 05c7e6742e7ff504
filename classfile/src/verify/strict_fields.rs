//! Strict instance fields (JEP 401): a constructor assigns each before `super()`, and a final one never afterwards.
//!
//! A frame carries the fields that may still be unset, as positions in [`crate::ClassFile::fields`].

use super::method::MethodVerifier;
use super::{Checked, Hierarchy, malformed, rejected, require};
use crate::access::{FINAL, STATIC, STRICT_INIT};
use crate::class::FieldInfo;
use crate::flow::BitSet;
use crate::pool::tag;
use crate::reader::rows;

fn is_strict(field: &FieldInfo) -> bool {
    field.access & (STRICT_INIT | STATIC) == STRICT_INIT
}

impl<H: Hierarchy> MethodVerifier<'_, '_, H> {
    /// The fields that are unset on entry to a constructor.
    pub fn strict_fields(&mut self) -> Checked<BitSet, H> {
        if !self.file.has_value_features() {
            return Ok(BitSet::default());
        }
        let fields = &self.file.fields;
        self.class.spend(fields.len())?;
        Ok((0..fields.len()).filter(|&position| is_strict(&fields[position])).collect())
    }

    /// The fields that an `early_larval` frame lists.
    pub fn read_unset_fields(&mut self, table: &[u8]) -> Checked<BitSet, H> {
        let file = self.file;
        rows(table)
            .map(|[index]| {
                if file.pool.tag(index) != tag::NAME_AND_TYPE {
                    return Err(malformed(format!("StackMapTable has the bad index {index} for an unset field")));
                }
                self.class.spend(file.fields.len())?;
                let (name, descriptor) = file.pool.name_and_type_indices(index);
                file.field_position(name, descriptor).filter(|&position| is_strict(&file.fields[position])).ok_or_else(
                    || rejected(format!("Unset field {} is not a strict instance field", file.pool.utf8(name))),
                )
            })
            .collect()
    }

    /// Checks that the current frame has no unset fields but those `allowed`.
    #[inline]
    pub fn check_unset_fields(&mut self, allowed: &BitSet, problem: impl Fn() -> String) -> Checked<(), H> {
        if !self.file.has_value_features() {
            return Ok(());
        }
        self.class.spend(self.file.fields.len() / 16)?;
        let mut excess = self.frame.unset_fields.clone();
        excess.subtract(allowed);
        let Some(position) = excess.pop_first() else { return Ok(()) };
        let name = self.file.pool.utf8(self.file.fields[position].name);
        Err(rejected(format!("{}: strict field {name} is not assigned", problem())))
    }

    /// Checks an assignment to a field of this class in an object that is initialized.
    pub fn check_late_assignment(&self, position: usize) -> Checked<(), H> {
        let field = &self.file.fields[position];
        require!(
            !is_strict(field) || field.access & FINAL == 0,
            "Strict final field {} may be assigned only before super()",
            self.file.pool.utf8(field.name)
        );
        Ok(())
    }
}
