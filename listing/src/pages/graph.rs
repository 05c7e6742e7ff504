//! Draws the control-flow graph in SVG.

use std::collections::HashMap;
use std::fmt::{Result, Write};

use super::content::{Block, block_key, frequency_text, is_cold};
use super::layers::{NODE_HEIGHT, NODE_WIDTH, Route, lay_out};

/// No one reads a larger graph, and its waypoints would make the page huge.
const MOST_BLOCKS: usize = 400;
/// The room that the tip of an arrow takes.
const ARROW: f64 = 6.0;

/// With `folds`, the cold blocks are left out, and each block counts its edges to them.
pub fn write_graph(out: &mut String, blocks: &[Block], folds: bool) -> Result {
    let class = if folds { "folded" } else { "whole" };
    let shown: Vec<&Block> = blocks.iter().filter(|block| !(folds && is_cold(block))).collect();
    if shown.len() > MOST_BLOCKS {
        return writeln!(out, "<p class='{class} none'>{} blocks are too many to draw.</p>", shown.len());
    }
    let index_of: HashMap<u32, usize> = shown.iter().enumerate().map(|(index, block)| (block.number, index)).collect();
    let mut edges = Vec::new();
    for (from, block) in shown.iter().enumerate() {
        edges.extend(block.successors.iter().filter_map(|number| Some((from, *index_of.get(number)?))));
    }
    edges.sort_unstable();
    edges.dedup();
    let layout = lay_out(shown.len(), &edges);
    let hottest = shown.iter().filter_map(|block| block.frequency).fold(1.0, f64::max);
    // Frequencies span many orders of magnitude.
    let heat =
        |frequency: Option<f64>| frequency.map_or(0.1, |it| (it.ln_1p() / hottest.max(4.0).ln_1p()).clamp(0.0, 1.0));

    let (width, height) = layout.size;
    writeln!(out, "<svg class='{class}' style='--width:{width:.0}px' viewBox='0 0 {width:.0} {height:.0}'>")?;
    for (&(from, to), route) in edges.iter().zip(&layout.routes) {
        let (from, to) = (shown[from], shown[to]);
        let frequency = edge_frequency(blocks, from, to);
        let (kind, weight) = (if route.is_backward { "edge back" } else { "edge" }, 0.8 + 3.4 * heat(frequency));
        let about = frequency.map_or(String::new(), |it| format!(", about {}", frequency_text(it)));
        write!(out, "<g class='{kind}'><title>B{} to B{}{about}</title>", from.number, to.number)?;
        write_route(out, route, weight)?;
        writeln!(out, "</g>")?;
    }
    for (block, (x, y)) in shown.iter().zip(layout.nodes) {
        let (key, heat) = (block_key(block.number), heat(block.frequency));
        let kind = if is_cold(block) { "node cold" } else { "node" };
        let (left, top) = (-NODE_WIDTH / 2.0, -NODE_HEIGHT / 2.0);
        write!(
            out,
            "<g class='{kind}' data-key='{key}' style='--heat:{heat:.2}' transform='translate({x:.1} {y:.1})'>"
        )?;
        write!(out, "<rect x='{left}' y='{top}' width='{NODE_WIDTH}' height='{NODE_HEIGHT}' rx='6'/>")?;
        write!(
            out,
            "<text y='4'>{key} <tspan>{}</tspan></text>",
            block.frequency.map(frequency_text).unwrap_or_default()
        )?;
        let hidden = block.successors.iter().filter(|number| !index_of.contains_key(number)).count();
        if folds && hidden > 0 {
            write!(out, "<g class='count' transform='translate({} {top})'><title>edges to cold blocks</title>", -left)?;
            write!(out, "<circle r='8'/><text y='3'>+{hidden}</text></g>")?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}

/// Only blocks have frequencies. An edge carries what its source does not send to blocks that it alone leads to.
fn edge_frequency(blocks: &[Block], from: &Block, to: &Block) -> Option<f64> {
    if to.predecessors == [from.number] {
        return to.frequency;
    }
    let dependents = blocks.iter().filter(|block| block.predecessors == [from.number]);
    let elsewhere: f64 = dependents.filter_map(|block| block.frequency).sum();
    Some((from.frequency? - elsewhere).min(to.frequency?).max(0.0))
}

fn write_route(out: &mut String, route: &Route, weight: f64) -> Result {
    let half = NODE_HEIGHT / 2.0;
    let (first, last) = (route.points[0], route.points[route.points.len() - 1]);
    write!(out, "<path stroke-width='{weight:.1}' d='")?;
    if route.points.len() == 1 {
        let (x, y) = (first.0 - NODE_WIDTH / 2.0, first.1);
        write!(out, "M{x:.1} {:.1}c-26 10 -26 -22 -{ARROW} -12'/>", y + 6.0)?;
        return write!(out, "<path class='tip' d='M{x:.1} {:.1}l-8 -6l-2 8z'/>", y - 4.0);
    }
    // Each end leans toward where the edge goes, and an edge that points up keeps to the corners.
    let port = |x: f64, toward: f64| match route.is_backward {
        true => x + 30_f64.copysign(toward - x),
        false => x + ((toward - x) / 3.0).clamp(-18.0, 18.0),
    };
    let top = (port(first.0, route.points[1].0), first.1 + half);
    let bottom = (port(last.0, route.points[route.points.len() - 2].0), last.1 - half);
    let (above, below) = if route.is_backward { (ARROW, 0.0) } else { (0.0, ARROW) };
    let mut at = (top.0, top.1 + above);
    write!(out, "M{:.1} {:.1}", at.0, at.1)?;
    let waypoints = route.points[1..route.points.len() - 1].iter().map(|&(x, y)| (x, y - half, y + half));
    for (x, enter, leave) in waypoints.chain([(bottom.0, bottom.1 - below, bottom.1 - below)]) {
        let middle = (at.1 + enter) / 2.0;
        write!(out, "C{:.1} {middle:.1} {x:.1} {middle:.1} {x:.1} {enter:.1}V{leave:.1}", at.0)?;
        at = (x, leave);
    }
    let ((x, y), back) = if route.is_backward { (top, ARROW + 1.0) } else { (bottom, -ARROW - 1.0) };
    write!(out, "'/><path class='tip' d='M{x:.1} {y:.1}l-4.5 {back}h9z'/>")
}
