//! What a trace holds, seen through the TSV.

use harness::assert_in_order;

use crate::{Folder, Row, TIERS, ending_with, rows, sample};

const COLUMNS: &str = "thread\tthread_name\tkind\tdetail\taddress\tsize\tobject\ttype\toffset\tindex\tlength\tsite\t\
    class\tmethod\tfile\tline\tfield\n";

fn cells(row: &Row, columns: &[&str]) -> String {
    Vec::from_iter(columns.iter().map(|&column| row[column].as_str()).filter(|cell| !cell.is_empty())).join(" ")
}

fn check_sampler(events: &[Row]) {
    let own = Vec::from_iter(events.iter().filter(|row| row["file"] == "Sampler.java"));
    let columns = ["line", "kind", "detail", "type", "field", "index", "length"];
    let expected = [
        "8 allocation Sampler\n4 allocation long[] 5\n4 write plain Sampler cells\n4 freeze Sampler\n",
        "9 read plain Sampler cells\n9 write plain long[] 3 1\n",
        "10 read plain long[] 2 2\n10 write plain long[] 0 2\n",
        "17 acquire monitor Sampler\n",
        "18 write plain Sampler mark\n19 release monitor Sampler\n",
        "20 write volatile Sampler ready\n20 release volatile java.lang.Class ready\n",
        "25 read plain Sampler mark\n",
    ];
    assert_in_order(&String::from_iter(own.iter().map(|row| cells(row, &columns) + "\n")), &expected);

    let find = |text: &str| *own.iter().find(|row| cells(row, &columns) == text).unwrap();
    let number = |row: &Row, column: &str| row[column].parse::<u64>().unwrap();
    let (array, element) = (find("4 allocation long[] 5"), find("9 write plain long[] 3 1"));
    assert_eq!(number(element, "address"), number(array, "address") + number(array, "size") - 2 * 8);
    assert_eq!((number(element, "size"), number(find("10 read plain long[] 2 2"), "size")), (8, 16));

    // The collection has moved the object.
    let (born, written) = (find("8 allocation Sampler"), find("18 write plain Sampler mark"));
    assert_eq!((number(written, "object"), number(written, "size")), (number(born, "object"), 2));
    assert_ne!(number(written, "address") - number(written, "offset"), number(born, "address"));
    assert_eq!((born["thread_name"].as_str(), written["thread_name"].as_str()), ("main", "a\t\"b\"\n<c>"));

    let has_died = |object: &Row| events.iter().any(|row| row["kind"] == "death" && row["object"] == object["object"]);
    assert!(has_died(find("11 allocation Sampler")) && !has_died(born));
    let story = String::from_iter(events.iter().map(|row| cells(row, &["thread_name", "kind", "detail"]) + "\n"));
    assert_in_order(
        &story,
        &["collection full", "main release thread_start", "born acquire thread_start", "thread_end"],
    );
}

#[test]
fn each_kind_of_event_comes_back() {
    let folder = Folder::new();
    for tier in ["-Xint", "-Xcomp"] {
        assert_eq!(ending_with(0, folder.derny(&[tier, "--trace=trace", "Sampler"])).stdout, "9\n");
        check_sampler(&folder.events("trace"));
    }
    assert!(folder.lab(&["trace", "trace", "--format=tsv"]).stdout.starts_with(COLUMNS));
}

#[test]
fn the_released_format_still_opens() {
    check_sampler(&Folder::new().events(sample("trace-1.trace").to_str().unwrap()));
}

#[test]
fn every_tier_traces_the_same_events() {
    let folder = Folder::new();
    let trace = |tier: &[&str]| {
        let arguments = ["--trace=trace", "--trace-events=accesses,allocations", "Counted", "20000"];
        ending_with(0, folder.derny(&[tier, &arguments].concat()));
        let columns = ["kind", "object", "type", "field", "index", "length", "size", "line"];
        Vec::from_iter(folder.events("trace").iter().map(|row| cells(row, &columns)))
    };
    let interpreted = trace(TIERS[0]);
    // A step makes four events, or five if it throws; `main` makes six.
    assert_eq!(interpreted.len(), 18_000 * 4 + 2_000 * 5 + 6);
    for tier in &TIERS[1..] {
        assert!(trace(tier) == interpreted, "{tier:?}");
    }
}

#[test]
fn a_limit_bounds_the_file_and_not_the_program() {
    let folder = Folder::new();
    let outcome = folder.derny(&["--trace=trace", "--trace-events=writes", "--trace-limit=64k", "Counted", "100000"]);
    let outcome = ending_with(0, outcome);
    assert_eq!(outcome.stdout, "-10000\n");
    assert_in_order(&outcome.stderr, &["trace: the trace ends early", "--trace-limit"]);
    assert!((65_500..=65_536).contains(&folder.path("trace").metadata().unwrap().len()));
    let converted = ending_with(0, folder.lab(&["trace", "trace"]));
    assert_in_order(&converted.stderr, &["--trace-limit"]);
    let rows = crate::rows(&converted.stdout, b'\t');
    assert!(rows.len() > 3000 && rows.iter().all(|row| row["kind"] == "write"));
    assert_in_order(&ending_with(1, folder.lab(&["trace", "trace", "--format=std"])).stderr, &["no synchronization"]);
}

#[test]
fn a_cut_trace_is_read_up_to_the_cut() {
    let (folder, bytes) = (Folder::new(), std::fs::read(sample("trace-1.trace")).unwrap());
    folder.write("whole", &bytes);
    folder.write("cut", &bytes[..bytes.len() * 3 / 4 + 1]);
    let [whole, cut] = ["whole", "cut"].map(|name| ending_with(0, folder.lab(&["trace", name])));
    assert!(whole.stdout.starts_with(&cut.stdout) && cut.stdout.lines().count() > 100);
    assert_in_order(&cut.stderr, &["cut: warning: the trace was cut short"]);
}

#[test]
fn other_files_are_refused_with_the_reason() {
    let (folder, bytes) = (Folder::new(), std::fs::read(sample("trace-1.trace")).unwrap());
    folder.write("text", "thread\tkind\n");
    folder.write("empty", "");
    folder.write("newer", [&bytes[..12], &[3], &bytes[13..]].concat());
    folder.write("zeroed", [&bytes[..bytes.len() - 4], &[0; 64]].concat());
    let damage = format!("damaged at byte {}", bytes.len() - 4);
    let cases = [("text", "not a trace"), ("empty", "cut short"), ("newer", "format 3"), ("zeroed", &damage)];
    for (name, reason) in cases.into_iter().chain([("missing", "No such file")]) {
        assert_in_order(&ending_with(1, folder.lab(&["trace", name])).stderr, &["cannot read", name, reason]);
    }
    assert!(folder.lab(&["trace", "zeroed"]).stdout.contains("Sampler.java\t25"));
}

#[test]
fn values_and_throws_are_traced_on_request() {
    let folder = Folder::new();
    let body =
        "float[] a = {-1.5f}; Object[] b = {a}; if (b[0] == a) try { a[1] = a[0]; } catch (RuntimeException e) {}";
    folder.write("V.java", format!("public class V {{ public static void main(String[] x) {{ {body} }} }}"));
    ending_with(0, folder.derny(&["--trace=trace", "--trace-events=accesses,values,throws", "V.java"]));
    let table = rows(&ending_with(0, folder.lab(&["trace", "trace"])).stdout, b'\t');
    let own = table.iter().filter(|row| ["value", "throw"].contains(&&*row["kind"]));
    let seen = Vec::from_iter(own.map(|row| format!("{} {} {}", row["detail"], row["type"], row["value"])));
    let array = &table[0]["object"];
    let of_objects = ["written", "read"].map(|verb| format!("{verb} java.lang.Object[] #{array}"));
    let thrown = " java.lang.ArrayIndexOutOfBoundsException ";
    assert_eq!(seen, ["written float[] -1.5", &of_objects[0], &of_objects[1], "read float[] -1.5", thrown]);
}
