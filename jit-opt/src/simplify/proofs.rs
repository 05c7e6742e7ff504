//! What makes a node safe, and the proof that this holds: the witnesses of the facts from which it follows.
//!
//! Every node is safe where it stands. Only a proof lets a pass move it, and never above the witnesses. So a fact that
//! has been lost, or that no rule here can use, costs speed and nothing else.

use bumpalo::Bump;
use derny_classfile::Kind;
use derny_vm::model::classes::class::offsets::COMPONENT;
use derny_vm::model::classes::{Class, ClassRef, FieldRef, Trait, known};
use derny_vm::model::object::layout::{LENGTH_OFFSET, array_base};
use derny_vm::model::values;

use super::{Condition, Simplifier};
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Assumption, ENTRY, Editor, Inputs, NodeId, Op, Place, Question, Ty, TypeInfo, Witnesses};

impl Simplifier<'_> {
    /// Gives its proof to a node that is about to be placed.
    pub(super) fn prove(&mut self, id: NodeId) {
        if let Op::Load(access) = self.graph[id].op {
            self.assume_verified_base(access, self.graph[id].inputs[0]);
        }
        let proof = self.with_witnesses(|s| s.is_safe(id));
        self.graph.set_proof(id, proof);
    }

    /// The bytecode's verifier knows types that the graph does not, such as those in a frame that was taken over. An
    /// assumption states the type, and a pass can make a guard of that to move the load.
    fn assume_verified_base(&mut self, access: Access, base: NodeId) {
        let declared = |class: ClassRef| TypeInfo::declared(Some(class));
        match access.place {
            Place::Field(field) | Place::FixedField(field) if !field.is_static() => {
                self.assume_type(base, declared(field.class()))
            }
            Place::Vtable(method) => {
                let object = self.graph.loaded_from(base, Place::Class);
                object.into_iter().for_each(|object| self.assume_type(object, declared(method.class())));
            }
            Place::Length if !self.is_array(base) => self.assume(Condition::that(Question::Array, &[base])),
            // Bytes may be an array of booleans, and other numbers a flat array.
            Place::Elements(kind) if kind == Kind::Reference || kind != Kind::Byte && !values::exist() => {
                self.assume_type(base, declared(Class::primitive_array(kind)))
            }
            _ => {}
        }
    }

    fn is_safe(&mut self, id: NodeId) -> bool {
        let (op, inputs) = (self.graph[id].op, Inputs::from_slice(&self.graph[id].inputs));
        match (op, op.test().map(|(test, first)| (test.question, &inputs[first..]))) {
            (Op::Load(access), _) => self.is_safe_load(id, access, inputs[0]),
            (Op::Unpacked(species), _) => self.is_non_null(inputs[0]) && self.is_instance(inputs[0], species.class),
            (Op::Binary(_), _) => {
                let is_zero = self.compare_with(Question::Equal, inputs[1], 0);
                self.graph[id].ty.is_floating() || self.passes(is_zero.negated())
            }
            (_, Some((Question::Instance { .. }, &[object]))) => self.is_non_null(object),
            (_, Some((Question::Subtype, &[class, supertype]))) => self.is_class(class) && self.is_class(supertype),
            (_, Some((Question::Storable, &[_, component]))) => self.is_class(component),
            _ => false,
        }
    }

    fn passes(&mut self, condition: Condition) -> bool {
        matches!(self.decide(condition), Ok(true))
    }

    fn is_non_null(&self, object: NodeId) -> bool {
        self.has_type(object, |info| info.is_non_null)
    }

    fn is_instance(&self, object: NodeId, wanted: ClassRef) -> bool {
        wanted.superclass.is_none() || self.has_class(object, |class| class.is_subtype_of(wanted))
    }

    /// Whether an int is the address of a class.
    fn is_class(&self, node: NodeId) -> bool {
        let Op::Load(access) = self.graph[node].op else { return self.graph.known_class(node).is_some() };
        match access.place {
            Place::Class => true,
            Place::FixedField(field) => known::CLASS_VM_CLASS.is(field),
            Place::Metadata if access.offset == COMPONENT => {
                self.graph.loaded_from(self.graph[node].inputs[0], Place::Class).is_some_and(|it| self.is_array(it))
            }
            _ => false,
        }
    }

    fn is_safe_load(&mut self, id: NodeId, access: Access, base: NodeId) -> bool {
        match access.place {
            Place::Class => self.is_non_null(base),
            Place::Length => self.is_non_null(base) && self.is_array(base),
            Place::Metadata => self.is_class(base),
            Place::Vtable(method) => self
                .graph
                .loaded_from(base, Place::Class)
                .is_some_and(|object| self.is_instance(object, method.class())),
            Place::Field(field) | Place::FixedField(field) if field.is_static() => self.is_ready_static(field, base),
            Place::Field(field) | Place::FixedField(field) => {
                self.is_non_null(base) && self.is_instance(base, field.class())
            }
            Place::Elements(_) => {
                self.is_non_null(base)
                    && self.has_such_elements(id, access, base)
                    && self.is_in_bounds(id, access, base)
            }
            Place::Anywhere => false,
        }
    }

    /// Before its class is initialized a static can be read, but what is read is not its value.
    fn is_ready_static(&self, field: FieldRef, base: NodeId) -> bool {
        let class = field.class();
        self.graph.mirrored(base) == Some(class)
            && (class.is_initialized() || self.known_answer(Question::Initialized(class), &[]) == Some(true))
    }

    /// The elements are stored as the load takes them, and are of the class that its node claims.
    fn has_such_elements(&mut self, id: NodeId, access: Access, array: NodeId) -> bool {
        let claimed = self.graph[id].info.class;
        let fits = |class: ClassRef| {
            access.is_element_of(class)
                && claimed.zip(class.component).is_none_or(|(claimed, component)| component.is_subtype_of(claimed))
        };
        let may_be_flat = access.kind == Kind::Reference && !self.graph.assumptions.contains(&Assumption::NoValues);
        self.has_class(array, fits)
            && (!may_be_flat || self.passes(Condition::that(Question::HasTrait(Trait::Flat), &[array]).negated()))
    }

    fn is_in_bounds(&mut self, id: NodeId, access: Access, array: NodeId) -> bool {
        let index = match self.graph[id].inputs[..] {
            [_, index] if access == Access::element(access.kind) => index,
            [_] => self.graph.int((access.offset - array_base() as i32) >> access.kind.size().ilog2()),
            _ => return false,
        };
        let length = match self.graph[array].op {
            Op::NewArray(_) => Some(self.graph[array].inputs[0]),
            Op::Object(object) => self.graph.folded_reads.get(&(object, LENGTH_OFFSET as i32)).copied(),
            _ => None,
        };
        let length = length.or_else(|| self.numbered(&(Op::Load(Access::length()), Ty::Int, [array][..].into())));
        length.is_some_and(|length| self.passes(Condition::that(Question::Below, &[index, length])))
    }

    /// Whether the node is safe for someone who knows only what `witnesses` have shown.
    fn follows_from(&mut self, id: NodeId, mut witnesses: Witnesses, cfg: &Cfg) -> bool {
        let place = |node: &NodeId| {
            let home = self.graph.home(*node).expect("the verifier has found the witness");
            (cfg.position(home), self.graph[home].nodes.iter().position(|other| other == node))
        };
        witnesses.sort_by_key(place);
        self.answers.clear();
        self.types.clear();
        self.numbered.clear();
        for witness in witnesses {
            self.graph[witness].inputs.clone().into_iter().for_each(|input| _ = self.number(input));
            match self.graph.home(id).and_then(|home| cfg.outcome_at(self.graph, witness, home)) {
                Some(outcome) if self.graph[witness].op.is_terminator() => self.learn_from_branch(witness, outcome),
                _ => self.learn_from(witness),
            }
        }
        self.is_safe(id)
    }
}

/// Checks that the witnesses in each proof suffice, in a graph that is otherwise sound.
pub fn check_proofs(graph: &Editor) -> Result<(), String> {
    let (cfg, arena, mut scratch) = (Cfg::of(graph), Bump::new(), graph.clone());
    let mut s = Simplifier::new(&mut scratch, &arena, None);
    s.enter(ENTRY);
    for node in cfg.order.iter().flat_map(|&block| graph.nodes_of(block)) {
        if graph[node].proof.clone().is_some_and(|witnesses| !s.follows_from(node, witnesses, &cfg)) {
            return Err(format!("{} relies on a fact that its proof does not name", graph.node_text(node)));
        }
    }
    Ok(())
}
