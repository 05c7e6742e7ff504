//! The panes that follow the order of the machine code, by block: the IR, the opto listing and the assembly.

use derny_vm::code::notes::{Block, Note, Notes, Section};

use super::content::{Group, Pane, Row, block_key, frequency_text, instruction_key, is_cold, position_key};
use super::java_panes::links_to;
use crate::describe::probes::HOOK_END;
use crate::model::Code;
use crate::text::{AssemblyOptions, LineKind, disassemble_lines, pieces};

/// Goes through the notes and the instructions together, and knows what the code at hand stands for.
struct Walk<'a> {
    notes: &'a Notes,
    ir: Vec<Group>,
    opto: Vec<Group>,
    assembly: Vec<Group>,
    block_key: String,
    java_links: String,
    ir_key: String,
    opto_key: String,
    hook: Option<String>,
}

pub fn code_panes(notes: &Notes, code: &Code, options: &AssemblyOptions) -> Vec<Pane> {
    let [ir, opto, assembly] = [(); 3].map(|()| vec![Group::default()]);
    let [block_key, java_links, ir_key, opto_key] = Default::default();
    let mut walk = Walk { notes, ir, opto, assembly, block_key, java_links, ir_key, opto_key, hook: None };
    let mut entries: Vec<_> = notes.entries.iter().enumerate().collect();
    entries.sort_by_key(|(_, entry)| entry.0);
    let mut entries = entries.into_iter().peekable();
    let mut ends = pieces(code).into_iter().map(|piece| piece.range.end);
    // Comments are laid out here, and block headers are the titles of the groups.
    let bare = AssemblyOptions { show_comment: false, ..options.clone() };
    disassemble_lines(code, &bare, &mut |line| {
        while let Some((index, (_, note))) = entries.next_if(|(_, entry)| entry.0 <= line.offset) {
            walk.take_note(index, note);
        }
        let text = line.text.trim();
        let row = match line.kind {
            LineKind::Row => Row {
                key: instruction_key(ends.next().unwrap_or_default()),
                links: joined(&[&walk.block_key, &walk.java_links, &walk.ir_key, &walk.opto_key]),
                margin: format!("{:x}", line.offset),
                text: text.into(),
                comment: comment_at(code, line.offset),
                hook: walk.hook.clone(),
                offset: Some(line.offset),
                share: 0.0,
            },
            _ if text.strip_prefix(";; ") == Some(HOOK_END) => return,
            _ if text.starts_with(";; B") || text.starts_with("# {method}") => return,
            _ => Row { comment: text.into(), ..Row::default() },
        };
        push(&mut walk.assembly, row);
    });
    entries.for_each(|(index, (_, note))| walk.take_note(index, note));

    let has_rows = |groups: &[Group]| groups.iter().any(|group| !group.rows.is_empty());
    let mut panes = vec![
        Pane { name: "opto".into(), title: "Opto listing".into(), is_shown: !has_rows(&walk.ir), groups: walk.opto },
        Pane { name: "assembly".into(), title: "Assembly".into(), is_shown: true, groups: walk.assembly },
    ];
    panes.insert(0, Pane { name: "ir".into(), title: "IR".into(), is_shown: true, groups: walk.ir });
    panes.retain(|pane| has_rows(&pane.groups));
    panes
}

/// The comments but for those on bytecodes, which the other panes show better.
fn comment_at(code: &Code, offset: u32) -> String {
    let comments = code.annotations.get(&offset).into_iter().flat_map(|annotations| annotations.comments());
    let kept = comments.filter(|comment| !comment.starts_with('*') && !comment.starts_with(" - "));
    // The reference map comes first in a listing, and is the least likely to be wanted.
    let mut kept: Vec<_> = kept.map(|comment| comment.trim()).collect();
    kept.sort_by_key(|comment| (!comment.starts_with("deopt"), comment.contains("OopMap")));
    kept.join("  ")
}

fn joined(links: &[&str]) -> String {
    Vec::from_iter(links.iter().copied().filter(|link| !link.is_empty())).join(" ")
}

fn push(groups: &mut [Group], row: Row) {
    groups.last_mut().expect("a pane starts with a group").rows.push(row);
}

impl Walk<'_> {
    fn take_note(&mut self, index: usize, note: &Note) {
        match note {
            Note::Block(block) => self.start_block(block),
            Note::Section(section @ (Section::Stubs | Section::Traps)) => {
                let text = if *section == Section::Stubs { "Slow paths" } else { "Failed guards" };
                (self.block_key, self.java_links, self.ir_key, self.opto_key) = Default::default();
                let title = Some(Row { text: text.into(), ..Row::default() });
                self.assembly.push(Group { title, is_folded: true, ..Group::default() });
            }
            Note::Bytecode(_) => {
                let position = self.notes.position_served(index);
                let chain = position.iter().flat_map(|&position| self.notes.chain(position));
                let links = chain.map(|position| links_to(position.method, position.bci));
                self.java_links = Vec::from_iter(links.chain(position.map(position_key))).join(" ");
            }
            Note::Ir(text) => {
                (self.ir_key, self.opto_key) = (format!("i{index}"), String::new());
                let links = joined(&[&self.block_key, &self.java_links]);
                let (key, text, hook) = (self.ir_key.clone(), text.clone(), self.hook.clone());
                push(&mut self.ir, Row { key, links, text, hook, ..Row::default() });
            }
            Note::Opto(text) => {
                self.opto_key = format!("o{index}");
                let links = joined(&[&self.block_key, &self.java_links, &self.ir_key]);
                let (key, text, hook) = (self.opto_key.clone(), text.clone(), self.hook.clone());
                push(&mut self.opto, Row { key, links, text, hook, ..Row::default() });
            }
            Note::Probe(name) => self.hook.clone_from(name),
            _ => {}
        }
    }

    fn start_block(&mut self, block: &Block) {
        self.block_key = block_key(block.number);
        (self.java_links, self.ir_key, self.opto_key) = Default::default();
        let successors = Vec::from_iter(block.successors.iter().map(|&number| block_key(number))).join(" ");
        let arrow = if successors.is_empty() { "" } else { "→" };
        let comment = joined(&[&block.frequency.map(frequency_text).unwrap_or_default(), arrow, &successors]);
        for pane in [&mut self.ir, &mut self.opto, &mut self.assembly] {
            let title = Row {
                key: self.block_key.clone(),
                text: self.block_key.clone(),
                comment: comment.clone(),
                ..Row::default()
            };
            pane.push(Group { title: Some(title), is_folded: is_cold(&block.into()), ..Group::default() });
        }
    }
}
