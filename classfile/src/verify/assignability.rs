//! How types relate to each other. This is the only place that consults the [`Hierarchy`].

use hashbrown::HashMap;

use super::types::{Element, Type, Types};
use super::{Checked, Hierarchy, VerifyFailure, require};
use crate::class::ClassFile;

/// The work allowed for any class, in slots visited: around a second's worth. Compiled code needs far less.
const BASE_BUDGET: usize = 1 << 28;
const BUDGET_PER_BYTE: usize = 256;

/// What the verification of a class's methods shares.
pub struct ClassContext<'a, H> {
    pub file: &'a ClassFile,
    pub types: Types<'a>,
    pub this: Type,
    /// HotSpot lets files without stack maps use an array of primitives as any interface.
    pub arrays_pass_for_interfaces: bool,
    hierarchy: &'a mut H,
    interfaces: HashMap<Element, bool>,
    subclasses: HashMap<(Element, Element), bool>,
    common_superclasses: HashMap<(Element, Element), Element>,
    /// By the pool index of a member.
    foreign_protected: Vec<Option<bool>>,
    budget: usize,
}

fn failed<E>(error: E) -> Box<VerifyFailure<E>> {
    Box::new(VerifyFailure::Hierarchy(error))
}

/// Views an array of primitives as the array of objects, or plain object, that it also is.
fn without_primitives(dimensions: u8, element: Element) -> (u8, Element) {
    if element.is_class() { (dimensions, element) } else { (dimensions - 1, Element::OBJECT) }
}

impl<'a, H: Hierarchy> ClassContext<'a, H> {
    pub fn new(file: &'a ClassFile, hierarchy: &'a mut H) -> Self {
        let mut types = Types::new(&file.pool);
        if let Some(hidden) = hierarchy.hidden_name() {
            types.hide(file.name(), hidden);
        }
        ClassContext {
            file,
            this: types.class(file.this_class),
            types,
            arrays_pass_for_interfaces: false,
            hierarchy,
            interfaces: HashMap::new(),
            subclasses: HashMap::new(),
            common_superclasses: HashMap::new(),
            foreign_protected: vec![None; file.pool.len()],
            budget: BASE_BUDGET + BUDGET_PER_BYTE * file.all_bytes().len(),
        }
    }

    /// Accounts for work that is not proportional to the file's size, so that no file takes unbounded time.
    #[inline]
    pub fn spend(&mut self, work: usize) -> Checked<(), H> {
        self.budget = self.budget.saturating_sub(work);
        require!(self.budget > 0, "Method is too complex to verify");
        Ok(())
    }

    pub fn is_interface(&mut self, class: Element) -> Checked<bool, H> {
        if let Some(&known) = self.interfaces.get(&class) {
            return Ok(known);
        }
        let answer = self.hierarchy.is_interface(self.types.name(class)).map_err(failed)?;
        self.interfaces.insert(class, answer);
        Ok(answer)
    }

    fn is_subclass(&mut self, class: Element, ancestor: Element) -> Checked<bool, H> {
        if let Some(&known) = self.subclasses.get(&(class, ancestor)) {
            return Ok(known);
        }
        let answer = self.hierarchy.is_subclass(self.types.name(class), self.types.name(ancestor)).map_err(failed)?;
        self.subclasses.insert((class, ancestor), answer);
        Ok(answer)
    }

    /// Whether the member at this pool index may be used only on instances of the class being verified.
    pub fn is_foreign_protected(&mut self, index: u16) -> Checked<bool, H> {
        if let Some(known) = self.foreign_protected[usize::from(index)] {
            return Ok(known);
        }
        let pool = &self.file.pool;
        let (class, name, descriptor) = pool.member_indices(index);
        let answer = match self.types.class(class) {
            owner @ Type::Reference { dimensions: 0, element } if owner != self.this => self
                .hierarchy
                .is_foreign_protected(self.types.name(element), pool.utf8(name), pool.utf8(descriptor))
                .map_err(failed)?,
            _ => false,
        };
        self.foreign_protected[usize::from(index)] = Some(answer);
        Ok(answer)
    }

    /// Every class counts as implementing every interface: `invokeinterface` checks at run time.
    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Checked<bool, H> {
        if from == to { Ok(true) } else { self.is_assignable_to_other(from, to) }
    }

    fn is_assignable_to_other(&mut self, from: Type, to: Type) -> Checked<bool, H> {
        let Type::Reference { dimensions: to_dimensions, element: to } = to else { return Ok(to == Type::Top) };
        let Type::Reference { dimensions, element } = from else { return Ok(from == Type::Null) };
        if !to.is_class() || dimensions < to_dimensions || (dimensions == to_dimensions && !element.is_class()) {
            return Ok(false);
        }
        if to == Element::OBJECT {
            return Ok(true);
        }
        let is_interface = self.is_interface(to)?;
        if dimensions > to_dimensions {
            let is_primitive_array = dimensions - 1 == to_dimensions && !element.is_class();
            return Ok(
                to.is_array_interface() || (is_interface && is_primitive_array && self.arrays_pass_for_interfaces)
            );
        }
        Ok(is_interface || self.is_subclass(element, to)?)
    }

    /// The most specific type that both are assignable to, with interfaces counting as `Object`.
    #[inline]
    pub fn merge(&mut self, known: Type, incoming: Type) -> Checked<Type, H> {
        Ok(match (known, incoming) {
            _ if known == incoming => known,
            (Type::Null, reference @ Type::Reference { .. }) | (reference @ Type::Reference { .. }, Type::Null) => {
                reference
            }
            (Type::Reference { dimensions: a, element: first }, Type::Reference { dimensions: b, element: second }) => {
                let (dimensions, element) =
                    self.merge_references(without_primitives(a, first), without_primitives(b, second))?;
                Type::Reference { dimensions, element }
            }
            _ => Type::Top,
        })
    }

    fn merge_references(&mut self, first: (u8, Element), second: (u8, Element)) -> Checked<(u8, Element), H> {
        if first.0 == second.0 {
            return Ok((first.0, self.common_superclass(first.1, second.1)?));
        }
        let (dimensions, element) = if first.0 < second.0 { first } else { second };
        Ok((dimensions, if element.is_array_interface() { element } else { Element::OBJECT }))
    }

    fn common_superclass(&mut self, first: Element, second: Element) -> Checked<Element, H> {
        if first == Element::OBJECT
            || second == Element::OBJECT
            || self.is_interface(first)?
            || self.is_interface(second)?
        {
            return Ok(Element::OBJECT);
        }
        if let Some(&known) = self.common_superclasses.get(&(first, second)) {
            return Ok(known);
        }
        let name = self.hierarchy.common_superclass(self.types.name(first), self.types.name(second)).map_err(failed)?;
        let answer = self.types.intern(name.into());
        self.common_superclasses.insert((first, second), answer);
        Ok(answer)
    }
}
