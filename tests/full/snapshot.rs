//! A night's export of a million rows, of which few have changed.

use std::time::Duration;

use testkit::*;

const ROWS: i32 = 1_000_000;
const PATIENCE: Duration = Duration::from_secs(900);

/// Of every thousand rows ten change and one is dropped.
fn tonight(id: i32) -> Option<(String, &'static str)> {
    match id % 1000 {
        0..10 => Some((format!("changed {id:x}"), T2)),
        10 => None,
        _ => Some(at_first(id)),
    }
}

fn at_first(id: i32) -> (String, &'static str) {
    (format!("customer {id:x}"), T1)
}

fn export(row: impl Fn(i32) -> Option<(String, &'static str)>) -> String {
    let lines = (0..ROWS).filter_map(|id| row(id).map(|(v, date)| format!("{id},{v},{date}\n")));
    std::iter::once("id,v,at\n".to_owned()).chain(lines).collect()
}

#[test]
fn a_million_rows_are_merged_swept_and_verified() {
    let t = Table::new(ID_AND_V);
    t.sandbox.file("first.csv", export(|id| Some(at_first(id))));
    t.sandbox.file("night.csv", export(tonight));
    t.loader().args(&["first.csv"]).patience(PATIENCE).run().ok();

    let (time, before) = (from_now(0), t.writes());
    let verify = || t.verifier("night.csv", &time).args(&["--whole", "--json", "--memory", "32MiB"]).patience(PATIENCE);
    verify().run().exits(1).reports(json!({"different": 10_000, "missing": 0, "extra": 1000}));
    let loader =
        t.loader().args(&["night.csv", "--as-of", &time, "--sweep", "--expect-rows", "999000", "--memory", "32MiB"]);
    loader.patience(PATIENCE).run().ok().counts(json!({"written": 10_000, "unchanged": 989_000, "swept": 1000}));
    assert_eq!(t.writes() - before, 11_000);
    verify().run().ok().reports(json!({"equal": 999_000, "extra": 0}));

    let mut rows: Vec<(i32, String, i64)> = t.sandbox.cassandra.query("SELECT id, v, WRITETIME(v) FROM t");
    rows.sort_unstable_by_key(|row| row.0);
    let expected = (0..ROWS).filter_map(|id| tonight(id).map(|(v, date)| (id, v, micros(date))));
    assert!(rows.into_iter().eq(expected), "the table is not the export");
}
