//! The flame graph, as an `<svg>` element whose frames link to the listing pages.

use std::io;

use derny_listing::pages::html::page_name;
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{self, Direction, FuncFrameAttrsMap, Options};

use super::exports::collapsed;
use super::profile::Profile;
use crate::recording::{Frame, FrameKind};

pub const COLOURS: [(FrameKind, [u8; 3]); 6] = [
    (FrameKind::Optimized, [0x7c, 0xd0, 0x84]),
    (FrameKind::Inlined, [0x8c, 0xd6, 0xdc]),
    (FrameKind::Baseline, [0xe8, 0xd8, 0x70]),
    (FrameKind::Interpreted, [0xf4, 0xb0, 0x68]),
    (FrameKind::Runtime, [0xc4, 0xc8, 0xd4]),
    (FrameKind::Native, [0xf0, 0x94, 0x94]),
];

fn label(frame: &Frame) -> String {
    // A narrow frame shows only the end of this.
    format!("{} {}", frame.kind.name(), frame.name.trim())
}

pub fn flame_graph(profile: &Profile) -> io::Result<String> {
    let mut palette = PaletteMap::default();
    palette.insert("", Color::new(0xdc, 0xe1, 0xe8));
    for (kind, colour) in COLOURS {
        for frame in profile.frames.iter().filter(|frame| frame.kind == kind) {
            palette.insert(label(frame), colour.into());
        }
    }
    let links = profile.best_pages(label).into_iter().map(|(label, id)| format!("{label}\thref={}\n", page_name(id)));
    let mut options = Options::default();
    options.func_frameattrs = FuncFrameAttrsMap::from_reader(String::from_iter(links).as_bytes())?;
    options.palette_map = Some(&mut palette);
    options.bgcolors = Some(BackgroundColor::Flat(Color::new(0xff, 0xff, 0xff)));
    // With the oldest frames on top, one deep stack does not push all others out of view.
    options.direction = Direction::Inverted;
    options.title = " ".into();
    options.min_width = 0.1;
    let mut file = Vec::new();
    flamegraph::from_lines(&mut options, collapsed(profile, label).iter().map(|line| line.trim_end()), &mut file)?;
    let file = String::from_utf8_lossy(&file);
    Ok(file[file.find("<svg").unwrap_or(0)..].into())
}
