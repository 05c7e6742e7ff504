//! The pages of `-XX:ListingDir`, in headless Chromium.

use harness::browser::probe;
use harness::{Folder, assert_in_order, derny};
use libtest_mimic::Failed;

/// The file of the first compilation that the index shows for a search.
pub fn find_page(folder: &Folder, search: &str) -> Result<String, Failed> {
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
    folder.output(derny(), &["-XX:TieredStopAtLevel=1", "-XX:ListingDir=pages", "Shapes"])?;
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
    folder.output(derny(), &["-Xbatch", "-XX:ListingDir=pages", "Shapes"])?;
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
fn probes_are_tinted_and_blocks_show_their_final_counts() -> Result<(), Failed> {
    let folder = Folder::with_program("Shapes")?;
    folder
        .output(derny(), &["-Xbatch", "--count=blocks", "--count-report=counts", "-XX:ListingDir=pages", "Shapes"])?;
    let counts = std::fs::read_to_string(folder.path("counts"))?;
    let entries = counts.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let entry_count = entries.filter(|entry| entry["method"] == "total" && entry["bci"] == 0);
    let entry_count = String::from_iter(entry_count.map(|entry| entry["count"].to_string()));
    let script = "
        const tint = (row) => getComputedStyle(row).backgroundColor;
        const [hook, plain] = ['.hook', 'div:not(.hook)'].map((rows) => all('#assembly .rows ' + rows)[0]);
        report('tinted:', tint(hook) != tint(plain), hook.title, all('#assembly .hook').map((it) => it.textContent));
        report('entered:', all('#bytecode .runs')[0].textContent.replaceAll(',', ''));";
    for search in ["baseline shapes::total", "optimized shapes::total"] {
        let report = probe(&folder, &find_page(&folder, search)?, script)?;
        assert_in_order(&report, &["tinted: true Block, site", "add", &format!("\nentered: {entry_count}×")]);
    }
    Ok(())
}

#[test]
fn a_folder_that_cannot_be_made_is_refused_before_main() -> Result<(), Failed> {
    let folder = Folder::empty()?;
    std::fs::write(folder.path("taken"), "")?;
    let outcome = folder.run(derny(), &["-XX:ListingDir=taken/pages", "Main"])?;
    assert_eq!(outcome.status.and_then(|status| status.code()), Some(1));
    assert_in_order(&outcome.stderr, &["cannot write taken/pages"]);
    Ok(())
}
