//! The runtime entries: everything that generated code asks of Rust which may collect, block or throw.
//!
//! A caller puts up to three words in the thread and calls the entry's stub. The stub saves all registers in an exit
//! frame, where the collector can update them. An entry that fails does not return: its exception is thrown.

/// Declares an enum with the list of its variants.
macro_rules! listed {
    ($(#[$attribute:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident,)* }) => {
        $(#[$attribute])*
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant,)*];
        }
    };
}
pub(crate) use listed;

listed! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub enum Entry {
        /// Prepares the method in `ebx` to be run.
        FirstCall,
        /// A failed poll at the entry of the method in `ebx`, whose frame would end at `rax`.
        EntryPoll,
        /// The method in `ebx` has used up its count of calls.
        HotCall,

        Poll,
        /// The calling frame is at a loop header and has used up its count of back edges.
        HotLoop,
        /// Links the calling frame's instruction, and initializes the class that it needs.
        Link,
        /// `(class)`.
        NewInstance,
        /// `(object)`, which has a finalizer, as `Object`'s constructor returns.
        RegisterFinalizer,
        /// `(array class, length)`.
        NewArray,
        /// `(array class, address of the first length, dimensions)`. The lengths lie in words at falling addresses.
        NewMultiArray,
        /// `(object)`.
        MonitorEnter,
        /// `(object, milliseconds)`: `Object.wait`, for its wrapper. An exception is left pending.
        Wait,
        /// The two above go on as these when a virtual thread that has unmounted in them runs again.
        MonitorEnterAgain,
        WaitAgain,
        /// `(object)`.
        MonitorExit,
        /// The calling frame returns, but does not hold exactly its method's monitor.
        UnbalancedReturn,
        /// `(object)`, which was just unlocked. Never collects.
        WakeContender,
        /// `(class, selector)`. Never collects.
        AnswerSelector,
        /// `(address of the top operand)`: runs the probes that are due as the interpreter comes to an instruction.
        InterpreterProbes,
        /// `(address of the top operand)`: the same around an instruction that baseline code has not seen linked.
        ProbesBefore,
        ProbesAfter,
        /// `(object, index or offset, probe)`, for a probe on synchronization that runs Java code. Never throws.
        Probe,
        /// `(whether it is an acquire)`, for a synchronized native method. Never throws.
        ReportMonitor,
        /// `(reference, reference)`: `==`. Never collects.
        AreSame,
        /// `(address of the top operand)`: the calling frame's `getfield` or `putfield`, of a field that is special.
        SpecialField,
        /// `(flat array, index)`.
        LoadFlatElement,
        /// `(flat array, index, value)`, which have been checked. Never collects.
        StoreFlatElement,
        /// `(signature)`, with its arguments in place.
        BufferValueArguments,
        /// A scalarized result is in its registers.
        BufferValueResult,
        /// A guard of the calling frame has failed.
        Deoptimize,
        DeoptimizeOnReturn,

        /// `(exception)`.
        Throw,
        ThrowPending,
        ThrowNullPointer,
        /// `(method, position)`, for a null-free parameter.
        ThrowNullArgument,
        ThrowDivisionByZero,
        /// `(index, array)`.
        ThrowIndexOutOfBounds,
        /// `(object, class)`.
        ThrowClassCast,
        /// `(object)`.
        ThrowArrayStore,
        /// `(class, selector)`.
        ThrowFailedSelection,
    }
}

impl Entry {
    /// Whether the entry stands in for that of a method: it is jumped to with the method's arguments in place, and
    /// calls the method again when it is done.
    pub(crate) fn is_at_method_entry(self) -> bool {
        self <= Entry::HotCall
    }

    /// Whether the caller's operands are dead, and need not be in their slots.
    pub fn throws(self) -> bool {
        self >= Entry::Throw
    }
}
