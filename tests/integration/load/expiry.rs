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

#[test]
fn a_ttl_counts_from_the_time_of_a_snapshot_that_has_no_dates() {
    let t = Table::new(ID_AND_V);
    t.configure("ttl = '1h'\nmodified = {}");
    t.sandbox.lastword(&["check"]).exits(1).prints(&["modified"]);
    t.try_consume(&[]).exits(2).says(&["modified"]);

    t.configure("stream.modified.field = 'at'");
    t.sandbox.lastword(&["check"]).ok();
    t.try_load("a.csv", "id,v\n1,x\n", &[]).exits(2).says(&["--as-of"]);
    let time = from_now(-600);
    t.try_load("a.csv", "id,v\n1,x\n", &["--as-of", &time]).ok();
    assert!((2_900..=3_001).contains(&seconds_left(&t, 1).unwrap()));
    t.verifier("a.csv", &time).run().ok();
}

#[test]
fn each_snapshot_starts_a_ttl_anew_that_counts_from_its_time() {
    for strategy in ["timestamp", "lwt", "eventual"] {
        let t = Table::under(strategy, "v text");
        t.configure("ttl = { seconds-field = 'left', from = 'as-of' }");
        for (ago, seconds) in [(-900, 5_000), (-600, 9_000), (-300, 2_000)] {
            t.load_whole(&format!("id,v,left,at\n1,a,{seconds},{T1}\n"), &from_now(ago), &[]).ok();
            let left = seconds_left(&t, 1).unwrap();
            assert!((seconds + ago - 100..=seconds + ago + 1).contains(&left), "{strategy}: {left}");
        }
    }
}

#[test]
fn a_field_gives_the_seconds_to_live() {
    let t = Table::new(ID_AND_V);
    t.configure("ttl.seconds-field = 'ttl'");
    for (id, via) in Via::ALL {
        let record = |id: i32, ttl: Value| json!({"id": id, "v": "a", "ttl": ttl, "at": from_now(-1_000)});
        let records = [(0, json!(3_000)), (10, json!(0)), (20, json!(null)), (30, json!(500))];
        t.deliver(via, &records.map(|(more, ttl)| record(id + more, ttl))).counts(json!({"written": 3, "deleted": 1}));
        assert!((1_900..=2_001).contains(&seconds_left(&t, id).unwrap()), "{via:?}");
        assert_eq!(
            [10, 20].map(|more| (t.value("v", id + more), seconds_left(&t, id + more))),
            [0; 2].map(|_| (json!("a"), None))
        );
        let reasons = t.rejections(via, &[record(id, json!(-1)), record(id, json!("soon"))]);
        assert!(reasons.iter().all(|reason| reason.contains("ttl")), "{reasons:?}");
    }
    t.sandbox.lastword(&["export", &t.name, "--out", "copy.csv"]).ok();
    t.verifier("copy.csv", &from_now(0)).args(&["--whole"]).run().ok();
}
