//! Evaluates a graph, one node at a time.

use derny_vm::code::optimized::Reason;
use derny_vm::model::classes::ClassRef;
use derny_vm::runtime::entries::boxes::FROM_VALUE_OF;
use smallvec::SmallVec;

use super::heap::{Checked, Heap, Value, is_object};
use super::inputs::{InputName, mix};
use crate::ir::{Access, BlockId, ENTRY, Graph, NodeId, Op, Place, Question, Test, Ty, arithmetic, full_range};

/// Something that code outside the graph gets to see.
pub struct Event {
    pub digest: u64,
    pub node: NodeId,
}

pub enum End {
    /// By a return, an exception or a deoptimization, which is the last event.
    Left,
    /// At a guard before a loop, which may fail where the loop would not have.
    GuessFailed,
    OutOfSteps,
    Trapped(String),
}

pub struct Run {
    pub events: Vec<Event>,
    pub end: End,
    pub nodes_reached: usize,
    /// All the inputs that it has asked for.
    pub inputs: Vec<InputName>,
    /// One that has had a part in its ending early.
    pub culprit: Option<InputName>,
}

enum Stop {
    Ended(End),
    Trap(&'static str),
}

impl From<&'static str> for Stop {
    fn from(problem: &'static str) -> Self {
        Stop::Trap(problem)
    }
}

type Values = SmallVec<[Value; 4]>;

pub struct Machine<'a> {
    graph: &'a Graph,
    pub(super) heap: Heap<'a>,
    pub(super) vectors: Vec<Vec<u8>>,
    /// By node.
    values: Vec<Option<Value>>,
    events: Vec<Event>,
    culprit: Option<InputName>,
    steps_left: usize,
}

pub fn run<'a>(graph: &'a Graph, heap: Heap<'a>, steps_left: usize) -> Run {
    let (values, vectors, events) = (vec![None; graph.nodes.len()], Vec::new(), Vec::new());
    let mut machine = Machine { graph, heap, vectors, values, events, culprit: None, steps_left };
    let mut block = ENTRY;
    let end = loop {
        match machine.run_block(block) {
            Ok(next) => block = next,
            Err((_, Stop::Ended(end))) => break end,
            Err((node, Stop::Trap(problem))) => break End::Trapped(format!("{} {problem}", graph.node_text(node))),
        }
    };
    let Machine { values, events, culprit, heap, .. } = machine;
    let culprit = culprit.filter(|_| !matches!(events.last(), Some(last) if graph[last.node].op == Op::Return));
    Run { events, end, nodes_reached: values.iter().flatten().count(), inputs: heap.inputs, culprit }
}

impl Machine<'_> {
    fn value(&mut self, node: NodeId) -> Value {
        self.values[node.index()].unwrap_or_else(|| self.heap.constant(self.graph[node].op))
    }

    /// Gives the block that comes next.
    fn run_block(&mut self, block: BlockId) -> Result<BlockId, (NodeId, Stop)> {
        let (graph, last) = (self.graph, self.graph.terminator(block));
        for &node in &graph[block].nodes[..graph[block].nodes.len() - 1] {
            let inputs = self.start(node).map_err(|stop| (node, stop))?;
            let result = self.step(node, &inputs).and_then(|value| Ok(self.define(node, value)?));
            result.map_err(|stop| (node, stop))?;
        }
        let next = self.start(last).and_then(|inputs| self.leave(block, last, &inputs)).map_err(|stop| (last, stop))?;
        let position = graph.predecessor_position(block, next);
        let incoming: Values = graph[next].phis.iter().map(|&phi| self.value(graph[phi].inputs[position])).collect();
        for (&phi, value) in graph[next].phis.iter().zip(incoming) {
            self.define(phi, value).map_err(|problem| (phi, problem.into()))?;
        }
        Ok(next)
    }

    /// Gives the node's inputs.
    fn start(&mut self, node: NodeId) -> Result<Values, Stop> {
        self.steps_left = self.steps_left.checked_sub(1).ok_or(Stop::Ended(End::OutOfSteps))?;
        let inputs: Values = self.graph[node].inputs.iter().map(|&input| self.value(input)).collect();
        let sources: SmallVec<[InputName; 4]> = inputs.iter().filter_map(|input| input.source).collect();
        self.culprit = sources.get(mix(&sources[..]) as usize % sources.len().max(1)).copied();
        Ok(inputs)
    }

    /// Checks what the graph claims of a node wherever it is used.
    fn define(&mut self, node: NodeId, value: Value) -> Checked<()> {
        self.values[node.index()] = Some(value);
        self.culprit = value.source.or(self.culprit);
        let holds = match self.graph[node].ty {
            Ty::Ref => self.heap.is_true_of(self.graph[node].info, value.bits),
            Ty::Int | Ty::Long => Some(self.graph.range(node)).is_some_and(|it| (it.0..=it.1).contains(&value.bits)),
            _ => true,
        };
        holds.then_some(()).ok_or("is not of the type or in the range that the graph claims")
    }

    fn typed(&self, node: NodeId, inputs: &[Value]) -> SmallVec<[(Ty, i64); 8]> {
        self.graph[node].inputs.iter().zip(inputs).map(|(&input, value)| (self.graph[input].ty, value.bits)).collect()
    }

    /// A value of the state, in which `made` has the objects that deoptimization would allocate.
    fn in_state(&mut self, made: &[(NodeId, i64)], node: NodeId) -> Value {
        made.iter().find(|object| object.0 == node).map_or_else(|| self.value(node), |object| object.1.into())
    }

    /// A digest of the frames that the interpreter would get.
    fn state_digest(&mut self, node: NodeId) -> u64 {
        let graph = self.graph;
        let described = graph.frames(graph[node].state).next().map_or(&[][..], |state| &state.virtual_objects);
        let (mut made, mut unfilled) = (Vec::new(), Vec::new());
        for object in described {
            let marker = object.marker.map(|marker| self.value(marker).bits).filter(|marker| marker % 2 == 0);
            let length = if object.length == FROM_VALUE_OF { 0 } else { object.length.into() };
            made.push((object.id, marker.unwrap_or_else(|| self.heap.allocate(object.class, Value::from(length)))));
            unfilled.extend(marker.is_none().then_some(object));
        }
        for object in unfilled {
            for &(offset, field) in &object.fields {
                let [holder, value] = [object.id, field].map(|node| self.in_state(&made, node));
                self.heap.fill(holder.bits, offset.into(), value);
            }
        }
        let (mut shape, mut values) = (0, Vec::new());
        for frame in graph.frames(graph[node].state) {
            shape = mix((shape, frame.method.address(), frame.bci, frame.progress, frame.locks.len()));
            for &(slot, value) in &frame.values {
                shape = mix((shape, slot));
                values.push((graph[value].ty, self.in_state(&made, value).bits));
            }
        }
        mix((shape, self.heap.digest(&values)))
    }

    /// `shared` are the values that other code gets.
    fn event(&mut self, node: NodeId, what: u64, shared: &[(Ty, i64)]) {
        let (state, given) = (self.state_digest(node), self.heap.share(shared));
        self.events.push(Event { digest: mix((what, state, given, self.heap.take_effects())), node });
    }

    fn deoptimize(&mut self, node: NodeId, reason: Reason) -> Stop {
        if matches!(reason, Reason::LoopPredicate | Reason::RangePredicate) {
            return Stop::Ended(End::GuessFailed);
        }
        self.event(node, mix("deoptimization"), &[]);
        Stop::Ended(End::Left)
    }

    /// Code that is not in sight runs on `shared`, and gives the node's result.
    fn call_out(&mut self, id: NodeId, what: u64, shared: &[(Ty, i64)]) -> Value {
        self.event(id, what, shared);
        self.heap.change(self.graph[id].op.writes());
        self.drawn_result(id, mix("result"))
    }

    fn drawn_result(&mut self, id: NodeId, what: u64) -> Value {
        let node = &self.graph[id];
        match node.op {
            _ if node.ty == Ty::Void => Value::default(),
            Op::Load(access) => self.heap.draw_now(what, access.kind, node.info),
            _ => self.heap.draw_now(what, node.ty.kind(), node.info),
        }
    }

    fn passes(&mut self, id: NodeId, Test { question, expects }: Test, inputs: &[Value]) -> Checked<bool> {
        let heap = &mut self.heap;
        let answer = match (question, inputs) {
            (Question::Always | Question::LastLocked, _) => true,
            (Question::Initialized(class), _) => {
                let answer = heap.is_initialized(class);
                self.culprit = answer.source;
                answer.bits == 1
            }
            (Question::Instance { on_null: Some(answer), .. }, [Value { bits: 0, .. }]) => answer,
            (Question::Array | Question::Storable, [Value { bits: 0, .. }, ..]) => true,
            (Question::HasTrait(_), [Value { bits: 0, .. }]) => false,
            (Question::Instance { class, is_exact: true, .. }, [object]) => heap.class_of(object.bits)? == class,
            (Question::Instance { class, .. }, [object]) => heap.class_of(object.bits)?.is_subtype_of(class),
            (Question::Array, [object]) => heap.class_of(object.bits)?.is_array(),
            (Question::HasTrait(wanted), [object]) => heap.class_of(object.bits)?.has(wanted),
            (Question::Subtype, [class, wanted]) => {
                heap.class_at(class.bits)?.is_subtype_of(heap.class_at(wanted.bits)?)
            }
            (Question::Storable, [it, wanted]) => heap.class_of(it.bits)?.is_subtype_of(heap.class_at(wanted.bits)?),
            (_, [left, right]) => {
                let ty = self.graph[self.graph[id].inputs[self.graph[id].inputs.len() - 1]].ty;
                arithmetic::answer(question, ty, left.bits, right.bits).ok_or("asks nothing about numbers")?
            }
            _ => return Err("has the wrong number of inputs"),
        };
        Ok(answer == expects)
    }

    /// The offset from the base, which is the input at `first`. An int index is not sign-extended.
    pub(super) fn offset(&self, id: NodeId, access: Access, inputs: &[Value], first: usize) -> i64 {
        let index = self.graph[id].inputs.get(first + 1);
        let index = index.map_or(0, |&index| arithmetic::unsigned(self.graph[index].ty, inputs[first + 1].bits));
        i64::from(access.offset).wrapping_add((index << access.scale) as i64)
    }

    /// What an access to unknown memory is given, in the one form that no pass changes.
    fn operands_of(&self, id: NodeId, access: Access, inputs: &[Value], first: usize) -> SmallVec<[(Ty, i64); 8]> {
        let mut operands = self.typed(id, &inputs[..=first]);
        let offset = self.offset(id, access, inputs, first);
        match &mut operands[first] {
            (Ty::Ref, _) => operands.push((Ty::Long, offset)),
            (_, address) => *address = address.wrapping_add(offset),
        }
        if first > 0 {
            operands[0].1 = arithmetic::narrow(access.kind, operands[0].1);
        }
        operands
    }

    fn load(&mut self, id: NodeId, access: Access, inputs: &[Value]) -> Checked<Value> {
        match access.place {
            Place::Anywhere => {
                let address = self.operands_of(id, access, inputs, 0);
                let what = self.heap.digest(&address);
                Ok(if access.is_ordered { self.call_out(id, what, &[]) } else { self.drawn_result(id, what) })
            }
            // The zeros that stand in for null.
            _ if inputs[0].bits % 2 != 0 && access.is_unchecked => Ok(Value::default()),
            _ => self.heap.load(access, inputs[0], self.offset(id, access, inputs, 0)),
        }
    }

    fn store(&mut self, id: NodeId, access: Access, inputs: &[Value]) -> Checked<Value> {
        let is_count =
            inputs.len() == 3 && self.graph[self.graph[id].inputs[1]].ty == Ty::Long && !access.is_outside_heap;
        match access.place {
            _ if is_count => {}
            Place::Anywhere => _ = self.call_out(id, mix("store"), &self.operands_of(id, access, inputs, 1)),
            _ => self.heap.store(access, inputs[1], self.offset(id, access, inputs, 1), inputs[0])?,
        }
        Ok(Value::default())
    }

    fn new_array(&mut self, id: NodeId, length: Value, class: ClassRef) -> Result<Value, Stop> {
        if !(0..=full_range(Ty::Int).1 - 2).contains(&length.bits) {
            return Err(self.deoptimize(id, Reason::Unreached));
        }
        Ok(self.heap.allocate(class, length).into())
    }

    /// Null, or an object with these parts.
    fn value_object(&mut self, class: ClassRef, marker: Value, parts: &[Value]) -> Value {
        if marker.bits == 0 {
            return marker;
        }
        let object = self.heap.allocate(class, Value::default());
        class.parts().iter().zip(parts).for_each(|(part, &value)| self.heap.fill(object, part.offset() as i32, value));
        object.into()
    }

    fn part(&mut self, class: ClassRef, index: u16, value: Value) -> Checked<Value> {
        match usize::from(index).checked_sub(1).map(|index| class.parts()[index]) {
            None => Ok(value),
            Some(part) if is_object(value.bits) && self.heap.class_of(value.bits)? == class => {
                let access = Access::new(Place::FixedField(part), part.kind, part.offset());
                self.heap.load(access, value, access.offset.into())
            }
            Some(_) => Ok(Value::default()),
        }
    }

    fn step(&mut self, id: NodeId, inputs: &[Value]) -> Result<Value, Stop> {
        let (node, nothing) = (&self.graph[id], Value::default());
        if let Some(reason) =
            node.checks_null.filter(|_| inputs[usize::from(matches!(node.op, Op::Store(_)))].bits == 0)
        {
            return Err(self.deoptimize(id, reason));
        }
        Ok(match node.op {
            Op::Binary(_) | Op::Unary(_) | Op::FusedMultiplyAdd | Op::ScaledAdd { .. } | Op::Compare { .. } => {
                let bits: SmallVec<[i64; 3]> = inputs.iter().map(|input| input.bits).collect();
                let result = arithmetic::evaluate(node.op, self.graph[node.inputs[0]].ty, node.ty, &bits);
                Value { bits: result.ok_or("divides by zero")?, source: self.culprit }
            }
            Op::Select(test) => {
                let chosen = inputs[usize::from(!self.passes(id, test, &inputs[2..])?)];
                Value { source: self.culprit, ..chosen }
            }
            Op::Guard(test, reason) if !self.passes(id, test, inputs)? => return Err(self.deoptimize(id, reason)),
            Op::Assume(test) if !self.passes(id, test, inputs)? => return Err("is untrue".into()),
            Op::Guard(..) | Op::Assume(_) => nothing,
            Op::Vector(lanes, shape) => self.vector(id, lanes, shape, inputs)?,

            Op::Packed(_) | Op::Unpacked(_) => return Err("belongs to the Vector API".into()),

            Op::Parameter(_) | Op::OsrValue(_) | Op::CurrentThread | Op::LastLock => {
                self.heap.draw(mix(node.op), node.ty.kind(), node.info)
            }
            Op::Exception { .. } | Op::ResultPart(_) => self.drawn_result(id, mix(node.op)),
            Op::Load(access) if access.is_unsigned => {
                let byte = self.load(id, Access { is_unsigned: false, ..access }, inputs)?;
                Value { bits: byte.bits & 0xff, ..byte }
            }
            Op::Load(access) => self.load(id, access, inputs)?,
            Op::Store(access) => self.store(id, access, inputs)?,
            Op::Call { .. }
            | Op::Leaf(..)
            | Op::Throw(_)
            | Op::Atomic(..)
            | Op::Fence { .. }
            | Op::NewMultiArray(_) => self.call_out(id, mix(node.op), &self.typed(id, inputs)),

            Op::New(class) => self.heap.allocate(class, nothing).into(),
            Op::NewArray(_) => self.new_array(id, inputs[0], self.heap.class_at(inputs[1].bits)?)?,
            // The box may be a constant from the cache, which the model cannot look into.
            Op::Boxed(field) => {
                self.heap.class_of(inputs[1].bits)?;
                self.heap.fill(inputs[1].bits, field.offset() as i32, inputs[0]);
                inputs[1]
            }
            Op::Buffer(_) if inputs[0].bits % 2 == 0 => inputs[0],
            Op::Value(class) | Op::Buffer(class) => self.value_object(class, inputs[0], &inputs[1..]),
            Op::Part(class, index) => self.part(class, index, inputs[0])?,
            Op::Lock => self.heap.class_of(inputs[0].bits).map(|_| nothing)?,

            Op::Poll => inputs.first().copied().unwrap_or_default(),
            Op::Unlock | Op::Checkpoint | Op::KeepAlive | Op::Blackhole | Op::SpinHint => nothing,
            Op::Probe { .. } | Op::RuntimeProbe(_) | Op::Watched { .. } | Op::Silence | Op::SetInSnippet(_) => nothing,
            Op::Address(_) | Op::InThread(_) => return Err("belongs to the API of tools".into()),
            Op::Count(_) | Op::CountAt(_) | Op::AddToSum(_) | Op::Increment(_) => nothing,
            Op::Tally(_) | Op::TallyClass(_) => nothing,

            Op::Constant(_) | Op::Object(_) | Op::Odd(_) | Op::Class(_) | Op::Method(_) | Op::Phi | Op::Virtual => {
                return Err("is no instruction".into());
            }
            Op::Goto | Op::Branch(_) | Op::Switch(_) | Op::Catch | Op::Return | Op::Unreachable => {
                return Err("does not end its block".into());
            }
        })
    }

    fn leave(&mut self, block: BlockId, id: NodeId, inputs: &[Value]) -> Result<BlockId, Stop> {
        let (graph, successors) = (self.graph, &self.graph[block].successors);
        self.values[id.index()] = Some(Value::default());
        let position = match graph[id].op {
            Op::Goto => 0,
            Op::Branch(test) => usize::from(!self.passes(id, test, inputs)?),
            Op::Switch(table) => {
                let target = graph.jump_tables[table as usize].get(inputs[0].bits as usize);
                *target.ok_or("jumps past its table")? as usize
            }
            Op::Catch if successors.is_empty() => return Err(Stop::Ended(End::Left)),
            // Most calls return.
            Op::Catch => {
                let mut dice = self.heap.dice(mix(("exception", self.events.len())));
                if dice.below(4) == 0 { dice.below(successors.len()) } else { 0 }
            }
            Op::Return => {
                self.event(id, mix("return"), &self.typed(id, inputs));
                return Err(Stop::Ended(End::Left));
            }
            _ => return Err("is reached".into()),
        };
        Ok(successors[position])
    }
}
