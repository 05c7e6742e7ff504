//! Seeded random damage to good files: nothing may panic, and the verdicts must be the reference VM's.

use derny_classfile::verify::check_marked_constructors;
use derny_classfile::{ClassFile, Code, ParseOptions, opcode, verify};

use crate::corpus::{CORPUS, World, analyse};
use crate::verdict::{Sample, Verdict, reference_verdicts};

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % limit
    }
}

/// Small real classes that an application's loader may define.
fn real_originals() -> Vec<Sample> {
    let wanted = CORPUS.iter().filter(|(name, _)| !name.starts_with("java"));
    let mut entries: Vec<_> = wanted
        .flat_map(|(_, entries)| entries)
        .filter(|entry| !entry.is_jdk || entry.root.ends_with("java.xml"))
        .collect();
    entries.sort_by_key(|entry| &entry.path);
    let sample = |entry: &crate::corpus::Entry| {
        let bytes = std::fs::read(&entry.path).unwrap();
        Sample { label: entry.path.display().to_string(), root: entry.root.clone(), bytes }
    };
    let step = entries.len().div_ceil(2000);
    entries.into_iter().step_by(step).map(sample).filter(|sample| (600..6000).contains(&sample.bytes.len())).collect()
}

fn mutate(original: &Sample, random: &mut Random) -> Sample {
    let mut bytes = original.bytes.clone();
    let mut label = original.label.clone();
    if random.below(3) == 0 {
        bytes[7] = [46, 49, 49, 50, 52][random.below(5)];
        label += &format!(" as version {}", bytes[7]);
    }
    let file =
        ClassFile::parse(original.bytes.clone().into(), &ParseOptions { preview: true, ..ParseOptions::default() })
            .ok();
    let code: Vec<_> = file.iter().flat_map(|file| &file.methods).filter_map(|method| method.code).collect();
    for _ in 0..=random.below(4) / 3 {
        let at = if code.is_empty() || random.below(3) == 0 {
            8 + random.below(bytes.len() - 8)
        } else {
            // Sometimes this reaches the tables that follow the instructions.
            let span = code[random.below(code.len())].bytecode;
            let beyond = [0, 0, 40][random.below(3)];
            (span.start as usize + random.below(span.len as usize + beyond)).min(bytes.len() - 1)
        };
        let similar: Vec<u8> = (0..=255).filter(|&other| opcode::length(other) == opcode::length(bytes[at])).collect();
        bytes[at] = match random.below(5) {
            0 => bytes[at].wrapping_add(1),
            1 => bytes[at].wrapping_sub(1),
            2 => bytes[at] ^ 1 << random.below(8),
            _ => similar[random.below(similar.len())],
        };
        label += &format!(", byte {at} from {} to {}", original.bytes[at], bytes[at]);
    }
    Sample { label, root: original.root.clone(), bytes }
}

fn mutant_count() -> usize {
    std::env::var("DERNY_TEST_MUTANTS").map_or(4000, |count| count.parse().unwrap())
}

fn mutants(seed: u64) -> Vec<Sample> {
    let families = [
        real_originals(),
        crate::verifier::cases().into_iter().map(|case| case.0).collect(),
        crate::subroutines::samples(),
    ];
    let mut random = Random(seed);
    (0..mutant_count())
        .map(|index| {
            let family = &families[[0, 0, 1, 2][index % 4]];
            mutate(&family[random.below(family.len())], &mut random)
        })
        .collect()
}

#[test]
fn mutants_get_the_reference_verdict() {
    let common = [Verdict::Accepted, Verdict::Malformed, Verdict::Rejected];
    // With a second fault in another method, the reference's verdict depends on its arbitrary order of methods.
    let may_be_overlooked = |mutant: &Sample, message: &str| {
        let has_two_faults = mutant.label.matches(", byte ").count() > 1;
        mutant.bytes[7] == 50 && has_two_faults && message.starts_with("StackMapTable format error")
    };
    compare(&mutants(0x5EED_0001), &common, may_be_overlooked);
}

/// Version 50 is forgiven some faults of a stack map and not others, so it matters which is noticed first.
#[test]
fn damaged_optional_stack_maps_get_the_reference_verdict() {
    let mut originals = Vec::new();
    for mut original in real_originals() {
        original.bytes[7] = 50;
        let Ok(file) = ClassFile::parse(original.bytes.clone().into(), &ParseOptions::default()) else { continue };
        let found = file.methods.iter().filter_map(|method| method.code?.attributes.find(&file.pool, "StackMapTable"));
        let start_of = |table: &[u8]| table.as_ptr().addr() - file.all_bytes().as_ptr().addr();
        let places: Vec<_> = found.map(|table| start_of(table)..start_of(table) + table.len()).collect();
        originals.extend((!places.is_empty()).then_some((original, places)));
    }
    let mut random = Random(0x5EED_0004);
    let mutants = (0..mutant_count() / 2).map(|_| {
        let (original, tables) = &originals[random.below(originals.len())];
        let table = &tables[random.below(tables.len())];
        let (mut bytes, mut label) = (original.bytes.clone(), format!("{} as version 50", original.label));
        for _ in 0..=random.below(2) {
            let at = table.start + random.below(table.len());
            bytes[at] = [random.below(10), 246 + random.below(10), random.below(256)][random.below(3)] as u8;
            label += &format!(", byte {at} from {} to {}", original.bytes[at], bytes[at]);
        }
        Sample { label, root: original.root.clone(), bytes }
    });
    compare(&mutants.collect::<Vec<_>>(), &[Verdict::Accepted, Verdict::Malformed], |_, _| false);
}

/// Checks that both VMs accept the same mutants, and that each of the `common` verdicts is given often.
/// `may_be_overlooked` is shown our message, and lets the reference accept a mutant that we refuse.
fn compare(mutants: &[Sample], common: &[Verdict], may_be_overlooked: impl Fn(&Sample, &str) -> bool) {
    let ours: Vec<_> = mutants.iter().map(Sample::verdict).collect();
    for &verdict in common {
        assert!(
            ours.iter().filter(|ours| ours.0 == verdict).count() > mutants.len() / 20,
            "few mutants are {verdict:?}"
        );
    }
    let reference = reference_verdicts(mutants.iter());
    let (mut differences, mut conclusive) = (Vec::new(), 0);
    for ((mutant, ours), theirs) in mutants.iter().zip(ours).zip(reference) {
        // A file with several faults may be refused for any of them.
        let is_conclusive = ours.0 != Verdict::Unresolved && theirs.0 != Verdict::Unresolved;
        conclusive += usize::from(is_conclusive);
        let differs = (ours.0 == Verdict::Accepted) != (theirs.0 == Verdict::Accepted);
        if is_conclusive && differs && !may_be_overlooked(mutant, &ours.1) {
            differences.push(format!("{}\n  ours: {ours:?}\n  reference: {}", mutant.label, theirs.1));
        }
    }
    assert!(differences.is_empty(), "{} differences:\n{}", differences.len(), differences.join("\n"));
    println!("{conclusive} of {} mutants got a verdict from both VMs", mutants.len());
    assert!(conclusive > mutants.len() / 2, "most mutants refer to missing classes");
}

/// The reference VM cannot read these, but [`Sample::verdict_with`] holds the analyses to what the verifier accepts.
#[test]
fn mutants_with_strict_fields_never_panic() {
    let (cases, mut random) = (crate::value_classes::strict_field_cases(), Random(0x5EED_0003));
    let options = ParseOptions { preview: true, ..ParseOptions::default() };
    let mutants = (0..mutant_count()).map(|index| mutate(&cases[index % cases.len()].0, &mut random));
    assert!(mutants.filter(|mutant| mutant.verdict_with(options).0 == Verdict::Accepted).count() > 0);
}

#[test]
fn unchecked_mutants_never_panic() {
    let mut analysed = 0;
    for mutant in mutants(0x5EED_0002) {
        let options = ParseOptions { trusted: true, ..ParseOptions::default() };
        let Ok(file) = ClassFile::parse(mutant.bytes.into(), &options) else { continue };
        let _ = (file.is_marked_value(), file.check_value_class(), check_marked_constructors(&file));
        let _ = (file.source_file(), file.signature(), file.record_components(), file.inner_classes().count());
        for method in &file.methods {
            let _ = (
                method.attributes.annotation_types(&file.pool).count(),
                method.attributes.method_parameters(&file.pool),
            );
            let _ = method.code.map(|info| Code::of(&file, &info)).map(|code| (code.line(1), code.local_name(0, 1)));
        }
        let _ = verify(&file, &mut World::new(&file, &mutant.root));
        analysed += usize::from(analyse(&file, false).is_ok());
    }
    assert!(analysed > 0);
}
