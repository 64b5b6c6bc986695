//! The table's default TTL, beside snapshots and the `ttl` setting.

use super::*;

fn table(strategy: &str) -> Table {
    let t = Table::under(strategy, "v text");
    t.cql("ALTER TABLE t WITH default_time_to_live = 1000");
    t
}

/// The most seconds that any of the key's rows has left.
fn seconds_left(t: &Table, id: i32) -> Option<i64> {
    t.select("TTL(v) AS left", &format!("WHERE id = {id}")).iter().filter_map(|row| row["left"].as_i64()).max()
}

#[test]
fn a_snapshot_starts_the_default_ttl_of_its_unchanged_rows_anew() {
    for strategy in ["timestamp", "lwt", "split-row", "eventual"] {
        let t = table(strategy);
        t.load_whole(&file_of([1], "a", T1), &from_now(-20), &[]).ok();
        t.stream(&[json!({"id": 2, "v": "a", "at": T1})]);
        // A longer default shows the renewal with no wait for the old one to run down.
        t.cql("ALTER TABLE t WITH default_time_to_live = 5000");
        t.load_whole(&file_of([1, 2], "a", T1), &from_now(-10), &[]).ok().counts(json!({"unchanged": 2, "mended": 0}));
        assert!([1, 2].iter().all(|id| seconds_left(&t, *id) > Some(1000)), "{strategy}");
        assert_eq!(t.count_of("a"), 2, "{strategy}");
    }
}

#[test]
fn a_null_expiry_means_none_whatever_the_default() {
    for strategy in ["timestamp", "lwt", "split-row", "eventual"] {
        let t = table(strategy);
        t.configure("ttl = { field = 'until' }");
        t.load("a.csv", format!("id,v,until,at\n1,a,,{T1}\n"));
        t.stream(&[json!({"id": 2, "v": "a", "until": null, "at": T1})]);
        assert_eq!((t.count_of("a"), seconds_left(&t, 1), seconds_left(&t, 2)), (2, None, None), "{strategy}");
    }
}

#[test]
fn a_mended_expiry_is_other_content() {
    let t = Table::under("timestamp", "v text");
    t.configure("ttl = { field = 'until' }");
    let file = |seconds| format!("id,v,until,at\n1,a,{},{T1}\n", from_now(seconds));
    t.load("a.csv", file(9_000));
    let mended = file(1_000);
    t.try_load("a.csv", &mended, &[]).exits(1).counts(json!({"conflict": 1}));
    t.verifier("a.csv", T2).args(&["--json"]).run().exits(1).reports(json!({"different": 1}));
    t.try_load("a.csv", &mended, &["--as-of", T2]).ok().counts(json!({"repaired": 1}));
    t.verifier("a.csv", T2).run().ok();
    assert!(seconds_left(&t, 1) <= Some(1_000));
    t.try_load("a.csv", &mended, &["--as-of", T2]).ok().counts(json!({"unchanged": 1}));
}

#[test]
fn a_plain_load_keeps_to_the_budget_of_rows_that_a_ttl_removes() {
    let t = Table::under("timestamp", "v text");
    t.load("a.csv", file_of(0..MANY, "a", T1));
    t.configure("ttl = '1d'");
    let newer = file_of(0..MANY, "a", T2);
    t.untouched_by(|| t.try_load("b.csv", &newer, &[])).exits(3).says(&["`ttl`", "--max-deletes"]);
    t.try_load("b.csv", &newer, &["--max-deletes", "100%"]).ok().counts(json!({"deleted": MANY}));
}
