//! Describes the VM's classes, methods and sites in a trace, each once and before its first use.

use derny_classfile::{Insn, access};
use derny_vm::model::classes::{ClassRef, MethodRef, Trait};
use derny_vm::probes::{Event, Site, SyncKind};
use hashbrown::{HashMap, HashSet};

use super::format::{self, Class, Field, Method, SiteDefinition, Word, tag};
use crate::memory_model::accesses::treatment_of;
use crate::memory_model::library::{Role, Treatment};

/// Calls that are nested deeper count as leaving the traced code.
const DEEPEST_CALL: usize = 3;

#[derive(Default)]
pub struct Definitions {
    classes: HashSet<ClassRef>,
    methods: HashMap<MethodRef, u32>,
    sites: u32,
    /// The records that have yet to go into the stream.
    pub pending: Vec<Word>,
}

/// As Java source has it.
fn name_of(class: ClassRef) -> String {
    class.component.map_or_else(|| class.to_string(), |component| name_of(component) + "[]")
}

fn is_exempt(site: &Site) -> bool {
    let treatment = || treatment_of(site, Role::Application, |_| false);
    !site.method.class().is_in_jdk() && matches!(treatment(), Treatment::Lazy | Treatment::Ignored)
}

/// Whether these bytecodes may call anything but their own class's methods, which are traced like them.
fn calls_out(method: MethodRef, bytecodes: std::ops::Range<usize>, depth: usize) -> bool {
    let class = method.class();
    let is_fixed =
        |callee: &MethodRef| callee.is(access::STATIC | access::PRIVATE | access::FINAL) || class.is(access::FINAL);
    let leaves = |(_, insn)| {
        let Insn::Invoke(_, index) = insn else { return false };
        let member = class.pool().member(index);
        let own = (member.class != 0 && class.pool().class_name(member.class) == class.name()).then_some(class);
        let callee = own.and_then(|class| class.declared_method(member.name, member.descriptor)).filter(is_fixed);
        callee.is_none_or(|callee| depth == DEEPEST_CALL || calls_out(callee, 0..callee.code_size(), depth + 1))
    };
    method.code_size() == 0 || method.body().code().instructions_between(bytecodes.start, bytecodes.end).any(leaves)
}

/// A `synchronized` block ends at the handler that would leave its monitor.
fn section_calls_out(site: &Site) -> bool {
    let (method, bci) = (site.method, usize::from(site.bci));
    if method.class().is_in_jdk() || method.code_size() == 0 {
        return true;
    }
    let code = method.body().code();
    let (insn, next) = code.at(bci);
    let handlers = code.handlers.iter().filter(|it| insn == Insn::MonitorEnter && usize::from(it.start) == next);
    let end = handlers.filter(|it| it.catch_type == 0).map(|it| usize::from(it.target)).max().filter(|&end| end > next);
    calls_out(method, end.map_or(0..method.code_size(), |end| next..end), 0)
}

impl Definitions {
    /// Gives its id.
    pub fn add_class(&mut self, class: ClassRef) -> u32 {
        if self.classes.insert(class) {
            let definition = Class {
                id: class.address(),
                name: name_of(class),
                file: class.file().and_then(|file| file.source_file()).map(String::from),
                is_in_jdk: class.is_in_jdk(),
                is_hidden: class.has(Trait::Hidden),
                is_array: class.is_array(),
                size: if class.is_array() { 1 << class.element_shift } else { class.instance_size },
            };
            self.pending.extend(format::definition(tag::CLASS, &definition));
        }
        class.address()
    }

    fn add_method(&mut self, method: MethodRef) -> u32 {
        if let Some(&id) = self.methods.get(&method) {
            return id;
        }
        let (id, class) = (self.methods.len() as u32, self.add_class(method.class()));
        let definition = Method { class, name: method.name().into(), descriptor: method.descriptor().into() };
        self.pending.extend(format::definition(tag::METHOD, &definition));
        self.methods.insert(method, id);
        id
    }

    /// Catches up with the VM's table, which spares each event the question of whether its site is known.
    #[inline]
    pub fn add_new_sites(&mut self) {
        while let Some(site) = Site::with_id(self.sites) {
            self.add_site(site);
            self.sites += 1;
        }
    }

    #[cold]
    fn add_site(&mut self, site: &Site) {
        if matches!(site.event, Event::Enter | Event::Exit | Event::Block | Event::Edge(_)) {
            return self.pending.push(format::first_word(tag::UNUSED_SITE, 0).to_le_bytes());
        }
        let field = site.field.map(|field| Field {
            class: self.add_class(field.class()),
            name: field.name().into(),
            descriptor: field.descriptor().into(),
            flags: field.access,
            offset: field.offset() as u32,
        });
        let definition = SiteDefinition {
            method: self.add_method(site.method),
            bci: site.bci,
            line: site.line(),
            writes: site.event.is_write(),
            mode: format::mode_name(site.mode).into(),
            field,
            is_exempt: site.event.is_access() && is_exempt(site),
            calls_out: (site.event == Event::Acquire(SyncKind::Monitor)).then(|| section_calls_out(site)),
        };
        self.pending.extend(format::definition(tag::SITE, &definition));
    }
}
