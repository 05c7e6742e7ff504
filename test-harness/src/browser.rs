//! Looks at a page in headless Chromium.

use std::os::unix::fs::MetadataExt;

use libtest_mimic::Failed;

use crate::Folder;

const CHROMIUM_FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir=profile --window-size=1600,900 --dump-dom";

/// What each probe can use. It prints lines with `report`.
const PROBE_START: &str = "<script type='module'>
    const lines = [];
    const report = (...words) => lines.push(words.join(' '));
    const all = (selector) => [...document.querySelectorAll(selector)];
    const shown = (selector) => all(selector).filter((it) => it.checkVisibility());
    const texts = (selector) => shown(selector).map((it) => it.textContent).join(' | ');
    const row = (selector, text) => all(selector).find((it) => it.textContent.includes(text));
    const point = (target) => target.dispatchEvent(new MouseEvent('mouseover', { bubbles: true }));
";

/// Opens a page, runs `script` after the page's own, and gives what it reports.
pub fn probe(folder: &Folder, page: &str, script: &str) -> Result<String, Failed> {
    let page = std::fs::read_to_string(folder.path("pages").join(page))?;
    let end = "document.documentElement.textContent = ['REPORT', ...lines].join('\\n');</script>";
    std::fs::write(folder.path("probe.html"), [&page, PROBE_START, script, end].concat())?;
    let mut arguments: Vec<&str> = CHROMIUM_FLAGS.split_whitespace().collect();
    // Chromium does not start as root otherwise.
    arguments.extend((folder.path("").metadata()?.uid() == 0).then_some("--no-sandbox"));
    let url = format!("file://{}", folder.path("probe.html").display());
    let browser = std::env::var("CHROMIUM").unwrap_or("chromium".into());
    let dom = folder.output(&browser, &[&arguments[..], &[&url]].concat())?;
    Ok(dom.split_once("REPORT\n").ok_or(format!("the probe failed: {script}"))?.1.to_owned())
}
