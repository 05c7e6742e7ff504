//! From bytecode to IR. The builder interprets a method abstractly, inlines as it goes, and leaves out what the profile
//! has never seen, behind guards.
//!
//! Only the builder turns bytecode and profiles into nodes. It uses `ir`, `simplify` and `cpu`, and no pass.

mod bytecodes;
mod calls;
mod control;
mod exceptions;
mod finalization;
mod frame;
mod inlining;
mod intrinsics;
mod loop_entries;
mod objects;
mod plan;
mod probes;
mod profiles;
mod values;

use std::rc::Rc;
use std::sync::Arc;

use bumpalo::Bump;
use derny_classfile::flow::{Slot, monitor_depths};
use derny_classfile::{Insn, Kind, access, descriptor};
use derny_vm::base::options::flags;
use derny_vm::code::convention::locations;
use derny_vm::code::frames::{Progress, layout};
use derny_vm::code::optimized::{Reason, Request, Version};
use derny_vm::model::Kept;
use derny_vm::model::classes::MethodRef;
use derny_vm::prelude::{Scalarized, *};
use derny_vm::probes::Position;
use derny_vm::runtime::tiering::profile::Profile;
use derny_vm::runtime::tiering::{CompilerThread, Context, Contexts, Refusal, contexts_of};
use frame::Frame;
use hashbrown::HashMap;
use plan::Plan;
use smallvec::SmallVec;

use crate::ir::{BlockId, Editor, HeldLock, Node, NodeId, Op, Question, Species, StateId, Ty, TypeInfo, Writes};
use crate::simplify::{Condition, Simplifier};

/// Past this, compiling would take longer than it can be worth.
const MOST_NODES: usize = 120_000;
/// How many instructions are parsed again for an edge that brings a constant, to see where it goes.
const THREADED_INSTRUCTIONS: usize = 5;

/// Control that has not arrived yet: a block without its terminator, and the frame at its end.
pub struct Edge {
    block: BlockId,
    frame: Frame,
}

/// One way out of a call.
pub struct Exit {
    block: BlockId,
    result: Option<NodeId>,
}

/// What an instruction leaves behind.
enum Flow {
    Next,
    Ended,
    /// Several ways lead to the next instruction.
    Split(Vec<Edge>),
}

/// The instruction being parsed.
#[derive(Clone, Copy, Default)]
struct Cursor {
    part: usize,
    bci: usize,
    next_bci: usize,
    /// The operands before it.
    depth: usize,
    progress: Progress,
    /// The call that is being made is not the instruction's own, but that of its next probe.
    calls_snippet: bool,
    /// The interpreter could not go on from here, as it would not have the object that the next probe is about.
    has_lost_subject: bool,
    state: Option<StateId>,
}

struct LoopHeader {
    block: BlockId,
    /// Each phi, with its position among the frame's slots.
    phis: Vec<(usize, NodeId)>,
    locks: SmallVec<[HeldLock; 1]>,
}

/// A method that is being parsed, on its own or inlined.
struct Activation {
    method: MethodRef,
    plan: Rc<Plan>,
    profile: Option<Kept<Profile>>,
    context: Option<Arc<Context>>,
    /// That of its entry.
    frequency: f32,
    caller_state: Option<StateId>,
    /// The call that it is inlined into, if tools take stacks.
    inlined_at: Option<&'static Position>,
    /// It is a snippet, or is inlined into one.
    is_in_snippet: bool,
    /// The edges that wait for each part.
    pending: HashMap<usize, Vec<Edge>>,
    headers: HashMap<usize, LoopHeader>,
    exits: Vec<Exit>,
    /// Where it stands while a callee is being parsed.
    suspended: (Frame, Cursor),
}

pub struct Builder<'a> {
    /// Every node is added through this, which also holds the graph and the current block.
    s: Simplifier<'a>,
    /// The method being compiled comes first.
    activations: Vec<Activation>,
    frame: Frame,
    cursor: Cursor,
    plans: HashMap<MethodRef, Option<Rc<Plan>>>,
    inlined_bytes: usize,
    generosity: f32,
    version: Version,
    contexts: Option<Contexts>,
    coverage: profiles::Coverage,
    has_allocations: bool,
    silence: probes::Silence,
    /// The snippet that is being inlined makes its thread silent somewhere.
    has_silenced: bool,
}

/// Gives the graph, and the version of the method that it is.
pub fn build(t: &mut CompilerThread, arena: &Bump, request: Request) -> Result<(Editor, Version), Refusal> {
    let mut generosity = 1.0;
    let (graph, coverage) = loop {
        match parse(t, arena, request, generosity) {
            Err(reason) if reason == inlining::OVER_BUDGET && generosity > 1e-4 => generosity /= 2.0,
            outcome => break outcome?,
        }
    };
    let may_count = contexts_of(request.method).is_some_and(|contexts| contexts.may_count_again);
    if request.version == Version::Refined && coverage.is_poor() && may_count {
        return build(t, arena, Request { version: Version::Counting, ..request });
    }
    Ok((graph, request.version))
}

fn parse(
    t: &mut CompilerThread,
    arena: &Bump,
    request: Request,
    generosity: f32,
) -> Result<(Editor, profiles::Coverage), Refusal> {
    let (method, osr_bci) = (request.method, request.osr_bci.map(usize::from));
    let monitors =
        monitor_depths(method.body().code(), &method.analysis().blocks).ok_or("its monitors are not balanced")?;
    let plan = Rc::new(Plan::new(method, osr_bci).ok_or("its loops are too tangled")?);
    let mut graph = Editor::default();
    let entry = graph.add_block(1.0);
    let mut builder = Builder {
        s: Simplifier::new(&mut graph, arena, Some(t)),
        activations: Vec::new(),
        frame: Frame::default(),
        cursor: Cursor::default(),
        plans: HashMap::new(),
        inlined_bytes: 0,
        generosity,
        version: request.version,
        contexts: contexts_of(method).filter(|_| request.version != Version::First),
        coverage: profiles::Coverage::default(),
        has_allocations: derny_vm::model::values::exist(),
        silence: probes::Silence::Possible,
        has_silenced: false,
    };
    builder.s.enter(entry);
    builder.activate(method, plan, None);
    match osr_bci {
        Some(bci) => {
            builder.take_over_frame(bci, monitors[method.analysis().blocks.index_at(bci)].into());
            builder.prepare_for_probes(bci, Progress::default());
            builder.parse_method();
        }
        None => {
            let parameters = builder.receive_parameters();
            builder.run_method(&parameters);
        }
    }
    let coverage = std::mem::take(&mut builder.coverage);
    drop(builder);
    match graph.refusal {
        Some(reason) => Err(reason.into()),
        None => Ok((graph, coverage)),
    }
}

/// What a method's declaration says about each argument.
fn declared_arguments(method: &MethodRef) -> impl Iterator<Item = TypeInfo> {
    let receiver =
        (!method.is_static()).then(|| TypeInfo { is_non_null: true, ..TypeInfo::declared(Some(method.class())) });
    receiver.into_iter().chain(
        descriptor::parameters(method.descriptor())
            .map(move |parameter| TypeInfo::described(method.class(), parameter)),
    )
}

impl Builder<'_> {
    fn activation(&self) -> &Activation {
        self.activations.last().expect("a method is being parsed")
    }

    fn activation_mut(&mut self) -> &mut Activation {
        self.activations.last_mut().expect("a method is being parsed")
    }

    fn method(&self) -> MethodRef {
        self.activation().method
    }

    fn frequency(&self) -> f32 {
        self.s.graph[self.s.block()].frequency
    }

    fn refuse(&mut self, reason: &'static str) {
        self.s.graph.refuse(reason);
    }

    /// Whether a guess of this sort has failed at the current instruction.
    fn has_seen(&self, reason: Reason) -> bool {
        self.method().body().tiering().has_seen(self.cursor.bci, reason)
    }

    fn activate(&mut self, method: MethodRef, plan: Rc<Plan>, caller_state: Option<StateId>) {
        let profile = method.try_part(|method| method.body().tiering().profile());
        let context = self.context_for(method);
        let caller = self.activations.last();
        let position =
            |caller: &Activation| Position::intern(caller.method, Some(self.cursor.bci as u16), caller.inlined_at);
        let inlined_at = caller.filter(|_| derny_vm::probes::keeps_stacks()).map(position);
        let is_in_snippet = caller.is_some() && self.is_in_snippet();
        self.cursor = Cursor::default();
        self.activations.push(Activation {
            method,
            plan,
            profile,
            context,
            frequency: self.frequency(),
            caller_state,
            inlined_at,
            is_in_snippet,
            pending: HashMap::new(),
            headers: HashMap::new(),
            exits: Vec::new(),
            suspended: Default::default(),
        });
        self.frame = Frame { locals: vec![None; method.body().code().max_locals.into()], ..Frame::default() };
    }

    /// All parameters come first, as any other node could take the register of a later one.
    fn receive_parameters(&mut self) -> Vec<NodeId> {
        let method = self.method();
        self.s.graph.set_convention(method.convention());
        let parameters = match self.s.graph.convention {
            Some(convention) => self.receive_scalarized(convention.scalarized),
            None => {
                let parameter = |(kind, location)| self.s.add(Node::new(Op::Parameter(location), Ty::of(kind), &[]));
                locations(method.argument_kinds()).map(parameter).collect()
            }
        };
        for (&parameter, declared) in parameters.iter().zip(declared_arguments(&method)) {
            self.s.graph.refine(parameter, declared);
        }
        parameters
    }

    /// Parses the current activation from its entry.
    fn run_method(&mut self, arguments: &[NodeId]) {
        let (method, mut local) = (self.method(), 0);
        for (&argument, kind) in arguments.iter().zip(method.argument_kinds()) {
            self.frame.locals[local] = Some(argument);
            local += kind.slots();
        }
        let entry_probes = &*self.probe_plan().map(|plan| plan.part(|plan| plan.entry())).unwrap_or_default();
        if method.is(access::SYNCHRONIZED) {
            let object = if method.is_static() { self.s.mirror_constant(method.class()) } else { arguments[0] };
            self.lock(object, 0, entry_probes);
        }
        if self.activations.len() == 1 {
            self.prepare_for_probes(0, Self::progress_before(entry_probes));
        }
        if !entry_probes.is_empty() {
            self.s.graph.origins_mut().parse(self.activations.len() - 1, method, 0);
        }
        self.tally_call();
        if self.activations.len() == 1 && !self.try_routine_at_entry(arguments) {
            return;
        }
        if self.fire_leading(entry_probes, 0, &[]).is_some() {
            self.parse_method();
        }
    }

    /// Starts from the baseline frame, which is at the loop header `bci` and holds `monitors` of its own.
    fn take_over_frame(&mut self, bci: usize, monitors: usize) {
        let method = self.method();
        let code = method.body().code();
        let slots = method.frame_before(bci);
        let mut read = |held: Slot, slot: usize| {
            (held != Slot::Dead).then(|| self.s.add(Node::new(Op::OsrValue(slot as u16), Ty::of(held.kind()), &[])))
        };
        let locals: Vec<_> = slots.locals.iter().enumerate().map(|(local, &held)| read(held, local)).collect();
        let operand = |(depth, &held): (usize, &Slot)| {
            read(held, layout::operand_slot(code, depth) + held.kind().slots().saturating_sub(1))
        };
        let stack: Vec<_> = slots.stack.iter().enumerate().map(operand).collect();
        let monitors = monitors + usize::from(method.is(access::SYNCHRONIZED));
        let locks = smallvec::smallvec![HeldLock { object: None, is_elided: false }; monitors];
        self.frame = Frame { locals, depth: stack.len(), stack, locks };
    }

    /// The current block and frame, as an edge.
    fn leave(&mut self) -> Edge {
        Edge { block: self.s.block(), frame: std::mem::take(&mut self.frame) }
    }

    fn parse_method(&mut self) {
        let (plan, start) = (Rc::clone(&self.activation().plan), self.leave());
        self.activation_mut().pending.insert(Plan::ENTRY, vec![start]);
        for &part in &plan.structure.order {
            if self.s.graph.nodes.len() > MOST_NODES {
                self.refuse("it is too large");
            }
            let Some(mut edges) =
                self.activation_mut().pending.remove(&part).filter(|_| self.s.graph.refusal.is_none())
            else {
                continue;
            };
            let start = self.method().analysis().blocks[plan.block_of(part)].start;
            if let Some(index) =
                plan.structure.loop_of(part).filter(|&index| plan.structure.loops[index].header == part)
            {
                edges = vec![self.start_loop(edges, part, index, start)];
            }
            self.parse_part(part, start, edges);
        }
    }

    /// Whether it pays to parse the rest of the block for this edge alone: it returns, or tests what is a constant here.
    fn is_worth_threading(&self, edge: &Edge, bci: usize, end: usize) -> bool {
        let method = self.method();
        let mut rest = method
            .body()
            .code()
            .instructions_between(bci, end)
            .map(|(_, insn)| insn)
            .take(THREADED_INSTRUCTIONS)
            .peekable();
        let is_free = |insn: &Insn| {
            matches!(insn, Insn::Load(..) | Insn::Store(..) | Insn::Stack(_) | Insn::Int(_) | Insn::CheckCast(_))
        };
        matches!(rest.peek(), Some(Insn::Return(_)))
            || edge.frame.top().is_some_and(|top| self.s.graph.bits(top).is_some())
                && matches!(
                    rest.find(|insn| !is_free(insn)),
                    Some(Insn::IfZero(..) | Insn::IfCompare(..) | Insn::Switch(_) | Insn::Return(_))
                )
    }

    /// Parses from `bci` to the end of its block.
    fn parse_part(&mut self, part: usize, mut bci: usize, mut edges: Vec<Edge>) {
        let method = self.method();
        let end = method.analysis().blocks[self.activation().plan.block_of(part)].end;
        while bci < end {
            if edges.len() > 1 {
                let (threaded, others) = edges.into_iter().partition(|edge| self.is_worth_threading(edge, bci, end));
                edges = others;
                Vec::into_iter(threaded).for_each(|edge| self.parse_part(part, bci, vec![edge]));
            }
            if edges.is_empty() {
                return;
            }
            self.merge(edges, bci);
            edges = loop {
                let (insn, next_bci) = method.body().code().at(bci);
                self.cursor = Cursor { part, bci, next_bci, depth: self.frame.depth, ..Cursor::default() };
                self.s.graph.origins_mut().parse(self.activations.len() - 1, method, bci);
                bci = next_bci;
                match self.instruction_with_probes(insn) {
                    Flow::Ended => return,
                    Flow::Split(edges) => break edges,
                    Flow::Next if self.s.is_dead => return self.end_block(Op::Unreachable, &[]),
                    Flow::Next if bci == end => break vec![self.leave()],
                    Flow::Next => {}
                }
            };
        }
        self.cursor.part = part;
        edges.into_iter().for_each(|edge| self.send(edge, end));
    }

    /// Sends an edge from the current part to the block at `bci`.
    fn send(&mut self, edge: Edge, bci: usize) {
        let block = self.method().analysis().blocks.index_at(bci);
        let part = self.activation().plan.part_after(self.cursor.part, block).expect("the plan has all ordinary edges");
        self.send_to_part(edge, part, bci);
    }

    fn send_to_part(&mut self, edge: Edge, part: usize, bci: usize) {
        let Some(header) = self.activation_mut().headers.remove(&part) else {
            return self.activation_mut().pending.entry(part).or_default().push(edge);
        };
        let edge = self.check_species(edge, bci, &header.phis);
        let frame = self.close(edge, bci, header.block);
        for &(slot, phi) in &header.phis {
            let ty = self.s.graph[phi].ty;
            // Liveness is generous near handlers, so a slot may hold nothing that is ever read.
            let value = frame
                .slot(slot)
                .filter(|&value| self.s.graph[value].ty == ty)
                .unwrap_or_else(|| self.s.graph.constant(ty, 0));
            self.s.graph.push_input(phi, value);
        }
        // The loop has been parsed as if every trip started with the monitors of the first.
        let is_kept = |(first, now): (&HeldLock, &HeldLock)| first == now || first.object.is_none() && !now.is_elided;
        if frame.locks.len() != header.locks.len() || !header.locks.iter().zip(&frame.locks).all(is_kept) {
            self.refuse("its monitors are not balanced");
        }
        self.activation_mut().headers.insert(part, header);
    }

    /// Lets a back edge to `bci` pass only with the classes that [`Self::start_loop`] has given the header's phis.
    fn check_species(&mut self, edge: Edge, bci: usize, phis: &[(usize, NodeId)]) -> Edge {
        if phis.iter().all(|&(_, phi)| self.s.graph[phi].info.exact_class().is_none()) {
            return edge;
        }
        self.resume(edge);
        for &(slot, phi) in phis {
            let value = self.frame.slot(slot).filter(|&value| self.s.graph[value].ty == Ty::Ref);
            if let Some((value, class)) = value.zip(self.s.graph[phi].info.exact_class()) {
                let state = self.state_at(bci, self.frame.depth);
                self.s.guard(Condition::instance(value, class, true, false), Reason::Species, state);
            }
        }
        self.leave()
    }

    /// Makes the block before a loop, and the header with its phis and its poll.
    fn start_loop(&mut self, edges: Vec<Edge>, part: usize, index: usize, bci: usize) -> Edge {
        self.merge(edges, bci);
        let (method, plan) = (self.method(), Rc::clone(&self.activation().plan));
        let liveness = derny_vm::probes::liveness(method);
        let live = liveness.live_at_block(plan.block_of(part));
        self.frame
            .locals
            .iter_mut()
            .enumerate()
            .filter(|(local, _)| !live.contains(*local))
            .for_each(|(_, slot)| *slot = None);
        self.checkpoint_at(bci);
        for reason in [Reason::LoopPredicate, Reason::RangePredicate] {
            if method.body().tiering().has_seen(bci, reason) {
                self.s.graph.note_failed_predicate(method, bci as u16, reason);
            }
        }
        let frequency = self.loop_frequency(bci);
        let (block, before) = (self.s.graph.add_block(frequency), self.s.block());
        self.s.graph.end_with_goto(before, block);
        // The Vector API is compiled only for known classes, so a vector is taken to keep the one that it starts with.
        let keeps_species = flags().vector_api && !method.body().tiering().has_seen(bci, Reason::Species);
        let (mut phis, local_count) = (Vec::new(), self.frame.locals.len());
        for (slot, held) in self
            .frame
            .slots_mut()
            .enumerate()
            .filter(|(slot, _)| *slot >= local_count || plan.assigned[index].contains(*slot))
        {
            if let Some(value) = held {
                let known = self.s.info(*value);
                *value = self.s.graph.add_phi(block, self.s.graph[*value].ty, &[*value]);
                if keeps_species && known.is_non_null && known.exact_class().and_then(Species::payload_of).is_some() {
                    self.s.graph.refine(*value, known);
                }
                phis.push((slot, *value));
            }
        }
        let locks = self.frame.locks.clone();
        self.activation_mut().headers.insert(part, LoopHeader { block, phis, locks });
        self.s.enter(block);
        // A constructor may write a final field any number of times.
        if method.is_constructor() {
            self.s.forget_finals_too()
        } else {
            self.s.forget(Writes::Everything)
        }
        let state = self.state_at(bci, self.frame.depth);
        self.s.graph.origins_mut().parse(self.activations.len() - 1, method, bci);
        self.s.add(Node::new(Op::Poll, Ty::Void, &[]).with_state(state));
        self.leave()
    }

    fn end_block(&mut self, terminator: Op, inputs: &[NodeId]) {
        self.s.graph.append(self.s.block(), Node::new(terminator, Ty::Void, inputs));
    }

    /// Ends the block with a branch. Gives the blocks for passing and failing, of which a decided branch has only one.
    fn branch(&mut self, condition: Condition, probability: f32) -> [Option<BlockId>; 2] {
        let (block, frequency) = (self.s.block(), self.frequency());
        match self.s.decide(condition) {
            Ok(passes) => [passes, !passes].map(|is_taken| is_taken.then_some(block)),
            Err(open) => {
                self.end_block(Op::Branch(open.test), &open.inputs);
                [probability, 1.0 - probability].map(|share| {
                    let successor = self.s.graph.add_block(frequency * share);
                    self.s.graph.add_edge(block, successor);
                    Some(successor)
                })
            }
        }
    }

    fn guard(&mut self, condition: Condition, reason: Reason) {
        let condition = match self.s.decide(condition) {
            Ok(true) => return,
            Ok(false) => Condition::new(Question::Always.is(false), &[]),
            Err(open) => open,
        };
        let state = self.state();
        self.s.guard(condition, reason, state);
    }

    /// Leaves the rest to the interpreter, from the current instruction on.
    fn deoptimize(&mut self, reason: Reason) -> Flow {
        self.guard(Condition::new(Question::Always.is(false), &[]), reason);
        self.end_block(Op::Unreachable, &[]);
        Flow::Ended
    }

    fn push(&mut self, kind: Kind, value: NodeId) -> Flow {
        self.frame.push(kind, value);
        Flow::Next
    }
}
