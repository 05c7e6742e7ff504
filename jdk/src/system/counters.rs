//! `jdk.internal.perf.Perf`. The library counts into these buffers, but no other process can see them.

use derny_vm::base::clock;
use derny_vm::model::handles::Handle;
use derny_vm::prelude::*;
use derny_vm::runtime::errors::{ILLEGAL_ARGUMENT, OrThrow, Result, UNSUPPORTED_OPERATION};
use derny_vm::threads::Thread;

use crate::exports::{NativeTable, native_table};
use crate::marshal::direct_buffer;

fn create_long<'s>(
    t: &mut Thread<'s>,
    _this: Handle,
    name: Option<Handle>,
    _variability: i32,
    _units: i32,
    value: i64,
) -> Result<Handle<'s>> {
    name.or_throw(t)?;
    direct_buffer(t, Box::into_raw(Box::new(value)).addr(), 8)
}

fn create_bytes<'s>(
    t: &mut Thread<'s>,
    _this: Handle,
    name: Option<Handle>,
    _variability: i32,
    _units: i32,
    value: Option<Handle>,
    room: i32,
) -> Result<Handle<'s>> {
    name.or_throw(t)?;
    let mut bytes = value.or_throw(t)?.get(t).elements::<u8>().to_vec();
    let Ok(length) = usize::try_from(room) else {
        return ILLEGAL_ARGUMENT.throw(t, format!("a counter cannot hold {room} bytes"));
    };
    bytes.resize(length, 0);
    direct_buffer(t, bytes.leak().as_ptr().addr(), room)
}

fn attach<'s>(t: &mut Thread<'s>) -> Result<Handle<'s>> {
    UNSUPPORTED_OPERATION.throw(t, "Derny does not support attaching to a VM's performance counters")
}

pub static NATIVES: NativeTable = native_table! {
    "jdk/internal/perf/Perf" {
        "registerNatives" "()V" => |_: &mut Thread| (),
        "createLong" "(Ljava/lang/String;IIJ)Ljava/nio/ByteBuffer;" => create_long,
        "createByteArray" "(Ljava/lang/String;II[BI)Ljava/nio/ByteBuffer;" => create_bytes,
        "attach" "(Ljava/lang/String;II)Ljava/nio/ByteBuffer;" => attach,
        "attach0" "(I)Ljava/nio/ByteBuffer;" => attach,
        "highResCounter" "()J" => |_: &mut Thread| clock::uptime().as_nanos() as i64,
        "highResFrequency" "()J" => |_: &mut Thread| 1_000_000_000_i64,
    }
};
