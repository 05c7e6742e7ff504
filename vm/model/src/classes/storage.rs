//! Where classes live: their room in the metadata range, and the list of them all.
//!
//! A creator fills in a `Class::blank`, settles it at an address that it has reserved, and then announces it.

use derny_base::memory::metadata;
use derny_base::memory::metadata::MetaSlice;
use derny_classfile::{Kind, access};
use parking_lot::Mutex;

use super::class::{DISPLAY_DEPTH, offsets};
use super::liveness::Liveness;
use super::{Class, ClassRef, LoaderRef, Shape, State, fields, selectors};

static ALL_CLASSES: Mutex<Vec<ClassRef>> = Mutex::new(Vec::new());

/// Every class, array class and primitive type, oldest first. To collect while using them, call
/// `unloading::postpone` in the runtime.
pub fn all_classes() -> Vec<ClassRef> {
    ALL_CLASSES.lock().clone()
}

/// Gives the classes that it took off the list.
pub fn forget_dead(liveness: Liveness) -> Vec<ClassRef> {
    ALL_CLASSES.lock().extract_if(.., |class| !liveness.has_class(*class)).collect()
}

impl Class {
    /// A class with no members, for its creator to fill in.
    pub(super) fn blank(
        name: String,
        loader: LoaderRef,
        superclass: Option<ClassRef>,
        interfaces: Box<[ClassRef]>,
    ) -> Self {
        let mut all_interfaces = superclass.map_or(Vec::new(), |superclass| superclass.all_interfaces.to_vec());
        for &interface in interfaces.iter().flat_map(|direct| std::iter::once(direct).chain(&direct.all_interfaces)) {
            if !all_interfaces.contains(&interface) {
                all_interfaces.push(interface);
            }
        }
        Self {
            display: [0; DISPLAY_DEPTH],
            display_offset: 0,
            selector: 0,
            selectors: selectors::SelectorTable::default(),
            instance_size: 0,
            element_shift: 0,
            shape: Shape::Instance,
            state: (State::Initialized as u8).into(),
            access: access::PUBLIC | access::FINAL | access::ABSTRACT,
            traits: 0,
            reference_map: 0,
            mirror_address: 0.into(),
            mirror_reference: 0.into(),
            array_class: 0.into(),
            vtable_length: 0,
            initializing_thread: 0.into(),
            component: None,
            superclass,
            name: name.into(),
            kind: Kind::Reference,
            loader,
            interfaces,
            all_interfaces: all_interfaces.into(),
            reference_offsets: Box::default(),
            free_space: fields::FreeSpace::default(),
            static_references: 0,
            statics_size: 0,
            fields: Box::default(),
            methods: MetaSlice::from_fn(0, |_| unreachable!()),
            file: None,
            file_size: 0,
            entries: Default::default(),
            resolutions: Default::default(),
            nest_host: Default::default(),
            modifiers: Default::default(),
            hierarchy: 0.into(),
            finalizers: 0.into(),
            first_use_number: 0.into(),
            parts: Default::default(),
            reassigned_finals: Default::default(),
        }
    }

    /// Room for a class and its vtable.
    pub(super) fn reserve(vtable_length: usize) -> u32 {
        metadata::allocate(offsets::VTABLE as usize + 4 * vtable_length) as u32
    }

    /// # Safety
    /// A class was settled at `address`, and nothing refers to it or its members any more.
    pub unsafe fn free(address: u32) {
        // SAFETY: the caller's promise; this is the size that `reserve` asked for.
        unsafe {
            let class = (address as usize as *mut Class).read();
            metadata::free(address as usize, offsets::VTABLE as usize + 4 * class.vtable_length as usize);
        }
    }

    /// Moves the class to the room at `address`. Its display continues that of `display_parent`, and lists the class
    /// itself if it `is_primary` and not too deep.
    pub(super) fn settle(
        mut self,
        address: u32,
        vtable: &[u32],
        display_parent: Option<ClassRef>,
        is_primary: bool,
    ) -> ClassRef {
        self.display = display_parent.map_or([0; DISPLAY_DEPTH], |parent| parent.display);
        match self.display.iter().position(|&class| class == 0).filter(|_| is_primary) {
            Some(depth) => {
                self.display[depth] = address;
                self.display_offset = offsets::DISPLAY as u32 + 4 * depth as u32;
            }
            None => self.selector = selectors::for_type(address),
        }
        self.vtable_length = vtable.len() as u32;
        // SAFETY: `reserve` made room for the class and a vtable of this length.
        unsafe {
            (address as usize as *mut Class).write(self);
            let entries = (address as usize + offsets::VTABLE as usize) as *mut u32;
            entries.copy_from_nonoverlapping(vtable.as_ptr(), vtable.len());
            Class::at(address)
        }
    }
}

impl ClassRef {
    pub fn announce(self) {
        ALL_CLASSES.lock().push(self);
    }
}
