//! The IR as text. It shows no address, so that dumps can be compared.

use std::fmt::{self, Display, Formatter};

use derny_vm::model::classes::Dispatch;

use super::cfg::Cfg;
use super::{Access, Graph, Lanes, Motion, NodeId, ObjectConstant, Op, Place, Question, Test, Ty};

impl Display for Test {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(if self.expects { "" } else { "not " })?;
        match self.question {
            Question::Instance { class, is_exact, on_null } => {
                let null = if on_null == Some(true) { "null or " } else { "" };
                write!(f, "{null}{} {class}", if is_exact { "exactly" } else { "instance of" })
            }
            other => write!(f, "{other:?}"),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(if self.is_ordered { "ordered " } else { "" })?;
        f.write_str(if self.is_unsigned { "unsigned " } else { "" })?;
        match self.place {
            Place::Field(field) | Place::FixedField(field) => write!(f, "{field:?}"),
            Place::Vtable(method) => write!(f, "vtable {method}"),
            Place::Elements(_) | Place::Anywhere | Place::Metadata => {
                write!(f, "{}[+{}]", self.kind.java_name(), self.offset)
            }
            other => write!(f, "{other:?}"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Op::Binary(operation) => write!(f, "{operation:?}"),
            Op::Unary(operation) => write!(f, "{operation:?}"),
            Op::Select(test) => write!(f, "Select {test}"),
            Op::Branch(test) => write!(f, "Branch {test}"),
            Op::Guard(test, reason) => write!(f, "Guard {reason:?}: {test}"),
            Op::Assume(test) => write!(f, "Assume {test}"),
            Op::Load(access) => write!(f, "Load {access}"),
            Op::Store(access) => write!(f, "Store {access}"),
            Op::Atomic(operation, access) => write!(f, "{operation:?} {access}"),
            Op::Vector(Lanes::Load(access), shape) => write!(f, "VectorLoad {} {access}", shape.lanes),
            Op::Vector(Lanes::Store(access), shape) => write!(f, "VectorStore {} {access}", shape.lanes),
            Op::Vector(Lanes::Phase(access), shape) => write!(f, "VectorPhase {} {access}", shape.lanes),
            Op::Vector(Lanes::MaskedLoad(access), shape) => write!(f, "MaskedLoad {} {access}", shape.lanes),
            Op::Vector(Lanes::MaskedStore(access), shape) => write!(f, "MaskedStore {} {access}", shape.lanes),
            Op::Packed(species) => write!(f, "Packed {}", species.class),
            Op::Unpacked(species) => write!(f, "Unpacked {}", species.class),
            Op::Vector(Lanes::Gather(access), shape) => write!(f, "Gather {} {access}", shape.lanes),
            Op::Vector(Lanes::Scatter(access), shape) => write!(f, "Scatter {} {access}", shape.lanes),
            Op::Vector(lanes, shape) => write!(f, "Vector {lanes:?} {} {}", shape.lanes, shape.kind.java_name()),
            Op::Call { target, .. } if target.dispatch == Dispatch::Direct => {
                write!(f, "Call {}", target.method)
            }
            Op::Call { target, .. } => write!(f, "CallVirtual {}", target.method),
            Op::Probe { probe, is_pretested } => {
                write!(f, "{}Probe {probe:?}", if *is_pretested { "Pretested" } else { "" })
            }
            Op::Count(_) => f.write_str("Count"),
            Op::AddToSum(_) => f.write_str("AddToSum"),
            Op::CountAt(_) => f.write_str("CountAt"),
            Op::Increment(_) => f.write_str("Increment"),
            Op::Tally(_) => f.write_str("Tally"),
            Op::TallyClass(_) => f.write_str("TallyClass"),
            Op::New(class) => write!(f, "New {class}"),
            other => write!(f, "{other:?}"),
        }
    }
}

impl Graph {
    /// A node as an operand: its name, or a constant's value.
    pub fn operand_text(&self, node: NodeId) -> String {
        match (self[node].op, self[node].ty) {
            (Op::Class(class), _) => format!("class {class}"),
            (Op::Method(method), _) => format!("method {method}"),
            (Op::Constant(_), Ty::Ref) => "null".into(),
            (Op::Constant(bits), Ty::Float) => format!("{:?}f", f32::from_bits(bits as u32)),
            (Op::Constant(bits), Ty::Double) => format!("{:?}", f64::from_bits(bits as u64)),
            (Op::Constant(bits), Ty::Long) => format!("{bits}L"),
            (Op::Constant(bits), _) => bits.to_string(),
            (Op::Odd(_), _) => "no buffer".into(),
            (Op::Object(index), _) => match self.objects[index as usize] {
                ObjectConstant { mirrored: Some(class), .. } => format!("{class}.class"),
                ObjectConstant { class, .. } => format!("a {class}"),
            },
            _ => format!("{node:?}"),
        }
    }

    pub fn node_text(&self, id: NodeId) -> String {
        let node = &self[id];
        let name = match node.ty {
            Ty::Void if node.op.test().is_some() && !self.is_lowered => format!("{id:?}: "),
            Ty::Void => String::new(),
            ty => format!("{id:?}: {ty:?} = "),
        };
        let inputs: Vec<String> = node.inputs.iter().map(|&input| self.operand_text(input)).collect();
        let mut text = format!("{name}{} ({})", node.op, inputs.join(", "));
        if let Some(witnesses) = node.proof.as_ref().filter(|witnesses| !witnesses.is_empty()) {
            text += &format!("  below {witnesses:?}");
        } else if node.proof.is_none() && node.op.motion() == Motion::Proven && !self.is_lowered {
            text += "  pinned";
        }
        if let Some(state) = self.frames(node.state).next() {
            let values: Vec<String> = self.state_uses(id).map(|value| self.operand_text(value)).collect();
            text += &format!("  @ {}:{} [{}]", state.method, state.bci, values.join(", "));
        }
        text
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for assumption in &self.assumptions {
            writeln!(f, "assumes {assumption:?}")?;
        }
        let cfg = Cfg::of(self);
        for &id in &cfg.order {
            let block = &self[id];
            let role = if cfg.loop_headed_by(id).is_some() { "  loop header" } else { "" };
            let depth =
                std::iter::successors(cfg.structure.loop_of(id.index()), |&inner| cfg.loops()[inner].parent).count();
            writeln!(
                f,
                "{id:?}: {:?} -> {:?}  frequency {:.3}  depth {depth}{role}",
                block.predecessors, block.successors, block.frequency
            )?;
            self.nodes_of(id).try_for_each(|node| writeln!(f, "    {}", self.node_text(node)))?;
        }
        Ok(())
    }
}
