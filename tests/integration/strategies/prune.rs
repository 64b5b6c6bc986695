//! Under `split-row` a snapshot removes the stream's rows that it has caught up with.

use itertools::Itertools;

use super::{SWEEP_ANY, at, delete, rows, set, snapshot};
use testkit::*;

/// Every stored row, as `ID CHANNEL CONTENT VERSION`.
fn stored(t: &Table) -> Vec<String> {
    let show = |row: &Value| {
        let content = if row["deleted"] == false { row["v"].as_str().unwrap() } else { "-" };
        let version = iso(row["version"].as_i64().unwrap());
        format!("{} {} {content} {}", row["id"], row["channel"].as_str().unwrap(), &version[11..26])
    };
    t.rows().iter().map(show).collect()
}

#[test]
fn rows_up_to_the_cut_are_pruned_and_a_replay_changes_nothing() {
    let t = Table::under("split-row", "v text");
    t.stream(&[
        set(1, "overtaken", "01:00"),
        set(2, "earlier", "00:30"),
        set(2, "same", "01:00"),
        set(3, "earlier", "01:00"),
        set(3, "above", "02:05"),
        set(4, "earlier", "00:30"),
        delete(4, "01:00"),
        set(5, "swept", "01:00"),
        set(6, "mistaken", "01:00"),
        delete(7, "02:05"),
    ]);
    let file = [
        set(1, "file", "01:30"),
        set(2, "same", "01:00"),
        set(3, "earlier", "01:00"),
        set(6, "repaired", "01:00"),
        set(7, "earlier", "01:00"),
    ];
    let dry_run = [SWEEP_ANY, &["--dry-run"]].concat();
    t.untouched_by(|| snapshot(&t, &at("02:00"), &file, &dry_run));
    snapshot(&t, &at("02:00"), &file, SWEEP_ANY)
        .counts(json!({"written": 1, "unchanged": 1, "stale": 2, "repaired": 1, "swept": 1}));
    let pruned = [
        "1 BATCH file 01:30:00.000000",
        // Copied at its own version, and then erased.
        "2 BATCH same 01:00:00.000001",
        "3 STREAMING above 02:05:00.000001",
        "4 BATCH - 01:00:00.000001",
        "5 BATCH - 01:59:59.999998",
        "6 BATCH repaired 01:00:00.000999",
        "7 STREAMING - 02:05:00.000001",
    ];
    assert_eq!(stored(&t), pruned);

    t.replay().counts(json!({"read": 10}));
    assert_eq!(stored(&t), pruned);
    assert_eq!(t.seen(), rows(&[(1, "file"), (2, "same"), (3, "above"), (6, "repaired")]));

    // The very next rank gets in.
    t.stream(&[set(2, "next", "01:00"), set(4, "next", "01:00")]);
    assert_eq!([t.get(&["id=2"]), t.get(&["id=4"])].to_vec(), rows(&[(2, "next"), (4, "next")]));
}

#[test]
fn only_a_snapshot_prunes_and_only_the_keys_that_it_speaks_for() {
    let t = Table::under("split-row", "v text");
    t.stream(&[set(1, "stream", "01:00"), set(2, "stream", "01:00"), delete(3, "01:00"), delete(4, "01:00")]);
    t.deliver(Via::JsonLines, &[set(1, "file", "01:30")]);
    assert_eq!(t.rows().len(), 5);
    snapshot(&t, &at("02:00"), &[set(1, "file", "01:30"), delete(4, "01:00")], &[]);
    let expected = [
        "1 BATCH file 01:30:00.000000",
        "2 STREAMING stream 01:00:00.000001",
        "3 STREAMING - 01:00:00.000001",
        "4 BATCH - 01:00:00.000001",
    ];
    assert_eq!(stored(&t), expected);
}

#[test]
fn a_copy_expires_with_the_row_that_it_replaces() {
    let t = Table::under("split-row", "v text");
    t.configure("ttl = '1d'");
    let record = [json!({"id": 1, "v": "x", "at": from_now(-3600)})];
    t.stream(&record);
    snapshot(&t, &from_now(-60), &record, &[]).counts(json!({"unchanged": 1}));
    let row = t.select("channel, TTL(v) AS v, TTL(deleted) AS deleted, TTL(version) AS version", "");
    let row = row.iter().exactly_one().unwrap();
    assert!(row["channel"] == "BATCH" && row["version"].is_null() && row["v"] == row["deleted"], "{row}");
    assert!((82_000..=82_800).contains(&row["v"].as_i64().unwrap()), "{row}");
}

#[test]
fn a_later_row_that_would_expire_otherwise_is_not_copied() {
    let t = Table::under("split-row", "v text");
    t.configure("ttl = { field = 'until' }");
    t.stream(&[json!({"id": 1, "v": "x", "at": T2, "until": from_now(900)})]);
    t.try_load("a.csv", format!("id,v,at,until\n1,x,{T1},\n"), &["--as-of", &from_now(0)]).ok();
    let rows = t.select("channel, TTL(v) AS left", "");
    assert!(rows.len() == 1 && rows[0]["channel"] == "STREAMING" && rows[0]["left"].is_i64(), "{rows:?}");
}
