//! `derny-lab`, and the crash logs that it decodes.

use harness::{Folder, assert_in_order, derny, lab};
use libtest_mimic::Failed;

#[test]
fn a_crash_log_decodes() -> Result<(), Failed> {
    let folder = Folder::with_program("Fault")?;
    let log = folder.run(derny(), &["-XX:TieredStopAtLevel=1", "Fault"])?.crash_log.ok_or("no crash log")?;
    let decoded = folder.run(lab(), &["decode", &log.to_string_lossy()])?;
    std::fs::remove_file(log)?;
    assert_eq!(decoded.stderr, "");
    assert_in_order(&decoded.stdout, &["SIGSEGV at pc=0x", "RAX=0x", "RIP=0x", "; <== crash"]);
    assert_in_order(&decoded.stdout, &["Code of baseline Fault::poke", "push   %rbp", "call", "; <== return address"]);
    assert_eq!(decoded.stdout.matches("\nCode of ").count(), 3);
    Ok(())
}

#[test]
fn decode_reads_files_as_windows_saves_them() -> Result<(), Failed> {
    let folder = Folder::empty()?;
    let log = std::fs::read_to_string(harness::repository().join("listing/tests/hotspot/hs-err-25.txt"))?;
    let decode = |bytes: &[u8]| {
        std::fs::write(folder.path("log"), bytes)?;
        folder.output(lab(), &["decode", "-XX:PrintAssemblyOptions=intel", "log"])
    };
    let expected = decode(log.as_bytes())?;
    assert_in_order(&expected, &["mov    dword ptr [r10],edx", "; <== crash"]);
    let saved = format!("\u{feff}{}", log.replace('\n', "\r\n"));
    assert_eq!(decode(saved.as_bytes())?, expected);
    assert_eq!(decode(&saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())?, expected);
    Ok(())
}

#[test]
fn decode_names_what_is_wrong() -> Result<(), Failed> {
    let folder = Folder::empty()?;
    let cases: [(&[&str], &str); 3] = [
        (&["decode", "-"], "standard input holds no hex code"),
        (&["decode", "absent.log"], "cannot read absent.log"),
        (&["decode", "-o", "show-byte", "-"], "unknown assembly option 'show-byte'; the options are show-pc, "),
    ];
    for (arguments, message) in cases {
        let outcome = folder.run(lab(), arguments)?;
        assert_eq!(outcome.status.and_then(|status| status.code()), Some(1));
        assert_in_order(&outcome.stderr, &[message]);
    }
    Ok(())
}

#[test]
fn asm_prints_one_method_with_its_source() -> Result<(), Failed> {
    let listing =
        Folder::with_program("Shapes")?.output(lab(), &["asm", "Shapes::clamp", "-o", "intel", "--", "Shapes"])?;
    assert_in_order(&listing, &["Shapes::clamp", "[Verified Entry Point]", "return value > limit ? limit : value;"]);
    assert!(!listing.contains("%rbp"));
    Ok(())
}
