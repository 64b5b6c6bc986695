//! Release 0.1.0 runs a table until it is killed in the middle of its work, and today's programs carry on.

use itertools::Itertools;
use testkit::*;

use crate::use_old_release;

const COLUMNS: &str = "v text, n int";

// The files have the rows from 1 to `SWEPT`. These other keys each have a story of their own.
/// The first night has this row, and the second lacks it.
const SWEPT: i32 = 400;
/// Its row in the second night's file is rejected.
const REJECTED: i32 = 501;
/// It changes four times within one millisecond, and the upgrade comes after the third.
const TIED: i32 = 601;
/// The stream deletes it, and a late message tries to bring it back.
const DELETED: i32 = 602;
/// Its only message is a dead letter.
const DEAD_LETTER: i32 = 603;

/// The times of the story, in order.
struct Times {
    old_rows: String,
    first_night: String,
    second_night: String,
    new_rows: String,
    third_night: String,
    late_message: String,
    changes: String,
}

impl Times {
    fn within_the_last_hour() -> Self {
        let [old_rows, first_night, second_night, new_rows, third_night, late_message, changes] =
            [55, 50, 45, 40, 35, 30, 25].map(|minutes| from_now(-60 * minutes));
        Self { old_rows, first_night, second_night, new_rows, third_night, late_message, changes }
    }
}

/// A file whose rows from 1 to `last` all have the value `v`.
fn export(last: i32, v: &str, modified: &str) -> String {
    format!("id,v,n,at\n{}", (1..=last).map(|id| format!("{id},{v},{id},{modified}\n")).join(""))
}

/// Each value sorts below the one before it, so Cassandra would keep the earlier of two that had one write time.
fn tied_change(v: &str, times: &Times) -> Value {
    json!({"id": TIED, "v": v, "n": 1, "at": times.changes})
}

/// Stores a contract, rows, the summaries of loads, a file of swept rows and a rejects file.
fn load_two_nights(t: &Table, times: &Times) {
    t.init();
    t.try_load("first.csv", export(SWEPT, "old", &times.old_rows), &["--as-of", &times.first_night, "--sweep"]).ok();
    let second = export(SWEPT - 1, "old", &times.old_rows) + &format!("{REJECTED},late,bad,{}\n", times.old_rows);
    let args = ["--as-of", &times.second_night, "--sweep", "--max-rejects", "1"];
    t.try_load("second.csv", second, &args).ok().reports(json!({"swept": 1, "rejected": 1}));
}

/// Stores a commit that lies among the changes of one millisecond, a delete and a dead letter.
fn consume_some_changes(t: &Table, times: &Times) {
    let others = [
        json!({"id": DELETED, "op": "D", "at": times.changes}),
        json!({"id": DEAD_LETTER, "v": "late", "n": "bad", "at": times.changes}),
    ];
    let changes = others.into_iter().chain(["d", "c", "b"].map(|v| tied_change(v, times)));
    t.topic.send(changes.map(|change| Message::json(&change)));
    t.consume().reports(json!({"read": 5, "rejected": 1}));
}

fn third_night(t: &Table, times: &Times) -> Program {
    t.loader().args(&["third.csv", "--as-of", &times.third_night])
}

/// Stores a checkpoint, and under `pause` a lease that nobody ends.
fn kill_the_third_night(t: &Table, times: &Times) {
    t.sandbox.file("third.csv", export(SWEPT - 1, "new", &times.new_rows));
    let load = third_night(t, times).args(&["--rate", "20"]).spawn();
    let has_saved_progress = || {
        let cql = "SELECT body FROM lastword_state WHERE table_name = 't' AND kind = 'checkpoint'";
        let checkpoints = t.sandbox.cassandra.query::<(String,)>(cql);
        let checkpoint = checkpoints[0].0.parse::<Value>().unwrap();
        checkpoint["complete"] == false && checkpoint["done"] != json!([])
    };
    eventually("a part of the load is written", || rows_with(t, "new") > 50 && has_saved_progress());
    load.kill();
    assert!(rows_with(t, "old") > 0);
}

fn rows_with(t: &Table, v: &str) -> usize {
    t.seen().iter().filter(|row| row["v"] == v).count()
}

fn swept_file(t: &Table) -> String {
    let pattern = t.sandbox.folder().join("rejects/*.swept.jsonl");
    let files = glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap);
    let with_rows = files.filter(|file| file.metadata().unwrap().len() > 0);
    with_rows.exactly_one().ok().unwrap().to_str().unwrap().to_owned()
}

fn carry_on_under(strategy: &str) {
    let (t, times) = (Table::under(strategy, COLUMNS), Times::within_the_last_hour());
    let goes_by_dates = !["pause", "eventual"].contains(&strategy);
    if strategy == "pause" {
        t.configure("lease = '5s'");
    }
    use_old_release(&t.sandbox);
    load_two_nights(&t, &times);
    consume_some_changes(&t, &times);
    kill_the_third_night(&t, &times);

    // The step of the changelog. It changes no row, and the old release can no longer write.
    t.sandbox.use_own_programs();
    t.untouched_by(|| t.init());
    use_old_release(&t.sandbox);
    t.untouched_by(|| third_night(&t, &times).run().exits(2));
    t.sandbox.use_own_programs();

    // The two loads that 0.1.0 finished are still in the table's history.
    let status = t.sandbox.lastword(&["status", &t.name, "--json"]);
    assert!(["first.csv", "second.csv"].iter().all(|file| status.stdout.contains(file)), "{status}");

    let mut resumed = Value::Null;
    eventually("the killed load's lease has run out", || {
        let outcome = third_night(&t, &times).args(&["--resume"]).run();
        resumed = outcome.json();
        resumed["error"]["code"] != "lease-held"
    });
    assert!(resumed["error"].is_null() && resumed["skipped"].as_u64() > Some(0), "{resumed}");

    t.topic.send([Message::json(&tied_change("a", &times))]);
    if goes_by_dates {
        t.topic.send([Message::json(&json!({"id": DELETED, "v": "back", "n": 1, "at": times.late_message}))]);
    }
    t.consume();

    // Under `pause` the load has rewound the topic, so the bad message has arrived a second time.
    let dead_letters = if strategy == "pause" { 2 } else { 1 };
    let listed = t.sandbox.lastword(&["rejects", "list", &t.name, "--json"]).ok();
    listed.reports(json!({"rows": 1, "dead_letters": dead_letters}));
    t.configure("columns.n.on-invalid = 'null'");
    t.sandbox
        .lastword(&["rejects", "replay", &t.name, "--json"])
        .ok()
        .reports(json!({"read": 1 + dead_letters, "rejected": 0}));

    // A file of format 1 has no write times, and only the records' dates can stand in for them.
    let unsweep = t.sandbox.lastword(&["unsweep", &t.name, &swept_file(&t)]);
    if goes_by_dates {
        unsweep.ok();
    } else {
        unsweep.exits(3).says(&["its format, 1,"]);
    }

    let mut expected = (1..SWEPT).map(|id| json!({"id": id, "v": "new", "n": id})).collect_vec();
    if goes_by_dates {
        expected.push(json!({"id": SWEPT, "v": "old", "n": SWEPT}));
    }
    expected.push(json!({"id": REJECTED, "v": "late", "n": null}));
    expected.push(json!({"id": TIED, "v": "a", "n": 1}));
    expected.push(json!({"id": DEAD_LETTER, "v": "late", "n": null}));
    assert_eq!(t.seen(), expected);
}

#[test]
fn a_table_under_timestamp_carries_on() {
    carry_on_under("timestamp");
}

#[test]
fn a_table_under_lwt_carries_on() {
    carry_on_under("lwt");
}

#[test]
fn a_table_under_split_row_carries_on() {
    carry_on_under("split-row");
}

#[test]
fn a_table_under_pause_carries_on() {
    carry_on_under("pause");
}

#[test]
fn a_table_under_eventual_carries_on() {
    carry_on_under("eventual");
}
