//! How hard a load pushes.

use itertools::Itertools;

use testkit::*;

fn table_and_file(rows: usize) -> (Table, String) {
    let lines = (0..rows).map(|id| format!("{id},name {id},2024-03-01T10:00:00Z\n")).join("");
    (Table::new("id int PRIMARY KEY, name text"), format!("id,name,at\n{lines}"))
}

#[test]
fn an_overloaded_node_is_sent_less_and_loses_nothing() {
    let (t, file) = table_and_file(10_000);
    let relay = Relay::before(&t.sandbox);
    relay.overload_above(8);
    t.load("rows.csv", file).counts(json!({"read": 10_000, "written": 10_000}));
    assert_eq!(t.select("id", "").len(), 10_000);
    // Of a thousand batches. A writer that took no notice would go on adding to its requests, and have most refused.
    assert!((1..150).contains(&relay.refused()), "{} batches were refused", relay.refused());
}

#[test]
fn a_latency_target_that_cannot_be_met_is_reported_and_the_load_still_ends() {
    let (t, file) = table_and_file(3_000);
    t.sandbox.configure("cassandra.latency-target = '1us'");
    let outcome = t.load("rows.csv", &file).says(&["more slowly than `latency-target`"]);
    outcome.counts(json!({"read": 3_000, "written": 3_000}));
    let again = t.try_load("rows.csv", &file, &["--as-of", &from_now(0)]).ok();
    again.counts(json!({"read": 3_000, "unchanged": 3_000}));
}

#[test]
fn the_first_warning_of_the_server_is_passed_on() {
    let (t, file) = table_and_file(300);
    assert!(!t.load("rows.csv", &file).stderr.contains(SERVER_WARNS));
    let relay = Relay::before(&t.sandbox);
    relay.warn("Batch is large");
    let outcome = t.load("rows.csv", file.replace(T1, T2)).says(&["Batch is large"]);
    assert_eq!(outcome.stderr.matches(SERVER_WARNS).count(), 1, "{outcome}");
}

#[test]
fn a_latency_target_that_is_met_is_not_mentioned() {
    let (t, file) = table_and_file(300);
    t.sandbox.configure("cassandra.latency-target = '1min'");
    let outcome = t.load("rows.csv", file).counts(json!({"read": 300, "written": 300}));
    assert!(!outcome.stderr.contains("latency-target"), "{}", outcome.stderr);
}
