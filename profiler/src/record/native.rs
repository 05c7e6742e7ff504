//! Derny's own executable and the shared libraries: their functions' names, and how to get out of their frames, which
//! need not have a frame pointer.

use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::snapshots::{Registers, Snapshot};

/// Where the dynamic linker has put the code of one file.
struct Placement {
    /// Empty for the executable.
    path: PathBuf,
    code: Range<usize>,
    /// What is added to the addresses in the file.
    bias: usize,
}

fn placement_of(pc: usize) -> Option<Placement> {
    unsafe extern "C" fn look(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> i32 {
        // SAFETY: the dynamic linker passes a valid description, and the pointer that it was given below.
        let (info, (pc, found)) = unsafe { (&*info, &mut *search.cast::<(usize, Option<Placement>)>()) };
        // SAFETY: as above.
        let (segments, name) = unsafe {
            (std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()), CStr::from_ptr(info.dlpi_name))
        };
        let bias = info.dlpi_addr as usize;
        let loaded =
            segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_X != 0);
        let mut ranges = loaded.map(|it| bias + it.p_vaddr as usize..bias + (it.p_vaddr + it.p_memsz) as usize);
        *found = ranges.find(|code| code.contains(pc)).map(|code| Placement {
            path: OsStr::from_bytes(name.to_bytes()).into(),
            code,
            bias,
        });
        found.is_some().into()
    }
    let mut search = (pc, None::<Placement>);
    // SAFETY: `look` takes such a pair.
    unsafe { libc::dl_iterate_phdr(Some(look), (&raw mut search).cast()) };
    search.1
}

struct Library {
    placement: Placement,
    /// In ascending order of their addresses in the file, with their mangled names.
    functions: Vec<(Range<usize>, Box<str>)>,
}

pub struct Function {
    pub name: String,
    pub is_dernys: bool,
}

#[derive(Default)]
pub struct NativeCode {
    libraries: Vec<Library>,
    unwinder: UnwinderX86_64<Vec<u8>>,
    cache: CacheX86_64,
}

impl NativeCode {
    /// Hands the file's tables to the unwinder, and gives its functions.
    fn read(&mut self, Placement { path, code, bias }: &Placement) -> Option<Vec<(Range<usize>, Box<str>)>> {
        let file =
            File::open(if path.as_os_str().is_empty() { "/proc/self/exe".as_ref() } else { path.as_path() }).ok()?;
        // SAFETY: the process runs this file's code, and so already relies on nobody changing it.
        let bytes = unsafe { memmap2::Mmap::map(&file) }.ok()?;
        let elf = ElfFile64::<Endianness>::parse(&*bytes).ok()?;
        let place =
            |name| elf.section_by_name(name).map(|section| section.address()..section.address() + section.size());
        let content = |name| Some(elf.section_by_name(name)?.data().ok()?.to_vec());
        let sections = ExplicitModuleSectionInfo {
            text_svma: place(".text"),
            eh_frame_svma: place(".eh_frame"),
            eh_frame: content(".eh_frame"),
            eh_frame_hdr_svma: place(".eh_frame_hdr"),
            eh_frame_hdr: content(".eh_frame_hdr"),
            ..Default::default()
        };
        self.unwinder.add_module(Module::new(
            String::new(),
            code.start as u64..code.end as u64,
            *bias as u64,
            sections,
        ));
        let symbols =
            elf.symbols().chain(elf.dynamic_symbols()).filter(|it| it.kind() == SymbolKind::Text && it.size() > 0);
        let mut functions = Vec::from_iter(symbols.filter_map(|symbol| {
            Some((symbol.address() as usize..(symbol.address() + symbol.size()) as usize, symbol.name().ok()?.into()))
        }));
        functions.sort_by_key(|function| function.0.start);
        Some(functions)
    }

    fn library(&mut self, pc: usize) -> Option<&Library> {
        if let Some(index) = self.libraries.iter().position(|library| library.placement.code.contains(&pc)) {
            return Some(&self.libraries[index]);
        }
        let placement = placement_of(pc)?;
        let functions = self.read(&placement).unwrap_or_default();
        self.libraries.push(Library { placement, functions });
        self.libraries.last()
    }

    /// A function whose name has been stripped goes by that of its file.
    pub fn function(&mut self, pc: usize) -> Option<Function> {
        let Library { placement, functions } = self.library(pc)?;
        let address = pc - placement.bias;
        let found = functions[..functions.partition_point(|function| function.0.start <= address)].last();
        let name = match found.filter(|function| function.0.contains(&address)) {
            Some((_, name)) => format!("{:#}", rustc_demangle::demangle(name)),
            None => format!("[{}]", placement.path.file_name().unwrap_or("derny".as_ref()).display()),
        };
        Some(Function { name, is_dernys: placement.path.as_os_str().is_empty() })
    }

    /// Call [`Self::function`] first, which reads the file.
    pub fn caller(
        &mut self,
        Registers { pc, sp, fp }: Registers,
        is_newest: bool,
        snapshot: &Snapshot,
    ) -> Option<Registers> {
        let address = match is_newest {
            true => FrameAddress::from_instruction_pointer(pc as u64),
            false => FrameAddress::from_return_address(pc as u64)?,
        };
        let mut registers = UnwindRegsX86_64::new(pc as u64, sp as u64, fp as u64);
        let mut read = |address| snapshot.word(address as usize).map(|word| word as u64).ok_or(());
        let pc = self.unwinder.unwind_frame(address, &mut registers, &mut self.cache, &mut read).ok()??;
        Some(Registers { pc: pc as usize, sp: registers.sp() as usize, fp: registers.bp() as usize })
    }
}
