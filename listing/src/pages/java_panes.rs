//! The source and bytecode panes: a group for the compiled method, and one for each method that is inlined into it.

use derny_vm::model::classes::MethodRef;
use derny_vm::probes::counters::Counter;

use super::bytecode_text::bytecode_text;
use super::content::{Group, Pane, Row};
use crate::describe::probes::block_counter;
use crate::describe::sources::Sources;

/// How far above its first line the declaration of a method is sought.
const DECLARATION_REACH: u16 = 4;

fn line_key(method: MethodRef, line: u16) -> String {
    format!("s{:x}.{line}", method.address())
}

fn bytecode_key(method: MethodRef, bci: u16) -> String {
    format!("b{:x}.{bci}", method.address())
}

/// Links to a bytecode and to its line. The method's entry has only the line.
pub fn links_to(method: MethodRef, bci: Option<u16>) -> String {
    let line = method.line(bci.unwrap_or(0).into()).map(|line| line_key(method, line));
    Vec::from_iter(bci.map(|bci| bytecode_key(method, bci)).into_iter().chain(line)).join(" ")
}

/// `String::charAt`
pub fn short_name(method: MethodRef) -> String {
    let class = method.class().to_string();
    format!("{}::{}", class.rsplit('.').next().unwrap_or_default(), method.name())
}

fn title(method: MethodRef, comment: &str) -> Option<Row> {
    Some(Row { text: short_name(method), comment: comment.into(), ..Row::default() })
}

pub fn bytecode_pane(methods: &[MethodRef]) -> Pane {
    let group = |&method: &MethodRef| {
        let code = method.body().code();
        let row = |(bci, _)| {
            let (text, local) = bytecode_text(method, bci);
            let links = code.line(bci).map(|line| line_key(method, line)).unwrap_or_default();
            Row {
                key: bytecode_key(method, bci as u16),
                links,
                margin: code.original_bci(bci).to_string(),
                text,
                comment: local,
                ..Row::default()
            }
        };
        Group {
            title: title(method, method.descriptor()),
            rows: code.instructions().map(row).collect(),
            ..Group::default()
        }
    };
    Pane {
        name: "bytecode".into(),
        title: "Bytecode".into(),
        is_shown: true,
        groups: methods.iter().map(group).collect(),
    }
}

/// The counters of `--count=blocks`, each with the key of its block's first row.
pub fn block_counters(methods: &[MethodRef]) -> Vec<(String, Counter)> {
    let of_method = |&method: &MethodRef| {
        let counted = move |(bci, _)| Some((bytecode_key(method, bci as u16), block_counter(method, bci)?));
        Vec::from_iter(method.body().code().instructions().filter_map(counted))
    };
    methods.iter().filter(|_| derny_vm::probes::have_started()).flat_map(of_method).collect()
}

pub fn source_pane(methods: &[MethodRef], sources: &mut Sources) -> Pane {
    let group = |&method: &MethodRef| {
        let class = method.class();
        let file = class.file().and_then(|file| file.source_file()).unwrap_or("no source file");
        let code = method.body().code();
        let mut lines: Vec<u16> = code.instructions().filter_map(|(bci, _)| code.line(bci)).collect();
        lines.sort_unstable();
        lines.dedup();
        let row = |line: u16, text: &str| Row {
            key: line_key(method, line),
            margin: line.to_string(),
            text: text.into(),
            ..Row::default()
        };
        match sources.lines(method.class()) {
            Some(text) => {
                let rows =
                    excerpt(&text, &lines, method.name()).into_iter().map(|(line, text)| row(line, text)).collect();
                Group { title: title(method, file), file: file.into(), is_folded: false, rows }
            }
            None => {
                let rows = lines.iter().map(|&line| row(line, "")).collect();
                Group {
                    title: title(method, &format!("{file}: not found, see -XX:SourcePath")),
                    file: file.into(),
                    is_folded: false,
                    rows,
                }
            }
        }
    };
    let groups: Vec<Group> = methods.iter().map(group).collect();
    let has_text = groups.iter().flat_map(|group| &group.rows).any(|row| !row.text.is_empty());
    let (name, title) = if has_text { ("source", "Source") } else { ("lines", "Lines (no source)") };
    Pane { name: name.into(), title: title.into(), is_shown: has_text, groups }
}

/// The method's text from its declaration to its last line with code, less the indentation that all lines share.
fn excerpt<'a>(file: &'a [String], lines_with_code: &[u16], name: &str) -> Vec<(u16, &'a str)> {
    let (Some(&first), Some(&last)) = (lines_with_code.first(), lines_with_code.last()) else { return Vec::new() };
    let text = |line: u16| file.get(usize::from(line).wrapping_sub(1)).map_or("", String::as_str);
    let opening = format!(" {name}(");
    let declaration =
        (first.saturating_sub(DECLARATION_REACH)..first).rev().find(|&line| text(line).contains(&opening));
    let lines = declaration.unwrap_or(first)..=last;
    let indentation = |text: &str| text.bytes().position(|byte| !matches!(byte, b' ' | b'\t'));
    let shared = lines.clone().filter_map(|line| indentation(text(line))).min().unwrap_or(0);
    lines.map(|line| (line, text(line).get(shared..).unwrap_or_default())).collect()
}
