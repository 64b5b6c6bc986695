//! `batch-loader --sstables`. Several nodes, views and CDC are in `tests/full/sstables.rs`.
//!
//! Each import starts a JVM, which is most of what these tests cost.

mod erasures;
mod files;
mod importing;
mod refusals;
mod twins;
mod waiting;

use std::path::PathBuf;

use itertools::Itertools;
use testkit::*;

/// A snapshot that has every key.
const WHOLE: &[&str] = &["--as-of", NIGHT, "--sweep", "--max-deletes", "100%"];

/// A file of `id,v,at`, whose rows are all alike but for the id.
fn file_of(ids: impl IntoIterator<Item = i32>, v: &str, date: &str) -> String {
    format!("id,v,at\n{}", ids.into_iter().map(|id| format!("{id},{v},{date}\n")).join(""))
}

/// Saves `a.csv` and writes its SSTables into `out`, whatever comes of that.
#[track_caller]
fn write(t: &Table, content: &str, args: &[&str]) -> Outcome {
    t.try_load("a.csv", content, &[&["--sstables", "out"], args].concat())
}

/// The same, with an `--import` that works.
#[track_caller]
fn import(t: &Table, content: &str, args: &[&str]) -> Outcome {
    write(t, content, &[&["--import", import_command().as_str()], args].concat())
}

/// Imports the files without telling lastword.
fn import_by_hand(t: &Table) {
    nodetool(&["import", &t.sandbox.keyspace, bare_name(t), folder(t).to_str().unwrap()]);
}

/// The table's name with no keyspace and no quotes.
fn bare_name(t: &Table) -> &str {
    t.name.split_once('.').unwrap().1.trim_matches('"')
}

/// Where the table's SSTables are written.
fn folder(t: &Table) -> PathBuf {
    t.sandbox.folder().canonicalize().unwrap().join("out").join(&t.sandbox.keyspace).join(bare_name(t))
}

/// The names in the table's folder, if there is one.
fn names(t: &Table) -> Vec<String> {
    let entries = folder(t).read_dir().into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted().collect()
}

/// Nothing in the table's folder could be taken for a finished file.
#[track_caller]
fn assert_no_final_names(t: &Table) {
    let is_final = |name: &String| {
        [("nb-", ".db"), ("import-by-", ".json")]
            .iter()
            .any(|(start, end)| name.starts_with(start) && name.ends_with(end))
    };
    assert_eq!(names(t).into_iter().filter(is_final).collect_vec(), [""; 0]);
}

/// A guard has refused, as earlier files are not imported yet.
#[track_caller]
fn assert_must_wait(outcome: Outcome) {
    outcome.exits(3).says(&["wait for their import"]);
}
