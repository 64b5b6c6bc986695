//! A night's export of a million rows, of which few have changed.

use std::time::Duration;

use testkit::*;

const PATIENCE: Duration = Duration::from_secs(900);

fn row_count() -> i32 {
    sized(1_000_000, 100_000)
}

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
    let lines = (0..row_count()).filter_map(|id| row(id).map(|(v, date)| format!("{id},{v},{date}\n")));
    std::iter::once("id,v,at\n".to_owned()).chain(lines).collect()
}

#[test]
fn a_million_rows_are_merged_swept_and_verified() {
    let t = Table::new(ID_AND_V);
    t.sandbox.file("first.csv", export(|id| Some(at_first(id))));
    t.loader().args(&["first.csv"]).patience(PATIENCE).run().ok();
    t.sandbox.file("night.csv", export(tonight));

    let (changed, dropped, memory) = (row_count() / 100, row_count() / 1000, sized("32MiB", "4MiB"));
    let kept = row_count() - dropped;
    let (time, before) = (from_now(0), t.writes());
    let verify = || t.verifier("night.csv", &time).args(&["--whole", "--json", "--memory", memory]).patience(PATIENCE);
    verify().run().exits(1).reports(json!({"different": changed, "missing": 0, "extra": dropped}));
    let loader = t.loader().args(&["night.csv", "--as-of", &time, "--sweep", "--expect-rows", &kept.to_string()]);
    let load = loader.args(&["--memory", memory]).patience(PATIENCE).run().ok();
    load.counts(json!({"written": changed, "unchanged": kept - changed, "swept": dropped}));
    assert_eq!(t.writes() - before, i64::from(changed + dropped));
    verify().run().ok().reports(json!({"equal": kept, "extra": 0}));

    let mut rows: Vec<(i32, String, i64)> = t.sandbox.cassandra.query("SELECT id, v, WRITETIME(v) FROM t");
    rows.sort_unstable_by_key(|row| row.0);
    let expected = (0..row_count()).filter_map(|id| tonight(id).map(|(v, date)| (id, v, micros(date))));
    assert!(rows.into_iter().eq(expected), "the table is not the export");
}
