//! Builds the folder that the launcher cases run in: `test-programs/launcher`, plus classes and jars made from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use harness::{Invocation, cache, jdk};
use libtest_mimic::Failed;

use crate::test_programs;

pub const ODD_FOLDER: &str = "dir é 日本";

/// Files by their path within some folder.
pub type Tree = BTreeMap<PathBuf, Vec<u8>>;

pub fn folder() -> Result<PathBuf, Failed> {
    let sources = read_tree(&test_programs().join("launcher"))?;
    cache::folder("launcher", (&sources, include_str!("launcher_files.rs")), |root| build(root, &sources))
}

fn build(root: &Path, sources: &Tree) -> Result<(), Failed> {
    write_tree(root, sources)?;
    fs::write(root.join("crlf.args"), fs::read_to_string(root.join("lf.args"))?.replace('\n', "\r\n"))?;
    fs::write(root.join("bom.args"), "\u{feff}-cp classes app.Show")?;
    fs::write(root.join("vm.options"), "-Dt.a='x y'\r\n-Dt.b=file -ea\r\n")?;
    fs::write(root.join("flags.txt"), "# a note\n+UseSerialGC\nMaxJavaStackTraceDepth=9\n")?;

    let compile = |folder: &str, sources: &[&str]| -> Result<Tree, Failed> {
        jdk::compile(root, ["-d", folder].iter().chain(sources).copied())?;
        Ok(read_tree(&root.join(folder))?)
    };
    let app = compile("classes", &["src/app/Show.java"])?;
    let dep = compile("dep", &["src/dep/Dep.java"])?;
    let dep_11 = compile("dep11", &["src/11/Dep.java"])?;
    compile("mods/demo", &["src/demo/module-info.java", "src/demo/Main.java"])?;
    write_tree(&root.join(ODD_FOLDER).join("classes"), &app)?;
    fs::copy(root.join("classes/app/Show.class"), root.join("Show.class"))?;

    let jar = |name: &str, manifest: &str, trees: &[(&str, &Tree)]| write_jar(&root.join(name), manifest, trees);
    fs::create_dir(root.join("lib"))?;
    jar("lib/dep.jar", "", &[("", &dep)])?;
    jar("app.jar", "Main-Class: app.Show\nClass-Path: absent.jar lib/d\n ep.jar\n", &[("", &app)])?;
    jar("opens.jar", "Main-Class: app.Show\nAdd-Opens: java.base/java.lang\n", &[("", &app)])?;
    jar("multi.jar", "Multi-Release: true\n", &[("", &dep), ("META-INF/versions/11", &dep_11)])?;
    jar(&format!("{ODD_FOLDER}/my app.jar"), "Main-Class: app.Show\nClass-Path: ../lib/dep.jar\n", &[("", &app)])
}

pub fn write_jar(path: &Path, manifest: &str, trees: &[(&str, &Tree)]) -> Result<(), Failed> {
    let content = tempfile::tempdir()?;
    let manifest = format!("Manifest-Version: 1.0\n{manifest}\n");
    write_tree(content.path(), &Tree::from([("META-INF/MANIFEST.MF".into(), manifest.into_bytes())]))?;
    for (prefix, tree) in trees {
        write_tree(&content.path().join(prefix), tree)?;
    }
    // With --no-manifest, jar stores ours as it is written, folded line and all.
    let mut invocation = Invocation::new(["--create", "--no-manifest", "--file", &path.to_string_lossy(), "."]);
    invocation.folder = Some(content.path().to_owned());
    jdk::run("jar", &invocation, 0).map(drop)
}

pub fn read_tree(folder: &Path) -> io::Result<Tree> {
    let mut tree = Tree::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = PathBuf::from(entry.file_name());
        if entry.file_type()?.is_dir() {
            tree.extend(read_tree(&entry.path())?.into_iter().map(|(path, bytes)| (name.join(path), bytes)));
        } else {
            tree.insert(name, fs::read(entry.path())?);
        }
    }
    Ok(tree)
}

fn write_tree(folder: &Path, tree: &Tree) -> io::Result<()> {
    for (path, bytes) in tree {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, bytes)?;
    }
    Ok(())
}
