//! Writes that cannot show.

use super::*;

/// One that only loads write.
fn table() -> Table {
    let t = Table::under("timestamp", "v text");
    t.configure("stream = {}");
    t.init();
    t
}

#[test]
fn another_clients_cell_null_or_delete_is_a_conflict() {
    let t = table();
    let at = micros(T3) + 123;
    t.cql(&format!("INSERT INTO t (id, v) VALUES (1, 'theirs') USING TIMESTAMP {at}"));
    t.cql(&format!("INSERT INTO t (id, v) VALUES (2, null) USING TIMESTAMP {at}"));
    t.cql(&format!("DELETE FROM t USING TIMESTAMP {at} WHERE id = 3"));
    let file = file_of(1..=4, "ours", T1);
    t.try_load("a.csv", &file, &[]).exits(1).counts(json!({"conflict": 3, "written": 1})).says(&["another client"]);
    t.try_load("a.csv", &file, &["--as-of", T2]).exits(1).counts(json!({"written": 0, "unchanged": 1}));
    t.try_load("a.csv", &file, &["--as-of", &from_now(0), "--restate"]).ok().counts(json!({"repaired": 3}));
    assert_eq!(t.count_of("ours"), 4);
}

#[test]
fn a_first_load_whose_sample_is_hidden_reads_every_row_back() {
    let t = table();
    let ids = (0..MANY / 2).map(|id| id.to_string()).collect::<Vec<_>>().join(", ");
    t.cql(&format!("DELETE FROM t WHERE id IN ({ids})"));
    let run = t.try_load("a.csv", file_of(0..MANY, "a", T1), &[]);
    run.exits(1).counts(json!({"conflict": MANY / 2, "written": MANY / 2, "unchanged": 0}));
}

#[test]
fn a_late_file_counts_the_rows_that_newer_records_hide_as_stale() {
    for strategy in DATED {
        let t = Table::under(strategy, "v text");
        t.stream(&[json!({"id": 1, "v": "new", "at": T2}), json!({"id": 2, "op": "D", "at": T2})]);
        t.stream(&[json!({"id": 3, "v": null, "at": T2}), json!({"id": 4, "v": "new", "at": T2})]);
        let run = t.load("a.csv", format!("id,v,op,at\n1,a,,{T1}\n2,a,,{T1}\n3,a,,{T1}\n4,,D,{T1}\n5,a,,{T1}\n"));
        run.counts(json!({"stale": 4, "written": 1, "deleted": 0}));
    }
}

#[test]
fn a_version_from_before_the_contract_was_replaced_proves_nothing() {
    let t = Table::under("timestamp", "v text");
    t.configure("timezone = 'America/New_York'");
    t.load("a.csv", file_of([1], "first", "2024-03-01 10:00:00"));
    t.replace_contract("timezone = 'UTC'");
    let later = file_of([1], "second", "2024-03-01 11:00:00");
    t.try_load("b.csv", &later, &[]).exits(1).counts(json!({"conflict": 1})).says(&["earlier contract"]);
    t.try_load("c.csv", file_of([2], "other", "2024-03-01 11:00:00"), &["--as-of", &from_now(1), "--restate"]).ok();
    t.try_load("b.csv", &later, &[]).exits(1);
    t.load_whole(&later, &from_now(1), &["--restate"]).ok().counts(json!({"repaired": 1}));
    t.load("a.csv", file_of([1], "first", "2024-03-01 10:00:00")).counts(json!({"stale": 1}));
}
