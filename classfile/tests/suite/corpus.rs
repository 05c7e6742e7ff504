//! Real classes: all of the JDK's, which also serve as the hierarchy that other tests verify against.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};
use std::{env, fs};

use derny_classfile::flow::{Blocks, FrameMaps, Liveness, Slot, monitor_depths};
use derny_classfile::{ClassFile, Code, CodeError, Hierarchy, ParseOptions, VerifyFailure, access, verify};
use harness::{Invocation, cache, jdk, releases};

use crate::verdict::{Sample, Verdict, reference_verdicts};

/// A JDK 17, as the VMs of other releases differ from Derny's verifier in details.
pub static JAVA_HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let usual = jdk::home().ok().filter(|home| releases::is_release(home, 17));
    usual.unwrap_or_else(|| releases::home_of(17).unwrap())
});

pub struct Entry {
    /// The directory of the module or jar.
    pub root: PathBuf,
    pub path: PathBuf,
    pub is_jdk: bool,
    parsed: OnceLock<Option<ClassFile>>,
}

impl Entry {
    pub fn file(&self) -> Option<&ClassFile> {
        self.parsed
            .get_or_init(|| ClassFile::parse(fs::read(&self.path).unwrap().into(), &ParseOptions::default()).ok())
            .as_ref()
    }
}

/// By class name. The JDK's own class comes first.
pub static CORPUS: LazyLock<HashMap<String, Vec<Entry>>> = LazyLock::new(|| {
    let mut corpus = HashMap::new();
    let extra = env::var_os("DERNY_TEST_CLASSES").map(|directory| (directory.into(), false));
    for (directory, is_jdk) in [(extract_jdk(), true)].into_iter().chain(extra) {
        for root in children(&directory) {
            collect(&root, &root, is_jdk, &mut corpus);
        }
    }
    corpus
});

fn extract_jdk() -> PathBuf {
    let image = JAVA_HOME.join("lib/modules");
    let extract = |folder: &Path| {
        let arguments = ["extract", "--include", "regex:.*[.]class", "--dir"].map(Path::new);
        let arguments = arguments.into_iter().chain([folder, &image]).map(Path::to_string_lossy);
        jdk::run("jimage", &Invocation::new(arguments), 0).map(drop)
    };
    jdk::with_home(JAVA_HOME.clone(), || cache::folder("jdk-classes", (), extract)).unwrap()
}

fn children(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn collect(root: &Path, directory: &Path, is_jdk: bool, corpus: &mut HashMap<String, Vec<Entry>>) {
    for path in children(directory) {
        match path.strip_prefix(root).unwrap().to_string_lossy().strip_suffix(".class").map(String::from) {
            Some(name) if name.ends_with("module-info") => {}
            Some(name) => {
                corpus.entry(name).or_default().push(Entry { root: root.into(), path, is_jdk, parsed: OnceLock::new() })
            }
            None if path.is_dir() => collect(root, &path, is_jdk, corpus),
            None => {}
        }
    }
}

/// The classes that a loader of `root` would see, with `subject` among them.
pub struct World<'a> {
    subject: &'a ClassFile,
    root: &'a Path,
    /// The classes that the verifier had loaded, in order.
    pub loaded: Vec<String>,
}

impl<'a> World<'a> {
    pub fn new(subject: &'a ClassFile, root: &'a Path) -> Self {
        World { subject, root, loaded: Vec::new() }
    }

    fn find(&self, name: &str) -> Result<&'a ClassFile, String> {
        if name == self.subject.name() {
            return Ok(self.subject);
        }
        let entries = CORPUS.get(name).ok_or(name)?;
        entries.iter().find(|entry| entry.root == self.root).unwrap_or(&entries[0]).file().ok_or(name.into())
    }

    /// The class and its superclasses.
    fn lineage(&self, name: &str) -> Result<Vec<&'a ClassFile>, String> {
        let mut lineage = vec![self.find(name)?];
        while let Some(parent) = lineage[lineage.len() - 1].super_name() {
            if lineage.iter().any(|class| class.name() == parent) {
                return Err(format!("circular {parent}"));
            }
            lineage.push(self.find(parent)?);
        }
        Ok(lineage)
    }
}

fn package(class: &ClassFile) -> &str {
    class.name().rsplit_once('/').map_or("", |(package, _)| package)
}

impl Hierarchy for World<'_> {
    /// The name of a missing class.
    type Error = String;

    fn is_interface(&mut self, class: &str) -> Result<bool, String> {
        self.loaded.push(class.into());
        Ok(self.find(class)?.is_interface())
    }

    fn is_subclass(&mut self, class: &str, ancestor: &str) -> Result<bool, String> {
        self.loaded.push(class.into());
        Ok(self.lineage(class)?.iter().any(|class| class.name() == ancestor))
    }

    fn common_superclass(&mut self, first: &str, second: &str) -> Result<String, String> {
        let (first, second) = (self.lineage(first)?, self.lineage(second)?);
        Ok(first
            .iter()
            .map(|class| class.name())
            .find(|&name| second.iter().any(|class| class.name() == name))
            .unwrap()
            .into())
    }

    fn is_foreign_protected(&mut self, class: &str, name: &str, descriptor: &str) -> Result<bool, String> {
        for holder in self.lineage(self.subject.name())?.into_iter().skip(1).skip_while(|holder| holder.name() != class)
        {
            let fields = holder.fields.iter().map(|field| (field.name, field.descriptor, field.access));
            let mut members =
                fields.chain(holder.methods.iter().map(|method| (method.name, method.descriptor, method.access)));
            if let Some((_, _, flags)) =
                members.find(|member| holder.pool.utf8(member.0) == name && holder.pool.utf8(member.1) == descriptor)
            {
                return Ok(flags & access::PROTECTED != 0 && package(holder) != package(self.subject));
            }
        }
        Ok(false)
    }
}

/// Runs every analysis on every method. Gives the number of methods whose monitors are unbalanced.
pub fn analyse(file: &ClassFile, is_verified: bool) -> Result<usize, CodeError> {
    let mut unbalanced = 0;
    for method in &file.methods {
        let Some(info) = &method.code else { continue };
        let code =
            Code::of(file, info).runnable(file.pool.utf8(method.descriptor), method.access & access::STATIC != 0)?;
        let blocks = Blocks::of(&code)?;
        let is_static = method.access & access::STATIC != 0;
        let maps = FrameMaps::compute(&code, &blocks, &file.pool, file.pool.utf8(method.descriptor), is_static)?;
        let liveness = Liveness::compute(&code, &blocks, false);
        unbalanced += usize::from(monitor_depths(&code, &blocks).is_none());
        for block in blocks.iter().filter(|_| is_verified) {
            let Some(frame) = maps.before(&code, &blocks, &file.pool, block.last) else { continue };
            // Otherwise the collector would miss a reference that is still to be used.
            for slot in liveness.live_before(&blocks, block.last).iter() {
                assert_ne!(frame.locals[slot], Slot::Dead, "local {slot} at {} in {}", block.last, file.name());
            }
        }
    }
    Ok(unbalanced)
}

#[test]
fn every_real_class_parses_verifies_and_analyses() {
    let (mut verified, mut unresolved, mut problems) = (0, Vec::new(), Vec::new());
    for entry in CORPUS.values().flatten() {
        let path = entry.path.display();
        let file = match ClassFile::parse(fs::read(&entry.path).unwrap().into(), &ParseOptions::default()) {
            Ok(file) => file,
            Err(error) => {
                problems.push(format!("{path}: {error}"));
                continue;
            }
        };
        match verify(&file, &mut World::new(&file, &entry.root)) {
            Ok(()) => verified += 1,
            Err(VerifyFailure::Hierarchy(missing)) if !entry.is_jdk => {
                let label = format!("{path} needs {missing}");
                unresolved.push(Sample { label, root: entry.root.clone(), bytes: file.all_bytes().into() });
            }
            Err(failure) => problems.push(format!("{path}: {failure}")),
        }
        match analyse(&file, true) {
            Ok(0) => {}
            outcome => problems.push(format!("{path}: analysis gave {outcome:?}")),
        }
    }
    // A jar may lack an optional library, but then the reference VM must miss it too.
    if !unresolved.is_empty() {
        let verdicts = reference_verdicts(unresolved.iter());
        let accepted = unresolved.iter().zip(verdicts).filter(|(_, verdict)| verdict.0 == Verdict::Accepted);
        problems.extend(accepted.map(|(sample, _)| format!("{}, unlike in the reference VM", sample.label)));
    }
    println!("{verified} classes verified, and {} need a missing one", unresolved.len());
    assert!(problems.is_empty(), "{} problems:\n{}", problems.len(), problems.join("\n"));
    assert!(verified > 5000, "only {verified} classes");
}

#[test]
fn attributes_of_real_classes_are_decoded() {
    let class = |name: &str| CORPUS[name][0].file().unwrap();
    let entry = class("java/util/Map$Entry");
    assert_eq!(entry.source_file(), Some("Map.java"));
    assert_eq!(entry.signature(), Some("<K:Ljava/lang/Object;V:Ljava/lang/Object;>Ljava/lang/Object;"));
    assert_eq!(entry.pool.class_name(entry.nest_host().unwrap()), "java/util/Map");
    let row = entry.inner_classes().find(|row| row.inner == entry.this_class).unwrap();
    assert_eq!((entry.pool.utf8(row.name), row.access & access::STATIC), ("Entry", access::STATIC));
    assert_eq!(entry.pool.tag(entry.bootstrap_method(0).handle), derny_classfile::tag::METHOD_HANDLE);

    let map = class("java/util/Map");
    assert!(map.nest_members().any(|member| map.pool.class_name(member) == entry.name()));
    assert!(map.permitted_subclasses().is_none() && map.record_components().is_none());
    assert!(class("java/lang/constant/ConstantDesc").permitted_subclasses().unwrap().len() > 5);

    let record = class("jdk/net/UnixDomainPrincipal");
    let components: Vec<_> =
        record.record_components().unwrap().iter().map(|part| record.pool.utf8(part.name)).collect();
    assert_eq!(components, ["user", "group"]);

    let annotation = class("java/lang/Override");
    let types: Vec<_> = annotation.attributes.annotation_types(&annotation.pool).collect();
    assert_eq!(types, ["Ljava/lang/annotation/Target;", "Ljava/lang/annotation/Retention;"]);

    let closeable = class("java/io/Closeable");
    let thrown = closeable.methods[0].attributes.exceptions(&closeable.pool);
    assert_eq!(closeable.pool.class_name(thrown[0]), "java/io/IOException");
}
