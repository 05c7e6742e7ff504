//! The pinned slots that hold a class's resolved constants.

use derny_classfile::Kind;
use derny_heap as heap;
use derny_heap::Blueprint;
use derny_model::classes::pool::{Resolutions, Root};
use derny_model::classes::{Class, ClassRef, known};
use derny_model::handles::Handle;
use derny_model::object::{Obj, layout};
use derny_threads::Thread;

/// Keeps `object` alive with `class`. It never collects.
pub(super) fn add_root(
    t: &Thread,
    resolutions: &mut Resolutions,
    class: ClassRef,
    object: Option<Handle>,
) -> Option<Root> {
    // SAFETY: the address is that of a pinned array which the mirror keeps alive.
    let array_at = |address: usize| unsafe { Obj::from_address(address) }.expect("the array exists");
    if resolutions.roots.is_none_or(|(array, used)| used == array_at(array).length()) {
        let length = resolutions.roots.map_or(6, |(_, used)| (2 * used).min(256));
        let array = t.handle(heap::allocate_pinned(
            t,
            Blueprint::array(Class::primitive_array(Kind::Reference), length as u32),
        )?);
        // The arrays form a chain from the mirror.
        let (mirror, chain) = (class.mirror(t), &known::CLASS_VM_ROOTS);
        array.get(t).set_element(0, mirror.get_ref(chain));
        mirror.set_ref(chain, Some(array.get(t)));
        resolutions.roots = Some((array.get(t).address(), 1));
    }
    let (array, used) = resolutions.roots.as_mut()?;
    array_at(*array).set_element(*used, object.map(|object| object.get(t)));
    *used += 1;
    // SAFETY: that is the element, which the class keeps from now on.
    Some(unsafe { Root::at((*array + layout::array_base() + 4 * (*used - 1)) as u32) })
}
