//! Which of the API's costly methods a tool may call.
//!
//! Objects and frames get their layout before the VM boots, and words that no tool uses would distort what is measured.

use std::error::Error;
use std::io::{Cursor, Read};

use derny_classfile::{ClassFile, Constant, ParseOptions};
use zip::ZipArchive;

use crate::java_code::PACKAGE;

#[derive(Default)]
pub struct ApiUses {
    pub ids: bool,
    pub shadows: bool,
    pub stacks: bool,
    pub counters: bool,
    pub race_reports: bool,
}

impl ApiUses {
    /// For a user's jar, whose manifest may name further jars.
    pub const ALL: Self = Self { ids: true, shadows: true, stacks: true, counters: true, race_reports: true };

    /// Reads the constant pools of a compiled source file.
    pub fn of(jar: &[u8]) -> Result<Self, Box<dyn Error>> {
        let (mut uses, mut jar) = (Self::default(), ZipArchive::new(Cursor::new(jar))?);
        for index in 0..jar.len() {
            let mut bytes = Vec::new();
            jar.by_index(index)?.read_to_end(&mut bytes)?;
            let class = ClassFile::parse(bytes.into(), &ParseOptions { newest_major: u16::MAX, ..Default::default() })?;
            let pool = &class.pool;
            let methods = (1..pool.len() as u16).filter(|&at| matches!(pool.get(at), Some(Constant::Method { .. })));
            methods.map(|at| pool.member(at)).for_each(|method| uses.note(pool.class_name(method.class), method.name));
        }
        Ok(uses)
    }

    fn note(&mut self, class: &str, method: &str) {
        match (class.strip_prefix(PACKAGE), method) {
            (Some("Vm"), "id") => self.ids = true,
            (Some("Vm"), "shadow" | "setShadow" | "setShadowIfNull") => self.shadows = true,
            (Some("Vm"), "stack") => self.stacks = true,
            (Some("Counters"), _) => self.counters = true,
            (Some("Races"), _) => (self.race_reports, self.stacks) = (true, true),
            _ => {}
        }
    }
}
