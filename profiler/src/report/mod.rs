//! The profiler's half in `derny-lab`.
//!
//! `profile` reads the recording and adds it up, and `loops` finds where in a compilation its samples lie. The rest are
//! outputs: the `terminal`, the `index` with its `flame_graph`, and the `exports` for other tools.

mod exports;
mod flame_graph;
mod index;
mod loops;
mod profile;
mod terminal;

use std::fs;
use std::path::Path;

use derny_listing::pages::folder::{Folder, INDEX};
use derny_listing::pages::html;
pub use profile::Profile;
pub use terminal::summary;

const STACKS: &str = "stacks.txt";
const FIREFOX_PROFILE: &str = "profile.json";

/// Makes the folder and keeps other runs out of it. It loses nothing until [`write`].
pub fn open_folder(path: &Path) -> Result<Folder, String> {
    let folder = Folder::open(path.into(), "--output")?;
    let is_earlier_profile = fs::read_to_string(path.join(INDEX)).is_ok_and(|index| html::is_profile(&index));
    match [STACKS, FIREFOX_PROFILE].map(|name| path.join(name)).iter().find(|file| fs::symlink_metadata(file).is_ok()) {
        Some(file) if !is_earlier_profile => {
            Err(format!("--output: Derny did not write {}; choose another folder", file.display()))
        }
        _ => Ok(folder),
    }
}

pub fn write(profile: &Profile, mut folder: Folder) -> Result<(), String> {
    folder.remove_stale_pages()?;
    let write = |name: &str, content: std::io::Result<String>| {
        let path = folder.path.join(name);
        content
            .and_then(|content| fs::write(&path, content))
            .map_err(|error| format!("cannot write {}: {error}", path.display()))
    };
    write(INDEX, index::index(profile))?;
    write(STACKS, Ok(exports::collapsed_stacks(profile)))?;
    write(FIREFOX_PROFILE, exports::firefox_profile(profile).map_err(Into::into))?;
    profile.compilations.iter().try_for_each(|compilation| {
        let events = profile.events_of(compilation.page.summary.id).map(html::remark);
        write(
            &html::page_name(compilation.page.summary.id),
            Ok(html::page(&compilation.page) + &String::from_iter(events)),
        )
    })
}
