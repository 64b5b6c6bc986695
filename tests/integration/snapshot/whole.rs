//! What shows that an export is whole, and what shows that it is not.

use std::io::Write;
use std::time::{Duration, SystemTime};

use super::*;

/// Twenty stored rows, and an export of all but one of them in the folder `out`.
fn exported() -> Table {
    let t = table(ID_AND_V);
    t.load("first.csv", file_of(0..20, "old", T1));
    t.sandbox.file("out/a.csv", file_of(0..18, "new", T2));
    t.sandbox.file("out/z=1/b.csv", file_of(18..19, "new", T2));
    t
}

fn sweep(t: &Table, args: &[&str]) -> Outcome {
    t.loader().args(&["--as-of", NIGHT, "--sweep"]).args(args).run()
}

#[track_caller]
fn refused(t: &Table, args: &[&str]) -> Outcome {
    t.untouched_by(|| sweep(t, args)).exits(3)
}

#[test]
fn a_sweep_that_would_delete_needs_a_row_count_or_a_stated_budget() {
    let t = exported();
    refused(&t, &["out"]).says(&["1 of 20", "--expect-rows", "_SUCCESS", "manifest", "--max-deletes"]);
    sweep(&t, &["out", "--max-deletes", "1", "--dry-run"]).ok().counts(json!({"swept": 1}));

    sweep(&t, &["out", "--expect-rows", "rows"]).exits(2).says(&["--expect-rows", "rows cannot be read"]);
    t.sandbox.file("rows", "");
    sweep(&t, &["out", "--expect-rows", "rows"]).exits(2).says(&["rows holds something else"]);
    t.sandbox.file("rows", "20\n");
    refused(&t, &["out", "--expect-rows", "rows"]).says(&["19 rows", "20"]);
    t.sandbox.file("rows", "\u{feff} 19\r\n");
    sweep(&t, &["out", "--expect-rows", "rows"]).ok().counts(json!({"swept": 1}));
    sweep(&t, &["out"]).ok().counts(json!({"swept": 0, "unchanged": 19}));
}

#[test]
fn a_success_marker_vouches_for_all_the_files_of_its_own_job() {
    let t = exported();
    t.sandbox.file("out/_SUCCESS", "");
    refused(&t, &["out/a.csv"]).says(&["nothing shows"]);
    sweep(&t, &["out/a.csv", "out/z=1/b.csv", "--dry-run"]).ok().counts(json!({"swept": 1}));

    let marker = std::fs::File::open(t.sandbox.folder().join("out/_SUCCESS")).unwrap();
    marker.set_modified(SystemTime::now() - Duration::from_secs(86_400)).unwrap();
    refused(&t, &["out"]).says(&["nothing shows"]);
    marker.set_modified(SystemTime::now()).unwrap();
    sweep(&t, &["out"]).ok().counts(json!({"swept": 1}));
}

#[test]
fn a_manifest_vouches_for_the_files_that_it_lists() {
    let t = exported();
    let entry = |name: &str| {
        let size = t.sandbox.folder().join("out").join(name).metadata().unwrap().len();
        json!({"url": format!("s3://lake/night/{name}"), "meta": {"content_length": size}})
    };
    t.sandbox.file("out/manifest", json!({"entries": [entry("a.csv")]}).to_string());
    refused(&t, &["out"]).says(&["does not list", "b.csv"]);
    t.sandbox.file("out/manifest", json!({"entries": [entry("a.csv"), entry("z=1/b.csv")]}).to_string());
    refused(&t, &["out/manifest", "out/a.csv"]).says(&["b.csv, which is not among the files"]);
    sweep(&t, &["out", "--dry-run"]).ok().counts(json!({"read": 19, "swept": 1}));
    t.sandbox.file("out/a.csv", file_of(0..17, "new", T2));
    refused(&t, &["out"]).says(&["a.csv has", "bytes"]);
}

#[test]
fn no_load_takes_the_files_of_an_unfinished_job() {
    let t = exported();
    t.sandbox.file("out/_temporary/0/c.csv", file_of(19..20, "new", T2));
    for path in ["out", "out/*.csv", "out/a.csv", "out/z=1", "."] {
        t.untouched_by(|| t.loader().args(&[path]).run()).exits(3).says(&["_temporary and no _SUCCESS"]);
    }
    t.sandbox.file("out/_SUCCESS", "");
    t.loader().args(&["out"]).run().ok().counts(json!({"written": 19}));
}

#[test]
fn a_file_that_changes_while_the_input_is_read_is_refused() {
    let t = exported();
    let (folder, before) = (t.sandbox.folder(), t.writes());
    Program::at("mkfifo".as_ref(), folder).args(&["pipe"]).run().ok();
    let loader = t.loader().args(&["out", "pipe"]).spawn();
    // This returns when the loader has read the folder, and has come to the pipe.
    let pipe = std::fs::File::create(folder.join("pipe")).unwrap();
    let mut file = std::fs::File::options().append(true).open(folder.join("out/a.csv")).unwrap();
    file.write_all(rows_of([19], "new", T2).as_bytes()).unwrap();
    drop(pipe);
    loader.wait().exits(3).says(&["out/a.csv has changed"]);
    assert_eq!(t.writes(), before);
}

#[test]
fn rows_that_a_ttl_would_remove_count_towards_the_budget_of_deletes() {
    let t = exported();
    t.configure("ttl = '1d'");
    let file = file_of(0..3, "old", T1) + &rows_of(3..20, "new", &from_now(0));
    for args in [&[][..], &["--max-deletes", "2"], &["--sweep", "--expect-rows", "20"]] {
        t.untouched_by(|| t.snapshot(&file, args)).exits(3).says(&["`ttl` would delete 3 of 20", "--max-deletes"]);
    }
    t.snapshot(&file, &["--max-deletes", "3"]).ok().counts(json!({"deleted": 3}));
    // Rows that are gone already count no more.
    t.snapshot(&file, &["--max-deletes", "0"]).ok();
    assert_eq!(t.ids(), Vec::from_iter(3..20));
}

#[test]
fn a_file_that_is_truncated_within_its_last_value_is_refused() {
    let t = Table::new("id int PRIMARY KEY, km int");
    let load = |date: &str, km: &str, flags: &[&str]| t.snapshot(format!("id,at,km\n1,{date},{km}"), flags);
    let (nightly, changes) = (["--sweep"], ["--expect-rows", "1"]);

    // An exporter need not write a final line break. Neither a quote nor another kind of file promises one.
    load(T1, "\"70000\"", &nightly).ok();
    load(T1, "70000\n", &changes).ok();
    load(T1, "70000", &nightly).ok();

    load(T1, "70000\n", &nightly).ok();
    for flags in [&nightly[..], &changes] {
        t.untouched_by(|| load(T2, "701", flags)).exits(3).says(&["night.csv", "final-line-break = false"]);
    }
    load(T2, "\"70196\"", &nightly).ok();
    assert_eq!(t.value("km", 1), 70196);

    t.configure("batch.final-line-break = false");
    load(T2, "70196", &nightly).ok();
    t.configure("batch.final-line-break = true");
    load(T2, "70196", &[]).exits(3);
}

#[test]
fn an_export_time_that_is_later_than_the_files_is_refused() {
    let t = exported();
    let written_ago = |name: &str, minutes: u64| {
        let file = std::fs::File::open(t.sandbox.folder().join(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60 * minutes)).unwrap();
    };
    let load = |time: &str| t.loader().args(&["out", "--as-of", time, "--sweep", "--expect-rows", "19"]).run();
    written_ago("out/a.csv", 90);
    written_ago("out/z=1/b.csv", 30);
    t.untouched_by(|| load(&from_now(0))).exits(3).says(&["later than the newest file"]);
    t.verifier("out", &from_now(0)).run().exits(3).says(&["later than the newest file"]);
    load(&from_now(-60 * 60)).ok().counts(json!({"swept": 1}));
}
