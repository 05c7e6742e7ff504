//! Decodes HotSpot's listings and crash logs, whole and damaged, and compares the result with GNU objdump's.

use derny_listing::decode::{Decoded, decode};
use derny_listing::model::{Code, Data, DataKind, Heading};
use derny_listing::text::{AssemblyOptions, disassemble, hex_dump};

const WITH_OBJDUMP: [&str; 4] = ["c2-17", "c2-25", "hs-err-17", "hs-err-25"];

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/hotspot/{name}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn decode_with(text: &str, options: &str) -> Decoded {
    decode(text, &AssemblyOptions::parse(options).unwrap())
}

/// The address, bytes and text of each instruction. Numbers lose their leading zeros.
fn instructions(listing: &str) -> Vec<[String; 3]> {
    let rows = listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let rows = rows.filter(|words| words.len() > 2 && words[0].starts_with("0x") && words[2] != ".byte");
    let text = |words: &[&str]| words.join(" ").replace(" 0x00007", " 0x7");
    rows.map(|words| [words[0].trim_end_matches(':').into(), words[1].into(), text(&words[2..])]).collect()
}

/// The instructions of the `[MachCode]` blocks.
fn decoded_instructions(text: &str) -> Vec<[String; 3]> {
    let decoded = decode_with(&text.replace("Instructions: (pc", "Bytes: (pc"), "show-bytes,show-comment").text;
    let blocks = decoded.split("[Disassembly]").skip(1).map(|rest| rest.split("[/Disassembly]").next().unwrap());
    blocks.flat_map(instructions).collect()
}

/// The instruction on whose line, or below which, a comment stands.
fn owners(listing: &str, comment: &str) -> Vec<String> {
    let mut instruction = "";
    let mut found = Vec::new();
    for line in listing.lines() {
        if let Some(row) = line.strip_prefix("  0x") {
            instruction = row.split_once(':').unwrap().1.split(';').next().unwrap().trim();
        }
        found.extend(line.contains(comment).then(|| instruction.to_owned()));
    }
    found
}

#[test]
fn samples_decode_as_objdump_does() {
    for name in WITH_OBJDUMP {
        let expected = instructions(&sample(&format!("{name}.objdump")));
        for text in [sample(name), sample(name).replace('\n', "\r\n")] {
            assert_eq!(decode_with(&text, "").warnings, [], "{name}");
            let got = decoded_instructions(&text);
            assert_eq!(got.len(), expected.len(), "{name}");
            for (got, expected) in got.iter().zip(&expected) {
                assert_eq!(got[..2], expected[..2], "{name}");
                // iced spells long no-ops and shifts by one in its own way, and drops prefixes that have no effect.
                let is_spelled_otherwise =
                    expected[2].contains("nop") || ["d1", "48d1"].iter().any(|it| got[1].starts_with(it));
                let text = expected[2].trim_start_matches("data16 ").trim_start_matches("rex.W ");
                assert!(got[2] == text || is_spelled_otherwise, "{name}: {got:?} is {expected:?}");
            }
        }
    }
}

#[test]
fn a_file_cut_anywhere_gives_its_whole_instructions_and_a_warning() {
    for name in WITH_OBJDUMP {
        let text = sample(name);
        let whole = decoded_instructions(&text);
        for length in (0..text.len()).step_by(3) {
            let cut = &text[..length];
            let got = decoded_instructions(cut);
            assert_eq!(got, whole[..got.len()], "{name} cut at {length}");
            if cut.matches("[MachCode]").count() > cut.matches("[/MachCode]").count() {
                assert_ne!(decode_with(cut, "").warnings, [], "{name} cut at {length}");
            }
        }
        assert_eq!(decoded_instructions(&text[..text.rfind("[/MachCode]").unwrap()]), whole);
    }
}

#[test]
fn comments_go_to_their_instructions() {
    let listing = decode_with(&sample("c2-17"), "").text;
    assert_eq!(owners(&listing, "implicit exception"), ["mov    0xc(%r12,%r10,8),%r8d"]);
    assert_eq!(owners(&listing, "{internal_word}")[1], "movabs $0x7f70854700a4,%r10");
    for comment in ["UncommonTrapBlob", "ImmutableOopMap", ";*iaload", "Sample::at@5"] {
        assert_eq!(owners(&listing, comment), ["call   0x00007f7085456600"; 2], "{comment}");
    }
    assert!(listing.contains("[Verified Entry Point]\n  0x00007f708546fdc0:   mov    %eax,-0x14000(%rsp)\n"));
    assert!(listing.contains("  # parm7:    [sp+0x20]   = int  (sp of caller)\n"));
}

#[test]
fn the_fault_is_marked_in_its_block_and_in_the_bytes_around_it() {
    for name in ["hs-err-17", "hs-err-25"] {
        let log = sample(name);
        assert_eq!(owners(&decode_with(&log, "").text, "<== crash"), ["mov    %edx,(%r10)"; 2]);
        let head = &log[..log.find("Stack slot").unwrap()];
        assert!(decode_with(head, "").text.contains("sub    $0x18,%rsp"), "the method's start is known");
        let listing = decode_with(&head.replace("# J ", "# C ").replace(" @ ", " "), "").text;
        assert!(listing.contains("<== crash") && !listing.contains("sub    $0x18,%rsp"), "no start is known");
    }
}

#[test]
fn other_forms_of_a_block_are_read() {
    let plain = sample("c2-17");
    let expected = decode_with(&plain, "").text;
    let of_2019 = plain.replace("[MachCode]", "[Code]").replace("[/MachCode]", "[End]").replace(" | ", " ");
    assert_eq!(decode_with(&of_2019, "").text, expected);
    assert_eq!(decode_with(&plain.replace('\'', "&apos;"), "").text, expected);
    for (name, blocks) in [("c1-offsets-17", 1), ("interpreter-stubs-17", 3)] {
        let decoded = decode_with(&sample(name), "");
        assert_eq!((decoded.blocks, decoded.warnings), (blocks, vec![]), "{name}");
    }
}

#[test]
fn damage_is_reported_by_line() {
    let text = "[MachCode]\n0x10: 9090\nHello\n0x12: 06c3\n0x40: c3 zz\n[/MachCode]\n0x50: 9090 9090 | c3\n";
    let decoded = decode_with(text, "");
    assert_eq!(decoded.warnings.iter().map(|warning| warning.line).collect::<Vec<_>>(), [3, 5, 5, 7, 7]);
    assert!(decoded.text.contains(" ;; Hello\n  0x0000000000000012:   .byte  0x06\n  0x0000000000000013:   ret\n"));
    assert_eq!(decode_with("Hello\n[MachCode]\n[/MachCode]\n", "").blocks, 0);
    assert_eq!(decode_with("[MachCode]\n0xffffffffffffffff: 9090 e800\n", "stable").blocks, 1);
}

#[test]
fn a_hex_dump_decodes_to_the_disassembly() {
    let mut code = Code::new(0x4000_0000, vec![0x55, 0x8b, 0xc6, 0xff, 0xd0, 0xc3, 1, 0, 0, 0x40, 3, 0, 0, 0x40]);
    code.data.push(Data { range: 6..14, kind: DataKind::JumpTable });
    code.add_heading(0, Heading::Label("Verified Entry Point".into()));
    code.add_heading(1, Heading::Block("B1: #  out( ) <- in( )".into()));
    code.add_comment(1, "*iload_0");
    code.add_comment(1, " - Sample::at@0 (line 6)");
    let (mut hex, mut expected) = (String::new(), String::from("[Disassembly]\n"));
    hex_dump(&mut hex, &code, &AssemblyOptions::parse("show-offset").unwrap());
    disassemble(&mut expected, &code, &AssemblyOptions::default());
    assert!(expected.ends_with("  0x000000004000000a:   .long  0x40000003\n"));
    assert_eq!(decode_with(&hex, "").text, expected + "[/Disassembly]\n");
}
