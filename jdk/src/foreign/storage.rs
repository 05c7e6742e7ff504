//! Where C keeps an argument or a result, as the library's `VMStorage` says.

known_members! {
    STORAGE = "jdk/internal/foreign/abi/VMStorage" {
        field SORT = "type" "B";
        field SIZE = "segmentMaskOrSize" "S";
        field INDEX = "indexOrOffset" "I";
    }
}

/// The library's numbers for the sorts of storage on x86-64.
const INTEGER: i8 = 0;
const VECTOR: i8 = 1;
const STACK: i8 = 3;
const PLACEHOLDER: i8 = 4;

/// The registers that carry arguments and results: C's six for integers, `rax`, and the low halves of eight `xmm`.
#[derive(Default)]
#[repr(transparent)]
pub struct Registers(pub [u64; FIRST_FLOAT + FLOAT_ARGUMENTS]);

const ACCUMULATOR: usize = C_INTEGER_ARGUMENTS.len();
const FIRST_FLOAT: usize = ACCUMULATOR + 1;

/// Assembly that moves all [`Registers`] from or to the address in `$base`.
macro_rules! each_register {
    (load $base:literal) => {
        each_register!(@rows load $base)
    };
    (store $base:literal) => {
        each_register!(@rows store $base)
    };
    (@rows $way:ident $base:literal) => {
        each_register!(@all $way $base:
            "mov" "rdi" 0, "mov" "rsi" 8, "mov" "rdx" 16, "mov" "rcx" 24, "mov" "r8" 32, "mov" "r9" 40, "mov" "rax" 48,
            "movq" "xmm0" 56, "movq" "xmm1" 64, "movq" "xmm2" 72, "movq" "xmm3" 80,
            "movq" "xmm4" 88, "movq" "xmm5" 96, "movq" "xmm6" 104, "movq" "xmm7" 112)
    };
    (@all load $base:literal: $($move:literal $register:literal $offset:literal),*) => {
        concat!($($move, " ", $register, ", qword ptr [", $base, " + ", $offset, "];"),*)
    };
    (@all store $base:literal: $($move:literal $register:literal $offset:literal),*) => {
        concat!($($move, " qword ptr [", $base, " + ", $offset, "], ", $register, ";"),*)
    };
}
use derny_vm::code::convention::{C_INTEGER_ARGUMENTS, FLOAT_ARGUMENTS, Location, RAX};
use derny_vm::model::known_members;
use derny_vm::model::object::Obj;
use derny_vm::runtime::errors::{JavaError, UNSUPPORTED_OPERATION};
pub(crate) use each_register;

/// The register with this index into [`Registers`].
pub fn location_of(register: usize) -> Location {
    match register {
        ACCUMULATOR => Location::Integer(RAX),
        FIRST_FLOAT.. => Location::Float((register - FIRST_FLOAT) as u8),
        _ => Location::Integer(C_INTEGER_ARGUMENTS[register]),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// An index into [`Registers`].
    Register(usize),
    /// Bytes of the stack arguments. A struct's last few may take less than a word.
    Stack { offset: usize, size: usize },
    /// The address of the function to call.
    Target,
    /// The address of memory for a result that takes several registers.
    ResultBuffer,
    /// The address of memory for `errno`.
    CapturedState,
    /// An offset into the array that is the previous argument, or an address if that is null.
    Offset,
}

impl Storage {
    fn of(storage: Option<Obj>) -> Result<Self, JavaError> {
        let Some(storage) = storage else { return Ok(Self::Offset) };
        let (sort, index) = (storage.get::<i8>(&SORT), storage.get::<u32>(&INDEX) as usize);
        let size = usize::from(storage.get::<u16>(&SIZE));
        let found = match sort {
            INTEGER if index == usize::from(RAX) => Some(Self::Register(ACCUMULATOR)),
            INTEGER => C_INTEGER_ARGUMENTS.iter().position(|&each| usize::from(each) == index).map(Self::Register),
            VECTOR if index < FLOAT_ARGUMENTS => Some(Self::Register(FIRST_FLOAT + index)),
            STACK if size <= 8 => Some(Self::Stack { offset: index, size }),
            PLACEHOLDER => [Self::Target, Self::ResultBuffer, Self::CapturedState].get(index).copied(),
            _ => None,
        };
        let message = || format!("Derny does not support foreign calls that use storage {index} of type {sort}");
        found.ok_or_else(|| UNSUPPORTED_OPERATION.with(message()))
    }

    /// From a `VMStorage[]`.
    pub fn all_of(storages: Obj) -> Result<Box<[Self]>, JavaError> {
        (0..storages.length()).map(|index| Self::of(storages.element(index))).collect()
    }
}

/// A register that holds part of a result, and where that part lies in a result buffer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ResultPart {
    pub register: usize,
    pub offset: usize,
}

impl ResultPart {
    /// From a `VMStorage[]`. In the buffer each register has room for its whole width.
    pub fn all_of(storages: Obj) -> Result<Box<[Self]>, JavaError> {
        let mut end = 0;
        let part = |storage: Storage| {
            let Storage::Register(register) = storage else {
                return Err(
                    UNSUPPORTED_OPERATION.with(format!("Derny does not support foreign results in {storage:?}"))
                );
            };
            let offset = end;
            end += if register >= FIRST_FLOAT { 16 } else { 8 };
            Ok(Self { register, offset })
        };
        Storage::all_of(storages)?.into_iter().map(part).collect()
    }
}
