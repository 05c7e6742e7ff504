//! Loads and links in the serving VM what one run has needed, so that later runs start with it.
//!
//! It runs none of the program's code and initializes none of its classes, so each run still starts afresh.

use std::sync::atomic::Ordering::Relaxed;

use derny_classfile::{Constant, Insn, InvokeKind};
use derny_vm::model::classes::{ClassRef, Loader, LoaderRef, MethodRef, State, Trait, all_classes};
use derny_vm::prelude::*;
use derny_vm::probes::plan_of;
use derny_vm::runtime::entries::quickening::link_instruction;
use derny_vm::runtime::errors::Result;
use derny_vm::runtime::loading::resolution;
use derny_vm::threads::Thread;
use serde::{Deserialize, Serialize};

/// The bootstrap methods of these classes do nothing but make code.
const HARMLESS_BOOTSTRAPS: [&str; 3] =
    ["java/lang/invoke/LambdaMetafactory", "java/lang/invoke/StringConcatFactory", "java/lang/runtime/ObjectMethods"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum BuiltInLoader {
    Boot,
    Platform,
    Application,
}

#[derive(Serialize, Deserialize)]
pub struct UsedClass {
    loader: BuiltInLoader,
    name: String,
    is_linked: bool,
    /// Each that has run, by its index, with the instructions that were linked.
    methods: Vec<(u16, Vec<usize>)>,
}

impl BuiltInLoader {
    fn of(loader: LoaderRef) -> Option<Self> {
        match () {
            () if loader.is_boot() => Some(Self::Boot),
            () if loader.is_jdk() => Some(Self::Platform),
            () => loader.is_application().then_some(Self::Application),
        }
    }
}

fn is_harmless(class: ClassRef, insn: Insn) -> bool {
    let bootstrap_class = |index| {
        let Constant::InvokeDynamic { bootstrap, .. } = class.pool().get(index)? else { return None };
        let handle = class.file()?.bootstrap_method(bootstrap).handle;
        let Constant::MethodHandle { member, .. } = class.pool().get(handle)? else { return None };
        Some(class.pool().class_name(class.pool().member(member).class).to_owned())
    };
    match insn {
        Insn::Invoke(InvokeKind::Dynamic, index) => {
            bootstrap_class(index).is_some_and(|name| HARMLESS_BOOTSTRAPS.contains(&name.as_str()))
        }
        Insn::Ldc(index) => !matches!(class.pool().get(index), Some(Constant::Dynamic { .. })),
        Insn::Invoke(..) | Insn::New(_) | Insn::CheckCast(_) | Insn::InstanceOf(_) | Insn::NewReferenceArray(_) => true,
        Insn::GetField(_) | Insn::PutField(_) | Insn::GetStatic(_) | Insn::PutStatic(_) => true,
        _ => false,
    }
}

fn is_quickened(method: MethodRef, bci: usize) -> bool {
    method.body().quickened[bci].load(Relaxed) != method.body().code().bytecode[bci]
}

/// What this run has loaded and linked.
pub fn used_classes() -> Vec<UsedClass> {
    let used = |class: ClassRef| {
        let linked = |method: MethodRef| {
            let instructions = method.body().code().instructions();
            let linked = instructions.filter(|&(bci, insn)| is_quickened(method, bci) && is_harmless(class, insn));
            (method.index, linked.map(|(bci, _)| bci).collect())
        };
        Some(UsedClass {
            loader: BuiltInLoader::of(class.loader).filter(|_| class.file().is_some() && !class.has(Trait::Hidden))?,
            name: class.name().into(),
            is_linked: class.state() >= State::Linked,
            methods: class.methods().filter(|method| method.existing_body().is_some()).map(linked).collect(),
        })
    };
    all_classes().into_iter().filter_map(used).collect()
}

fn prepare_instruction(t: &mut Thread, method: MethodRef, bci: usize) -> Result<()> {
    let needed = resolution::link(t, method, bci)?.initializes(&method.body().code().at(bci).0);
    if needed.is_none_or(|class| class.is_initialized()) {
        link_instruction(t, method, bci)?;
    }
    plan_of(method).and_then(|plan| plan.at(bci));
    Ok(())
}

fn prepare_class(t: &mut Thread, used: &UsedClass) -> Result<()> {
    let loader = Loader::all().into_iter().find(|&loader| BuiltInLoader::of(loader) == Some(used.loader));
    let class = loader.map(|loader| loader.find(t, &used.name)).transpose()?.flatten();
    let Some(class) = class.filter(|_| used.is_linked) else { return Ok(()) };
    class.link(t)?;
    for (index, instructions) in &used.methods {
        let Some(method) = class.methods().nth(usize::from(*index)) else { continue };
        plan_of(method);
        for &bci in instructions.iter().filter(|&&bci| !is_quickened(method, bci)) {
            prepare_instruction(t, method, bci)?;
        }
    }
    Ok(())
}

pub fn prepare(t: &mut Thread, classes: &[UsedClass]) {
    // A class that the run has defined by itself cannot be found, and is left to each run.
    for used in classes {
        t.scope(|t| _ = t.silently(|t| prepare_class(t, used)).map_err(|thrown| t.catch(thrown)));
    }
}
