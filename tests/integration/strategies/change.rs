//! The manual's procedure for changing a table's strategy.

use super::{SWEEP_ANY, message, rows, save, snapshot};
use testkit::*;

/// The source changes all the while. `alter` makes the table ready, and returns the one to load.
fn change(from: &str, to: &str, alter: impl FnOnce(Table) -> Table) -> Table {
    let set = |id: i32, v: Option<&str>, at: &str| json!({"id": id, "v": v, "at": at});
    let delete = |id: i32, at: &str| json!({"id": id, "op": "D", "at": at});
    let [created, changed, unread] = [-7200, -3600, -1800].map(from_now);

    // 1. The writers have run, and are stopped.
    let t = Table::under(from, "v text");
    t.topic.send((1..=8).map(|id| message(&set(id, Some("first"), &created))));
    t.topic.send([delete(5, &changed), delete(6, &changed), set(7, None, &changed)].iter().map(message));
    t.consume();
    // These are dated before the old writers' clocks, and no consumer will read them.
    let missed = [2, 6, 7].map(|id| set(id, Some("missed"), &unread));
    t.topic.send(missed.iter().chain([&delete(3, &unread)]).map(message));

    // 2 and 3. The table, the configuration and the contract.
    t.configure(&format!("strategy = '{to}'"));
    let t = alter(t);
    t.sandbox.lastword(&["init", &t.name, "--replace"]).ok();

    // 4. The export.
    let time = from_now(0);
    let export = [[1, 4, 8].map(|id| set(id, Some("first"), &created)), missed].concat();
    let later = from_now(0);
    t.topic.send([set(4, Some("later"), &later), set(5, Some("later"), &later), delete(8, &later)].iter().map(message));

    // 5 and 6. The load, and the consumer.
    snapshot(&t, &time, &export, &[SWEEP_ANY, &["--restate"]].concat());
    let exported = [(1, "first"), (2, "missed"), (4, "first"), (6, "missed"), (7, "missed"), (8, "first")];
    assert_eq!(t.seen(), rows(&exported));
    t.consumer().args(&["--until-caught-up", "--from", &time]).run().ok();
    assert_eq!(
        t.seen(),
        rows(&[(1, "first"), (2, "missed"), (4, "later"), (5, "later"), (6, "missed"), (7, "missed")])
    );

    // 7. The proof.
    let verified = t.verifier(save(&t, &export), &time).args(&["--whole", "--json"]).run();
    verified.ok().reports(json!({"equal": 4, "newer": 3}));
    t.sandbox.lastword(&["check"]).ok();
    t
}

/// The table has the new strategy's promise: a late file undoes nothing.
fn assert_newest_wins(t: &Table) {
    let before = t.seen();
    let late = [2, 4, 8].map(|id| json!({"id": id, "v": "late", "at": from_now(-7000)}).to_string());
    t.try_load("late.jsonl", late.join("\n"), &[]).counts(json!({"read": 3, "written": 0, "skipped": 0}));
    assert_eq!(t.seen(), before);
}

fn run_what_init_prints(t: &Table) {
    t.cql(&t.sandbox.lastword(&["init", &t.name]).exits(2).stdout);
}

fn add_columns(t: Table) -> Table {
    run_what_init_prints(&t);
    t
}

fn drop_columns(t: Table) -> Table {
    t.cql("ALTER TABLE t DROP (version, deleted)");
    t
}

#[test]
fn from_timestamp_to_lwt() {
    let t = change("timestamp", "lwt", add_columns);
    assert_newest_wins(&t);
    assert_eq!(t.value("v", 3), Value::Null, "the content of a deleted row is left behind");
}

#[test]
fn from_lwt_to_timestamp() {
    assert_newest_wins(&change("lwt", "timestamp", drop_columns));
}

#[test]
fn from_eventual_to_timestamp() {
    assert_newest_wins(&change("eventual", "timestamp", |t| t));
}

#[test]
fn from_timestamp_to_pause() {
    change("timestamp", "pause", |t| t);
}

#[test]
fn from_timestamp_to_split_row() {
    assert_newest_wins(&change("timestamp", "split-row", |t| {
        run_what_init_prints(&t);
        t.succeeded_by("t_split")
    }));
}

#[test]
fn from_split_row_to_timestamp() {
    assert_newest_wins(&change("split-row", "timestamp", |t| {
        t.cql(&format!("CREATE TABLE plain ({ID_AND_V})"));
        t.succeeded_by("plain")
    }));
}
