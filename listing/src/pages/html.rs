//! The markup of the pages and of their index.
//!
//! No file is ever closed with `</body>`, which HTML allows. So the index can gain rows, and a page deoptimizations, by
//! appending, and both are complete however the process ends.

use std::borrow::Cow;
use std::fmt::{Result, Write};

use super::content::{Group, Page, Pane, Remark, RemarkKind, Row, Summary, is_cold};
use super::graph::write_graph;

const STYLE: &str = include_str!("style.css");
/// Derny knows its own files by these four, so they stay as they are.
const PREAMBLE: &str =
    "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n<meta name='viewport' content='width=device-width'>\n";
const PAGE_BODY: &str = "<body class='page'>\n<header><a href='index.html'>All compilations</a>";
const INDEX_BODY: &str = "<body class='index'>\n<header><h1>Compilations</h1>";
const PROFILE_BODY: &str = "<body class='index profile'>\n<header><h1>Profile</h1>";

/// Safe both between tags and in a quoted attribute.
pub fn escape(text: &str) -> Cow<'_, str> {
    html_escape::encode_quoted_attribute(text)
}

fn head(title: &str, script: &str) -> String {
    format!(
        "{PREAMBLE}<title>{}</title>\n<style>\n{STYLE}</style>\n<script type='module'>\n{script}</script>\n",
        escape(title)
    )
}

/// Whether a file that starts like this is a page or an index, of this release or an earlier one.
pub fn is_ours(start: &str) -> bool {
    start.starts_with(PREAMBLE) && [PAGE_BODY, INDEX_BODY, PROFILE_BODY].iter().any(|body| start.contains(body))
}

pub fn is_profile(index: &str) -> bool {
    index.starts_with(PREAMBLE) && index.contains(PROFILE_BODY)
}

pub fn page_name(id: u32) -> String {
    format!("{id}.html")
}

pub fn page(page: &Page) -> String {
    let mut out = head(&page.summary.method, include_str!("page.js"));
    write_page(&mut out, page).expect("a string takes any text");
    out
}

fn write_page(out: &mut String, Page { summary, panes, blocks, inlining, missed, start }: &Page) -> Result {
    let Summary { id, tier, milliseconds, bytecode_size, code_size, .. } = summary;
    writeln!(out, "{PAGE_BODY}")?;
    writeln!(out, "<h1>{}</h1><span class='tier'>{tier}</span>", escape(&summary.signature))?;
    if let Some(share) = summary.share {
        writeln!(out, "<span class='share'>{share:.1}% of all samples</span>")?;
    }
    writeln!(
        out,
        "<span class='facts'>#{id} at {milliseconds} ms, {bytecode_size} bytes of bytecode, {code_size} of code</span><nav>"
    )?;
    for Pane { name, title, is_shown, .. } in panes {
        let checked = if *is_shown { " checked" } else { "" };
        writeln!(out, "<label><input type='checkbox' data-pane='{name}' autocomplete='off'{checked}>{title}</label>")?;
    }
    let has_cold_blocks = blocks.iter().any(is_cold);
    if has_cold_blocks {
        writeln!(out, "<label><input type='checkbox' id='cold' autocomplete='off'>Cold blocks</label>")?;
    }
    let sampling = start.as_ref().map_or(String::new(), |key| format!(" data-start='{key}'"));
    writeln!(out, "</nav></header>\n<main{sampling}>")?;
    for Pane { name, title, is_shown, groups } in panes {
        let hidden = if *is_shown { "" } else { " hidden" };
        writeln!(out, "<section id='{name}'{hidden}><h2>{title}</h2><div class='scroll'><div class='rows'>")?;
        groups.iter().try_for_each(|group| write_group(out, group))?;
        writeln!(out, "</div></div></section>")?;
    }
    writeln!(out, "<aside><section id='graph'><h2>Control flow</h2><div class='scroll'>")?;
    if blocks.is_empty() {
        writeln!(out, "<p class='none'>This code has no blocks.</p>")?;
    } else {
        write_graph(out, blocks, false)?;
    }
    if has_cold_blocks {
        write_graph(out, blocks, true)?;
    }
    writeln!(out, "</div></section>\n<section id='missed'><h2>Missed optimizations</h2><div class='scroll'>")?;
    out.extend(missed.iter().map(remark));
    writeln!(out, "</div></section>\n<section id='inlining'><h2>Inlining</h2><div class='scroll'>")?;
    out.extend(inlining.iter().map(remark));
    writeln!(
        out,
        "</div></section>\n<section id='deoptimizations'><h2>Deoptimizations</h2><div class='scroll'></div></section>"
    )?;
    writeln!(out, "</aside></main>")
}

fn write_group(out: &mut String, group: &Group) -> Result {
    if let Some(title) = &group.title {
        out.push_str(if group.is_folded { "<details class='cold'>" } else { "<details open>" });
        write_row(out, "summary", title)?;
    }
    group.rows.iter().try_for_each(|row| write_row(out, "div", row))?;
    if group.title.is_some() { writeln!(out, "</details>") } else { Ok(()) }
}

fn write_row(out: &mut String, tag: &str, Row { key, links, margin, text, comment, hook, share, .. }: &Row) -> Result {
    let tint = hook.as_ref().map_or(String::new(), |name| format!(" class='hook' title='{}'", escape(name)));
    write!(out, "<{tag} data-key='{key}' data-links='{links}'{tint}>")?;
    if *share > 0.0 {
        write!(out, "<u style='--share:{share:.1}'>{share:.*}%</u>", if *share < 0.1 { 2 } else { 1 })?;
    }
    write!(out, "<b>{margin}</b>{}", escape(text))?;
    if !comment.is_empty() {
        write!(out, "  <i>{}</i>", escape(comment))?;
    }
    writeln!(out, "</{tag}>")
}

pub fn remark(Remark { kind, depth, links, subject, reason }: &Remark) -> String {
    let (verdict, class) = (
        kind.verdict(),
        match kind {
            RemarkKind::Inlined => "inlined",
            RemarkKind::NotInlined | RemarkKind::Allocation | RemarkKind::RangeCheck | RemarkKind::NotVectorized => {
                "missed"
            }
            RemarkKind::Trap | RemarkKind::Invalidation => "deoptimized",
        },
    );
    let (subject, reason) = (escape(subject), escape(reason));
    format!(
        "<p class='remark {class}' style='--depth:{depth}' data-links='{links}'><b>{verdict}</b> {subject} <i>{reason}</i></p>\n"
    )
}

/// The page's script moves the count into the row with this key.
pub fn block_count(key: &str, count: i64) -> String {
    format!("<template data-row='{key}' data-count='{count}'></template>\n")
}

/// What ends the header above the table, and the table's own start.
fn table_start(has_shares: bool) -> String {
    let columns = ["Id", "ms", "Tier", "Method", "Bytecode", "Code", "Inlined"]
        .map(|name| format!("<th><button>{name}</button>"));
    let (focus, share) =
        if has_shares { ("", "<th aria-sort='descending'><button>Share</button>") } else { (" autofocus", "") };
    format!(
        "<span class='facts'></span>\n\
         <input type='search' placeholder='Filter by method, tier or reason' aria-label='Filter'{focus}></header>\n\
         <table><thead><tr>{}{share}<th><button>Deoptimizations</button><tbody>\n",
        columns.concat()
    )
}

pub fn index_start() -> String {
    head("Compilations", include_str!("index.js")) + INDEX_BODY + &table_start(false)
}

/// The start of an index whose rows have shares, and come in their order. `overview` is markup.
pub fn profile_start(headline: &str, overview: &str) -> String {
    let (head, headline, table) = (head("Profile", include_str!("index.js")), escape(headline), table_start(true));
    format!("{head}{PROFILE_BODY}<span>{headline}</span></header>\n{overview}<header><h1>Compilations</h1>{table}")
}

pub fn index_row(summary: &Summary) -> String {
    let Summary { id, tier, milliseconds, bytecode_size, code_size, inlined, .. } = summary;
    let (file, signature, method) = (page_name(*id), escape(&summary.signature), escape(&summary.method));
    let share = summary.share.map_or(String::new(), |share| format!("<td>{share:.2}%"));
    format!(
        "<tr id='c{id}'><td>{id}<td>{milliseconds}<td>{tier}<td><a href='{file}' title='{signature}'>{method}</a>\
         <td>{bytecode_size}<td>{code_size}<td>{inlined}{share}<td></tr>\n"
    )
}

/// The index's script moves the reason into the row of its compilation.
pub fn index_event(id: u32, remark: &Remark) -> String {
    // The index has room for one word, and the trap before an invalidation has told the reason.
    let word = if remark.kind == RemarkKind::Trap { &remark.reason } else { remark.kind.verdict() };
    format!("<template data-row='c{id}' data-reason='{}'></template>\n", escape(word))
}
