//! Restates that are cut short, and other consumers of the group.

use super::*;

const ROWS: i32 = 40;

/// A table whose restate has ended after its first rows, at a message that is one bad one too many.
fn half_restated() -> Table {
    let t = Table::under("timestamp", PAIR);
    let changes = |ids: std::ops::Range<i32>| ids.flat_map(|id| [pair(id, 9, T1), pair(id, 1, T1)]);
    let messages = changes(0..2).chain([Message::new("bad")]).chain(changes(2..ROWS));
    deploy(&t, SWAPPED, messages, &format!("{MENDED}\nstream.max-rejects = '0%'"));
    restate(&t, LONG_AGO).exits(2).says(&["too many bad messages"]);
    assert_eq!(t.committed(), [4]);
    t.configure("stream.max-rejects = {}");
    t
}

fn all_right() -> Vec<Value> {
    (0..ROWS).map(|id| right(id, 1)).collect()
}

#[test]
fn a_consumer_with_no_flags_finishes_it_and_one_with_another_mapping_stops() {
    let t = half_restated();
    for (other, undone) in [(SWAPPED, MENDED), ("stream.only = 'a = 9'", "stream.only = {}")] {
        t.configure(other);
        t.untouched_by(|| t.try_consume(&[]).exits(2).says(&["a restate with other settings is unfinished"]));
        t.configure(undone);
    }
    t.consume().counts(json!({"read": 2 * ROWS - 3}));
    assert_eq!(t.rows(), all_right());

    // Once it is finished, the settings may change again.
    t.configure("stream.only = 'a = 9'");
    t.consume();
}

#[test]
fn another_restate_lies_above_what_the_unfinished_one_has_not_committed() {
    let t = half_restated();
    t.configure("stream.columns.b = 'a'");
    restate(&t, LONG_AGO).ok();
    assert_eq!(t.rows(), Vec::from_iter((0..ROWS).map(|id| json!({"id": id, "a": 1, "b": 1}))));
}

#[test]
fn the_way_by_an_export_gives_it_up() {
    let t = half_restated();
    t.configure("stream.only = 'a > 0'");
    t.try_consume(&["--from", &next_moment()]).ok().counts(json!({"read": 0}));
    t.consume();
}

#[test]
fn a_kill_or_a_signal_leaves_it_to_be_run_again() {
    let t = Table::under("timestamp", PAIR);
    deploy(&t, SWAPPED, (0..ROWS).map(|id| pair(id, 1, T1)), MENDED);
    let mut proxy = Proxy::before(&t.sandbox);
    // The restate is on record, but no partition can go back for it.
    proxy.strike("inherited_below", 0, Mishap::OVERLOADED);
    let start = || {
        let consumer = t.consumer().args(&["--from", LONG_AGO, "--restate"]).spawn();
        eventually("it has joined its group", || {
            t.topic.members(&t.group()) == 1 && consumer.stderr().contains("restating")
        });
        consumer
    };
    start().kill();
    start().terminate().exits(4).says(&["stopped before the restate was finished"]);
    proxy.relent();

    t.configure(SWAPPED);
    t.untouched_by(|| t.try_consume(&[]).exits(2).says(&["a restate with other settings is unfinished"]));
    t.configure(MENDED);
    t.consume();
    assert_eq!(t.rows(), all_right());
}

#[test]
fn it_is_refused_while_another_consumer_runs() {
    let t = Table::under("timestamp", PAIR);
    t.configure(SWAPPED);
    t.topic.send([pair(1, 1, T1)]);
    let wrong = t.consumer().spawn();
    eventually("it has written", || t.committed() == [1]);
    t.configure(MENDED);
    t.untouched_by(|| restate(&t, LONG_AGO).exits(3).says(&["has other consumers"]));

    wrong.terminate().ok();
    restate(&t, LONG_AGO).ok();
    assert_eq!(t.rows(), [right(1, 1)]);
}
