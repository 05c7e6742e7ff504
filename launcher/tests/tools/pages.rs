//! The pages of `-XX:ListingDir`, in headless Chromium.

use std::os::unix::fs::MetadataExt;

use libtest_mimic::Failed;

use crate::{DERNY, Folder, assert_in_order};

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
fn probe(folder: &Folder, page: &str, script: &str) -> Result<String, Failed> {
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

/// The file of the first compilation that the index shows for a search.
fn find_page(folder: &Folder, search: &str) -> Result<String, Failed> {
    let script = format!(
        "const input = all('input')[0];
        input.value = '{search}';
        input.dispatchEvent(new Event('input'));
        report(shown('tbody a')[0].getAttribute('href'), '');"
    );
    Ok(probe(folder, "index.html", &script)?.split(' ').next().unwrap_or_default().into())
}

#[test]
fn panes_light_each_other() -> Result<(), Failed> {
    let folder = Folder::with_program("Shapes")?;
    folder.output(DERNY, &["-XX:TieredStopAtLevel=1", "-XX:ListingDir=pages", "Shapes"])?;
    let script = "
        report('title:', document.title);
        report('text:', row('#source div[data-key]', 'throw').textContent.trim());
        point(row('#source div[data-key]', 'sum += '));
        report('from source:', texts('#bytecode .lit'), '/', texts('#assembly .lit'));
        point(row('#assembly div[data-key]', 'leave'));
        report('from assembly:', texts('#source .lit'), '/', texts('#bytecode .lit'), '/', shown('.node.lit').length, 'block');
        report('loops:', shown('.edge.back').length);";
    let report = probe(&folder, &find_page(&folder, "baseline shapes::total")?, script)?;
    assert_in_order(&report, &["title: Shapes::total\n", "text: 27", "&lt;script&gt;document.title = 'x'"]);
    assert_in_order(
        &report,
        &["from source:", "invokeinterface", "invokestatic", "iadd", " / ", "call", "\nfrom assembly"],
    );
    assert_in_order(&report, &["from assembly: 34", "return sum; /", "ireturn / 1 block\n", "loops: 1"]);
    Ok(())
}

#[test]
fn optimized_code_shows_its_decisions() -> Result<(), Failed> {
    let folder = Folder::with_program("Shapes")?;
    folder.output(DERNY, &["-Xbatch", "-XX:ListingDir=pages", "Shapes"])?;
    let script = "
        report('at the site:', texts('#source .remark'));
        report('listed:', texts('#deoptimizations .remark'));
        point(row('#source div[data-key]', 'side * side'));
        report('lit:', texts('#ir .lit') != '', texts('#assembly .lit'));
        const folded = shown('.node').length;
        all('#cold')[0].click();
        report('unfolds:', shown('.node').length > folded, all('details.cold').every((block) => block.open));
        report('weights:', new Set(shown('.edge path').map((path) => path.getAttribute('stroke-width'))).size > 2);";
    let report = probe(&folder, &find_page(&folder, "optimized shapes::total profile")?, script)?;
    assert_in_order(&report, &["at the site:", "inlined Shapes::clamp", "\nlisted:"]);
    assert_in_order(&report, &["at the site:", "deoptimized", "\nlisted: deoptimized", "type_profile"]);
    assert_in_order(&report, &["lit: true", "imul", "\nunfolds: true true\nweights: true"]);
    Ok(())
}

#[test]
fn a_folder_that_cannot_be_made_is_refused_before_main() -> Result<(), Failed> {
    let folder = Folder::empty()?;
    std::fs::write(folder.path("taken"), "")?;
    let outcome = folder.run(DERNY, &["-XX:ListingDir=taken/pages", "Main"])?;
    assert_eq!(outcome.status.and_then(|status| status.code()), Some(1));
    assert_in_order(&outcome.stderr, &["cannot write taken/pages"]);
    Ok(())
}
