//! A small ELF file that describes one piece of code to a debugger: its name, its lines and how to unwind it.

use std::error::Error;

use gimli::write::{
    Address, AttributeValue, CallFrameInstruction, CommonInformationEntry, DwarfUnit, EndianVec, FrameDescriptionEntry,
    FrameTable, LineProgram, LineString, Sections,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian, X86_64};
use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use super::symbol::Symbol;
use super::unwinding::{FrameState, frame_states};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

pub fn elf_image(symbol: &Symbol) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut dwarf = Sections::new(EndianVec::new(LittleEndian));
    frame_table(symbol).write_debug_frame(&mut dwarf.debug_frame)?;
    if !symbol.lines.is_empty() {
        unit(symbol).write(&mut dwarf)?;
    }
    let mut sections = Vec::new();
    dwarf.for_each(|id, section| {
        sections.extend((!section.slice().is_empty()).then(|| (id.name(), section.slice())));
        Ok::<(), gimli::write::Error>(())
    })?;
    Ok(wrap(symbol, &sections)?)
}

fn frame_table(symbol: &Symbol) -> FrameTable {
    use CallFrameInstruction::{Cfa, Offset, SameValue};
    let mut common = CommonInformationEntry::new(Encoding { version: 1, ..ENCODING }, 1, -8, X86_64::RA);
    common.add_instruction(Offset(X86_64::RA, -8));
    let mut entry =
        FrameDescriptionEntry::new(Address::Constant(symbol.code.address), symbol.code.bytes.len() as u32 + 1);
    for (offset, state) in frame_states(&symbol.code, symbol.frame) {
        let rules = match state {
            FrameState::Absent { pushed } => [Cfa(X86_64::RSP, 8 + 8 * i32::from(pushed)), SameValue(X86_64::RBP)],
            FrameState::Begun => [Cfa(X86_64::RSP, 16), Offset(X86_64::RBP, -16)],
            FrameState::Built => [Cfa(X86_64::RBP, 16), Offset(X86_64::RBP, -16)],
        };
        rules.into_iter().for_each(|rule| entry.add_instruction(offset, rule));
    }
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    table.add_fde(common, entry);
    table
}

fn unit(symbol: &Symbol) -> DwarfUnit {
    let (start, size) = (Address::Constant(symbol.code.address), symbol.code.bytes.len() as u64);
    let text = |text: &str| LineString::String(text.into());
    let main_file = &symbol.lines[0].file;
    let mut program = LineProgram::new(ENCODING, LineEncoding::default(), text("."), None, text(main_file), None);
    program.begin_sequence(Some(start));
    for line in &symbol.lines {
        let file = program.add_file(text(&line.file), program.default_directory(), None);
        let row = program.row();
        (row.address_offset, row.file, row.line) = (line.offset.into(), file, line.line.into());
        program.generate_row();
    }
    program.end_sequence(size);

    let mut dwarf = DwarfUnit::new(ENCODING);
    let root = dwarf.unit.root();
    dwarf.unit.line_program = program;
    let function = dwarf.unit.add(root, gimli::DW_TAG_subprogram);
    for (entry, name) in [(root, main_file), (function, &symbol.name)] {
        let entry = dwarf.unit.get_mut(entry);
        entry.set(gimli::DW_AT_name, AttributeValue::String(name.as_str().into()));
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(start));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(size));
    }
    dwarf
}

/// The text section has an address but no bytes: the debugger reads those from the process.
fn wrap(symbol: &Symbol, sections: &[(&'static str, &[u8])]) -> object::write::Result<Vec<u8>> {
    let (address, size) = (symbol.code.address, symbol.code.bytes.len() as u64);
    let mut image = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut image);
    writer.reserve_file_header();
    let (text_index, text_name) = (writer.reserve_section_index(), writer.add_section_name(b".text"));
    let place = |&(name, bytes): &(&'static str, &[u8])| {
        writer.reserve_section_index();
        (writer.add_section_name(name.as_bytes()), writer.reserve(bytes.len(), 1), bytes.len())
    };
    let places: Vec<_> = sections.iter().map(place).collect();
    let name = writer.add_string(symbol.name.as_bytes());
    writer.reserve_symbol_index(Some(text_index));
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    let (os_abi, e_type, e_machine) = (elf::ELFOSABI_NONE, elf::ET_EXEC, elf::EM_X86_64);
    writer.write_file_header(&FileHeader { os_abi, abi_version: 0, e_type, e_machine, e_entry: 0, e_flags: 0 })?;
    sections.iter().for_each(|(_, bytes)| writer.write(bytes));
    writer.write_null_symbol();
    writer.write_symbol(&Sym {
        name: Some(name),
        section: Some(text_index),
        st_info: elf::STB_GLOBAL << 4 | elf::STT_FUNC,
        st_other: 0,
        st_shndx: 0,
        st_value: address,
        st_size: size,
    });
    writer.write_strtab();
    writer.write_shstrtab();
    let header = |name, sh_type, sh_offset: usize, sh_size| SectionHeader {
        name: Some(name),
        sh_type,
        sh_flags: 0,
        sh_addr: 0,
        sh_offset: sh_offset as u64,
        sh_size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 1,
        sh_entsize: 0,
    };
    writer.write_null_section_header();
    let sh_flags = (elf::SHF_ALLOC | elf::SHF_EXECINSTR).into();
    writer.write_section_header(&SectionHeader {
        sh_flags,
        sh_addr: address,
        ..header(text_name, elf::SHT_NOBITS, 0, size)
    });
    for (name, offset, size) in places {
        writer.write_section_header(&header(name, elf::SHT_PROGBITS, offset, size as u64));
    }
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(image)
}
