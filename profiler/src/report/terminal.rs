//! The text that `derny-lab profile` prints.

use std::collections::{HashMap, HashSet};
use std::fmt::{Result, Write};

use derny_listing::pages::content::{Page, Remark, RemarkKind, Row};

use super::loops::Region;
use super::profile::{Profile, ranked};

const MOST_METHODS: usize = 15;
const MOST_PIECES: usize = 8;
const MOST_REGIONS: usize = 3;
/// In percent.
const LEAST_LISTED: f64 = 1.0;
const MOST_OBSTACLES: usize = 10;
const MOST_SUBJECTS: usize = 2;
/// Of a longer region only the hottest instructions are shown, each with the few before it and the one after.
const MOST_ROWS: usize = 60;
const ROWS_BEFORE: usize = 3;

pub fn summary(profile: &Profile) -> String {
    let mut out = String::new();
    write_summary(&mut out, profile).expect("a string takes any text");
    out
}

fn write_summary(out: &mut String, profile: &Profile) -> Result {
    writeln!(out, "{}\n\nWhere the time went", profile.headline())?;
    for (category, count) in profile.categories() {
        writeln!(out, "{:7.1}%  {}", profile.percent(count), category.name())?;
    }
    writeln!(out, "\nHottest methods, inlined or not\n     own   total")?;
    for row in profile.methods().iter().take(MOST_METHODS) {
        writeln!(out, "{:7.1}% {:6.1}%  {}", profile.percent(row.own), profile.percent(row.total), row.name)?;
    }
    writeln!(out, "\nHottest code, with what is inlined into it")?;
    for (name, count) in profile.pieces_of_code().iter().take(MOST_PIECES) {
        writeln!(out, "{:7.1}%  {name}", profile.percent(*count))?;
    }
    let mut regions =
        Vec::from_iter(profile.compilations.iter().flat_map(|it| it.regions.iter().map(|region| (&it.page, region))));
    regions.sort_by(|first, second| second.1.share.total_cmp(&first.1.share));
    for (page, region) in regions.into_iter().filter(|(_, region)| region.share >= LEAST_LISTED).take(MOST_REGIONS) {
        let place = region.header.map_or("Code outside loops".into(), |header| format!("Loop at B{header}"));
        let summary = &page.summary;
        writeln!(out, "\n{place} in {} #{} ({}): {:.1}%", summary.method, summary.id, summary.tier, region.share)?;
        write_obstacles(out, profile, page, region)?;
        write_listing(out, page, region)?;
    }
    Ok(())
}

fn write_obstacles(out: &mut String, profile: &Profile, page: &Page, region: &Region) -> Result {
    // Those of one kind and reason share a line.
    let mut lines: Vec<(&Remark, Vec<&str>)> = Vec::new();
    for remark in region.obstacles(page) {
        match lines.iter_mut().find(|(first, _)| first.kind == remark.kind && first.reason == remark.reason) {
            Some((_, subjects)) if subjects.contains(&&*remark.subject) => {}
            Some((_, subjects)) => subjects.push(&remark.subject),
            None => lines.push((remark, vec![&remark.subject])),
        }
    }
    for (Remark { kind, reason, .. }, subjects) in lines.iter().take(MOST_OBSTACLES) {
        let (named, others) = subjects.split_at(subjects.len().min(MOST_SUBJECTS));
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        writeln!(out, "  ! {} {}{more}: {reason}", kind.verdict(), named.join(", "))?;
    }
    if lines.len() > MOST_OBSTACLES {
        writeln!(out, "  ! {} more are on its page", lines.len() - MOST_OBSTACLES)?;
    }
    let events =
        || profile.events.iter().filter(|event| event.method == page.summary.method).map(|event| &event.remark);
    let invalidations = events().filter(|remark| remark.kind == RemarkKind::Invalidation).count();
    if invalidations > 1 {
        let has_traps = events().any(|remark| remark.kind == RemarkKind::Trap);
        let causes = events().filter(|remark| (remark.kind == RemarkKind::Trap) == has_traps);
        let reasons =
            Vec::from_iter(ranked(causes.map(|remark| (&*remark.reason, 1))).into_iter().map(|(reason, _)| reason));
        writeln!(out, "  ! deoptimized {invalidations} times: {}", reasons.join(", "))?;
    }
    profile
        .refusals
        .get(&page.summary.method)
        .into_iter()
        .try_for_each(|reason| writeln!(out, "  ! not compiled: {reason}"))
}

/// Which of the rows to show.
fn selection(rows: &[&Row]) -> Vec<bool> {
    let mut is_shown = vec![rows.len() <= MOST_ROWS; rows.len()];
    let mut hottest =
        Vec::from_iter((0..rows.len()).filter(|&index| rows[index].share > 0.0 && rows[index].offset.is_some()));
    hottest.sort_by(|&first, &second| rows[second].share.total_cmp(&rows[first].share));
    for index in hottest.into_iter().take(MOST_ROWS / (ROWS_BEFORE + 2)) {
        is_shown[index.saturating_sub(ROWS_BEFORE)..rows.len().min(index + 2)].fill(true);
    }
    is_shown
}

fn write_listing(out: &mut String, page: &Page, region: &Region) -> Result {
    let lines =
        page.source().iter().flat_map(|group| group.rows.iter().map(move |row| (&*row.key, (&group.file, row))));
    let (lines, mut quoted) = (HashMap::<&str, _>::from_iter(lines), HashSet::new());
    let rows = region
        .groups(page)
        .flat_map(|group| group.title.iter().chain(group.rows.iter().filter(|row| row.offset.is_some())));
    let (rows, mut was_shown) = (Vec::from_iter(rows), true);
    for (row, is_shown) in rows.iter().zip(selection(&rows)) {
        if std::mem::replace(&mut was_shown, is_shown) && !is_shown {
            writeln!(out, "{:>13}", "...")?;
        }
        match row.offset {
            _ if !is_shown => {}
            None => writeln!(out, "{}", format!("{:10}{}: {}", "", row.text, row.comment).trim_end())?,
            Some(offset) => {
                let share = if row.share > 0.0 { format!("{:.1}%", row.share) } else { String::new() };
                let source = row.links().find_map(|key| lines.get(key)).map(|(file, line)| {
                    let text = if quoted.insert(&line.key) { line.text.trim() } else { "" };
                    format!("{file}:{}  {text}", line.margin)
                });
                let probe = if row.hook.is_some() { "(probe) " } else { "" };
                let text = format!("{share:>8}  {offset:5x}  {:44} {probe}{}", row.text, source.unwrap_or_default());
                writeln!(out, "{}", text.trim_end())?;
            }
        }
    }
    Ok(())
}
