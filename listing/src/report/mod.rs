//! Decides which code is listed, and sends the text where the flags say.
//!
//! `methods`, `opto`, `inlining` and `stubs` write the texts; `xml_log` is `-XX:+LogCompilation`; `patterns` keeps
//! track of `print` and `show` commands.

mod inlining;
mod methods;
mod opto;
mod patterns;
mod stubs;
mod xml_log;
mod xml_task;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use derny_vm::base::options::{Directive, Flags, Options, flags};
use derny_vm::base::output;
use derny_vm::base::output::{Output, printable_lines};
use derny_vm::code::cache::Content;
use derny_vm::code::observers::{Compilation, Detail, NewCode, Observer};
use derny_vm::code::optimized::Version;
use derny_vm::code::optimized::{Installed, Reason, Scope};
use derny_vm::model::classes::MethodRef;
use derny_vm::runtime::tiering::is_directed;
use parking_lot::Mutex;
use patterns::Patterns;
use stubs::Family;
use xml_log::XmlLog;

use crate::describe::sources::Sources;
use crate::describe::{Describer, Description, method_of};
use crate::text::AssemblyOptions;

/// What the command line says about listings, beyond the VM's own flags.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// All values of `-XX:PrintAssemblyOptions`, joined with commas.
    pub assembly_options: String,
    /// `-XX:-PrintOptoAssembly` was given.
    pub omits_opto_listing: bool,
    /// `-XX:LogFile`.
    pub log_file: Option<String>,
    /// `-XX:ListingDir`.
    pub page_folder: Option<String>,
    /// `-XX:ProfileRecording`.
    pub profile_recording: Option<PathBuf>,
    /// Folders, archives and files in which to look for Java source.
    pub source_path: Vec<PathBuf>,
    pub jdk_version: String,
}

/// Where the VM's text goes.
struct Destinations {
    display: Option<Output>,
    log: Option<XmlLog>,
}

impl Destinations {
    fn print(&self, text: &str) {
        self.display.iter().for_each(|display| display.write(&*printable_lines(text)));
        self.log.iter().for_each(|log| log.text(text));
    }

    /// False once nobody reads any more.
    fn are_open(&self) -> bool {
        self.display.as_ref().is_some_and(Output::is_open) || self.log.is_some()
    }
}

/// Sorts what is printed at exit: by name, then by level and by loop.
type HeldKey = (String, u8, Option<u16>);

/// A text whose code is laid out only when it is printed, so that it has the latest block counts.
struct Listing {
    start: String,
    code: Option<(Description, AssemblyOptions)>,
}

impl Listing {
    fn text(self) -> String {
        let mut text = self.start;
        self.code.into_iter().for_each(|(description, options)| methods::write_body(&mut text, description, &options));
        text
    }
}

struct Reporter {
    destinations: Arc<Destinations>,
    describer: Describer,
    options: AssemblyOptions,
    /// The same, with source lines unless they were switched off.
    options_for_show: AssemblyOptions,
    omits_opto_listing: bool,
    patterns: Patterns,
    held: Mutex<BTreeMap<HeldKey, Listing>>,
}

/// Whether any flag asks for machine code as text.
pub fn lists_code(options: &Options) -> bool {
    let flags = &options.flags;
    let commands = options.compile_commands.iter();
    flags.print_assembly
        || flags.print_nmethods
        || flags.print_opto_assembly
        || flags.print_interpreter
        || flags.print_stub_code
        || flags.print_adapter_handlers
        || lists_native_wrappers(flags)
        || commands.map(|command| command.0).any(|directive| matches!(directive, Directive::Print | Directive::Show))
}

fn lists_native_wrappers(flags: &Flags) -> bool {
    flags.print_native_nmethods || flags.print_signature_handlers
}

/// Whether any flag calls for [`start`].
pub fn is_needed(options: &Options, settings: &Settings) -> bool {
    let flags = &options.flags;
    let moves_output = !flags.display_vm_output || flags.display_vm_output_to_stderr || flags.log_compilation;
    moves_output || lists_code(options) || flags.print_inlining || !settings.assembly_options.is_empty()
}

/// Opens the outputs and takes over the VM's own. Gives the observer that prints, if there is anything to print.
pub fn start(options: &Options, settings: Settings) -> Result<Option<Box<dyn Observer>>, String> {
    let flags = &options.flags;
    let parse = |list: &str| AssemblyOptions::parse(list).map_err(|error| error.to_string());
    let assembly_options = parse(&settings.assembly_options)?;
    let display = match flags.display_vm_output_to_stderr {
        true => Output::standard_error(),
        false => Output::standard_output(),
    };
    let log_file = settings.log_file.as_deref().unwrap_or("hotspot_pid%p.log");
    let log = flags.log_compilation.then(|| XmlLog::create(log_file, &settings.jdk_version)).transpose()?;
    let destinations = Arc::new(Destinations { display: display.filter(|_| flags.display_vm_output), log });
    if assembly_options.help {
        destinations.print(&assembly_options.help_text());
    }
    let for_vm = Arc::clone(&destinations);
    output::redirect_output(Box::new(move |text| for_vm.print(text)));
    if !lists_code(options) && !flags.print_inlining && !flags.log_compilation {
        return Ok(None);
    }
    Ok(Some(Box::new(Reporter {
        destinations,
        describer: Describer::new(Sources::new(settings.source_path)),
        options: assembly_options,
        options_for_show: parse(&format!("show-source=on,{}", settings.assembly_options))?,
        omits_opto_listing: settings.omits_opto_listing,
        patterns: Patterns::new(options),
        held: Mutex::default(),
    })))
}

/// Leaves out the number that makes a hidden class's name unique: `Foo$$Lambda$1/0x0000000800000400`.
fn without_hidden_suffixes(text: &str) -> String {
    let mut parts = text.split("0x00000008");
    let mut out = String::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.split_at_checked(8) {
            Some((_, rest)) if out.ends_with(['/', '+']) => {
                out.pop();
                out.push_str(rest);
            }
            _ => out.extend(["0x00000008", part]),
        }
    }
    out
}

impl Reporter {
    /// `stable` text waits for the exit, and replaces what came earlier under the same key.
    fn emit(&self, key: impl FnOnce() -> HeldKey, listing: Listing, must_wait: bool) {
        if self.options.stable || must_wait {
            self.held.lock().insert(key(), listing);
        } else {
            self.destinations.print(&listing.text());
        }
    }

    fn with_code(&self, mut start: String, new: NewCode, method: MethodRef, options: &AssemblyOptions) -> Listing {
        methods::write_header(&mut start, new, method, options);
        Listing { start, code: Some((self.describer.describe(new, options), options.clone())) }
    }

    fn report_compiled(&self, new: NewCode, Compilation { request, level }: Compilation) {
        let (flags, method, is_optimized) = (flags(), request.method, level == 4);
        let is_printed = flags.print_assembly || flags.print_nmethods || is_directed(method, Directive::Print);
        let is_lasting = request.osr_bci.is_none() && request.version != Version::Counting;
        let is_shown = is_optimized && is_lasting && is_directed(method, Directive::Show);
        self.patterns.note_compiled(method, is_shown, &new.notes.inlining);
        let options = if is_shown { &self.options_for_show } else { &self.options };
        let mut text = String::new();
        if flags.print_inlining {
            inlining::write(&mut text, request, &new.notes.inlining, options);
        }
        let has_opto_listing = is_optimized && (flags.print_opto_assembly || is_printed && !self.omits_opto_listing);
        if is_printed || is_shown || has_opto_listing {
            methods::write_banner(&mut text, if is_optimized { "C2-compiled" } else { "C1-compiled" });
        }
        if has_opto_listing {
            opto::write(&mut text, new, request, options);
        }
        let listing = match is_printed || is_shown {
            true => self.with_code(text, new, method, options),
            false => Listing { start: text, code: None },
        };
        if !listing.start.is_empty() {
            // Baseline code is one tier, with a profile or without.
            self.emit(|| (format!("{method:?}"), level.max(3), request.osr_bci), listing, is_shown);
        }
    }

    fn report_native_wrapper(&self, new: NewCode) {
        let Some(method) = method_of(&new.blob.content) else { return };
        if lists_native_wrappers(flags()) || is_directed(method, Directive::Print) {
            self.patterns.note_compiled(method, false, &[]);
            let mut text = String::new();
            methods::write_banner(&mut text, "Native");
            self.emit(|| (format!("{method:?}"), 0, None), self.with_code(text, new, method, &self.options), false);
        }
    }

    fn report_fixed_code(&self, new: NewCode) {
        let (flags, family) = (flags(), Family::of(new));
        let is_wanted = match family {
            Family::Stub => flags.print_stub_code,
            Family::Interpreter => flags.print_interpreter,
            Family::Adapter => flags.print_adapter_handlers,
        };
        if is_wanted {
            let mut text = String::new();
            stubs::write(&mut text, new, &self.describer.describe(new, &self.options).code, &self.options);
            // The space sorts these before all methods.
            let key = || (format!(" {family:?} {}", stubs::first_name(new)), 0, None);
            self.emit(key, Listing { start: text, code: None }, false);
        }
    }
}

impl Observer for Reporter {
    fn detail(&self) -> Detail {
        Detail::Opto
    }

    fn waits_for_program(&self) -> bool {
        true
    }

    fn compilation_started(&self, compilation: Compilation) {
        self.destinations.log.iter().for_each(|log| log.started(compilation));
    }

    fn compilation_failed(&self, compilation: Compilation, reason: &str) {
        self.patterns.note_failure(compilation.request.method, reason);
        self.destinations.log.iter().for_each(|log| log.failed(compilation, reason));
    }

    fn installed(&self, new: NewCode) {
        if !self.destinations.are_open() {
            return;
        }
        self.describer.learn_symbols(new);
        match (new.compilation, &new.blob.content) {
            (Some(compilation), _) => {
                self.destinations.log.iter().for_each(|log| log.installed(new, compilation));
                self.report_compiled(new, compilation);
            }
            (None, Content::NativeWrapper(_)) => self.report_native_wrapper(new),
            (None, _) => self.report_fixed_code(new),
        }
    }

    fn trapped(&self, installed: Installed, offset: u32, _: &Scope, reason: Reason) {
        self.destinations.log.iter().for_each(|log| log.trapped(&installed.code, offset, reason));
    }

    fn invalidated(&self, installed: Installed, reason: &str) {
        self.destinations.log.iter().for_each(|log| log.invalidated(&installed.code, reason));
    }

    fn exiting(&self) -> Result<(), String> {
        let Destinations { display, log } = &*self.destinations;
        if flags().print_stub_code {
            self.destinations.print(&stubs::rust_routines());
        }
        let held = std::mem::take(&mut *self.held.lock());
        for text in held.into_values().map(Listing::text) {
            self.destinations.print(&if self.options.stable { without_hidden_suffixes(&text) } else { text });
        }
        if let Some(errors) = Output::standard_error().filter(|_| self.destinations.are_open()) {
            errors.write(&*printable_lines(&self.patterns.advice()));
        }
        let logged = log.as_ref().map_or(Ok(()), XmlLog::finish);
        logged.and(display.as_ref().map_or(Ok(()), Output::close))
    }
}
