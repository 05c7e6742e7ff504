//! Frame states: what deoptimization needs to rebuild interpreted frames, their monitors and their objects.

use derny_vm::code::frames::Progress;
use derny_vm::model::classes::{ClassRef, MethodRef};
use derny_vm::probes::counters::Counter;
use smallvec::SmallVec;

use super::{NodeId, StateId};

/// A monitor that a frame holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeldLock {
    /// Not a use, unless the lock is elided. `None` if the compiler does not know the object.
    pub object: Option<NodeId>,
    pub is_elided: bool,
}

/// An object that has not been allocated, as it is at one point.
#[derive(Clone, Debug)]
pub struct VirtualObject {
    /// The [`super::Op::Virtual`] node that stands for it.
    pub id: NodeId,
    pub class: ClassRef,
    pub length: u32,
    /// The offsets and values of the fields or elements that have been written. A vector gives all of an array's
    /// elements, and has the size of its lanes in place of an offset.
    pub fields: Vec<(u16, NodeId)>,
    /// That of a value which may be null, or have a buffer already.
    pub marker: Option<NodeId>,
}

/// What the interpreter needs to take over one frame.
#[derive(Clone, Debug)]
pub struct State {
    pub method: MethodRef,
    pub bci: u16,
    pub progress: Progress,
    /// The frame that this one is inlined into, in the middle of its call.
    pub caller: Option<StateId>,
    /// The live slots, numbered as in the interpreter's frame.
    pub values: Vec<(u16, NodeId)>,
    pub locks: SmallVec<[HeldLock; 1]>,
    /// For the whole chain of frames; only a node's own state has any.
    pub virtual_objects: Vec<VirtualObject>,
    /// One has to be added to this counter before anything but the code itself goes on from here.
    pub owed: Option<Counter>,
}

impl State {
    /// The nodes that this one frame uses.
    pub fn uses(&self) -> impl Iterator<Item = NodeId> {
        let fields = self.virtual_objects.iter().flat_map(|object| &object.fields);
        let elided = self.locks.iter().filter(|lock| lock.is_elided).filter_map(|lock| lock.object);
        let markers = self.virtual_objects.iter().filter_map(|object| object.marker);
        self.values.iter().chain(fields).map(|value| value.1).chain(elided).chain(markers)
    }

    /// Every node that this one frame names, whether or not that is a use.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.uses().chain(self.locks.iter().filter(|lock| !lock.is_elided).filter_map(|lock| lock.object))
    }

    pub fn nodes_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        let objects = self.virtual_objects.iter_mut();
        let fields =
            objects.flat_map(|object| object.fields.iter_mut().map(|field| &mut field.1).chain(&mut object.marker));
        let locks = self.locks.iter_mut().filter_map(|lock| lock.object.as_mut());
        self.values.iter_mut().map(|value| &mut value.1).chain(fields).chain(locks)
    }
}
