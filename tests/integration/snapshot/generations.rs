//! State says nothing of a table that was truncated, or dropped and made again.

use super::*;

const EMPTYINGS: [&[&str]; 2] = [&["TRUNCATE t"], &["DROP TABLE t", "CREATE TABLE t (id int PRIMARY KEY, v text)"]];

fn has_checkpoint(t: &Table) -> bool {
    let cql = "SELECT body FROM lastword_state WHERE table_name = 't' AND kind = 'checkpoint'";
    t.sandbox.cassandra.query::<(String,)>(cql).iter().any(|(body,)| !body.contains(r#""done":[]"#))
}

/// A load of 2,000 rows that has finished some slices, and goes on only slowly.
fn under_way(t: &Table) -> Process {
    t.init();
    t.sandbox.file("a.csv", file_of(0..2_000, "x", T1));
    let load = t.loader().args(&["a.csv", "--rate", "100"]).spawn();
    eventually("some slices are written", || has_checkpoint(t));
    load
}

#[test]
fn a_contract_does_not_vouch_for_what_another_client_puts_in_an_emptied_table() {
    for emptying in EMPTYINGS {
        let t = table(ID_AND_V);
        t.load("a.csv", file_of([1], "a", T1));
        emptying.iter().for_each(|cql| t.cql(cql));
        t.cql("INSERT INTO t (id, v) VALUES (1, 'theirs')");
        t.sandbox.lastword(&["check"]).exits(1).prints(&["before its contract"]);
        t.try_load("b.csv", file_of([1], "b", T2), &[]).exits(3).says(&["not adopted"]);
    }
}

#[test]
fn a_resumed_load_starts_afresh_in_a_truncated_table() {
    let t = table(ID_AND_V);
    under_way(&t).kill();
    t.cql("TRUNCATE t");
    // Another writer records the new contract first.
    t.init();
    t.loader().args(&["a.csv", "--resume"]).run().ok().counts(json!({"written": 2_000, "skipped": 0}));
    assert_eq!(t.rows().len(), 2_000);
}

#[test]
fn a_load_fails_if_its_table_is_truncated_and_its_retry_mends_that() {
    let t = table(ID_AND_V);
    let load = under_way(&t);
    load.signal(rustix::process::Signal::STOP);
    t.cql("TRUNCATE t");
    load.signal(rustix::process::Signal::CONT);
    load.wait().exits(2).says(&["has been truncated"]);
    assert!(t.rows().len() < 2_000);
    t.loader().args(&["a.csv", "--resume"]).run().ok();
    assert_eq!(t.rows().len(), 2_000);
}

#[test]
fn a_truncation_stops_the_consumer_which_then_reads_from_the_start() {
    let t = table(ID_AND_V);
    t.topic.send([Message::json(&json!({"id": 1, "v": "x", "at": T1}))]);
    let consumer = t.consumer().spawn();
    eventually("the message is committed", || t.committed() == [1]);
    t.cql("TRUNCATE t");
    consumer.wait().exits(2).says(&["has been truncated", "from its start"]);
    t.consume().counts(json!({"written": 1}));
    assert_eq!(t.ids(), [1]);
    // One truncation counts once.
    t.consume().counts(json!({"read": 0}));
}

#[test]
fn the_marks_of_earlier_loads_explain_nothing_after_a_truncation() {
    let t = table(ID_AND_V);
    t.configure("stream = {}");
    t.load("later.csv", file_of([1], "y", T3));
    t.cql("TRUNCATE t");
    let file = file_of([1], "x", T1);
    t.snapshot(&file, &[]).ok();
    t.put(json!({"id": 1, "v": "theirs"}), micros(T3));
    t.verify(&file, &[]).exits(1).reports(json!({"different": 1}));
}
