//! In a change log the last event of a key wins, and dates still settle the log against files.

use super::*;

#[test]
fn a_transaction_far_longer_than_the_window_keeps_every_row_through_restarts_and_a_replay() {
    let (t, commit) = (mirror(ID_AND_V), lately());
    t.configure("tie-window = 50");
    t.topic.send((0..400).map(|id| event("d", json!({"id": id}), commit)));
    t.consume();
    t.topic.send((0..400).map(|id| event("c", row(id, "fresh"), commit)));
    t.consume();
    let state = || (t.rows(), t.select("WRITETIME(v)", ""));
    let first = state();
    assert_eq!(first.0, Vec::from_iter((0..400).map(|id| row(id, "fresh"))));
    t.replay().counts(json!({"read": 800}));
    assert_eq!(state(), first);
}

#[test]
fn thousands_of_changes_in_one_commit_lose_to_the_next_commit_under_each_strategy() {
    for strategy in ["timestamp", "split-row"] {
        let (t, commit) = (Table::under(strategy, "v text"), lately());
        t.configure("modified = {}\ndelete-when = {}\nstream.format = 'debezium'");
        t.topic.send((0..3000).map(|_| event("u", row(1, "z"), commit)).chain([event(
            "u",
            row(1, "a"),
            commit + 1000,
        )]));
        t.consume();
        assert_eq!(t.seen(), [row(1, "a")], "{strategy}");
    }
}

#[test]
fn events_dated_before_a_snapshot_row_beat_it_and_other_keys_keep_their_dates() {
    let (t, slot) = (mirror(ID_AND_V), lately());
    let late = slot + 30_000_000;
    t.topic.send([event("r", row(1, "z"), late), event("r", row(2, "z"), late)]);
    t.consume();
    t.topic.send([event("u", row(1, "a"), slot), event("d", json!({"id": 2}), slot), event("c", row(3, "z"), slot)]);
    t.consume();
    assert_eq!(t.rows(), [row(1, "a"), row(3, "z")]);
    assert_eq!(t.value("WRITETIME(v)", 3), slot + 1);
}

#[test]
fn a_snapshot_takes_no_version_that_leads_its_date_across_the_cut_for_newer() {
    let (t, slot) = (mirror(ID_AND_V), lately());
    let (time, late) = (iso(slot + 10_000_000), slot + 30_000_000);
    let history = |id| [event("r", row(id, "read"), late), event("u", row(id, "old"), slot)];
    t.topic.send([history(1), history(2)].concat().into_iter().chain([event("c", row(3, "newer"), late + 1000)]));
    t.consume();

    // The stream has lost a later update of row 1, and the delete of row 2.
    let load = |time: &str, file| t.try_load("night.csv", file, &["--as-of", time, "--sweep", "--max-deletes", "100%"]);
    load(&time, "id,v\n1,old\n")
        .exits(1)
        .counts(json!({"conflict": 0, "swept": 0}))
        .says(&["conflicts: 1", "got a version after it"]);
    load(&time, "id,v\n1,new\n2,old\n").exits(1).counts(json!({"conflict": 1}));
    assert_eq!(t.verifier("night.csv", &time).args(&["--whole", "--json"]).run().exits(1).json()["different"], 1);
    load(&from_now(0), "id,v\n1,new\n3,newer\n").ok();
    assert_eq!(t.rows(), [row(1, "new"), row(3, "newer")]);
}

#[test]
fn a_change_in_whole_seconds_beats_a_snapshot_from_within_its_second() {
    let (t, second) = (mirror(ID_AND_V), lately());
    let source = json!({"connector": "mariadb", "ts_us": second});
    t.topic.send([Message::json(&json!({"op": "u", "after": row(1, "a"), "source": source}))]);
    t.consume();
    let time = iso(second + 900_000);
    t.try_load("night.csv", "id,v\n1,z\n", &["--as-of", &time]).ok().counts(json!({"stale": 1}));
    assert_eq!(t.value("v", 1), "a");
    t.verifier("night.csv", &time).args(&["--json"]).run().ok().reports(json!({"newer": 1}));
}

#[test]
fn a_replayed_letter_lies_between_the_events_around_it_whatever_their_dates() {
    let (t, at) = (mirror("id int PRIMARY KEY, v text, n int"), lately());
    t.configure("tie-window = 2\nstream.max-rejects = '100%'");
    let bad = |id: i32, v: &str| json!({"id": id, "v": v, "n": "x"});
    let other = || event("u", row(9, "x"), at);
    t.topic.send([event("u", row(1, "z"), at + 5000), event("u", bad(1, "a"), at), event("u", bad(2, "z"), at + 5000)]);
    t.topic.send([other(), other(), other(), event("u", row(2, "a"), at)]);
    t.consume().counts(json!({"rejected": 2}));
    t.configure("columns.n.on-invalid = 'null'");
    t.sandbox.lastword(&["rejects", "replay", &t.name]).ok();
    assert_eq!([t.value("v", 1), t.value("v", 2)], ["a", "a"]);
}

#[test]
fn an_update_that_moves_a_row_deletes_the_old_one_and_one_that_does_not_say_so_stops_the_table() {
    let (t, at) = (mirror("customer int, id int, v text, PRIMARY KEY (customer, id)"), lately());
    let order = |customer: i32| json!({"id": 5, "customer": customer, "v": "x"});
    let moved = |from, to| {
        let envelope = json!({"op": "u", "before": order(from), "after": order(to), "source": {"ts_us": at}});
        Message::json(&envelope).key(r#"{"id":5}"#)
    };
    t.topic.send([event("c", order(7), at), moved(7, 8), moved(8, 7), moved(7, 9), event("u", order(10), at)]);
    t.try_consume(&[]).exits(2).says(&["offset 4", "REPLICA IDENTITY FULL"]).counts(json!({"read": 4, "written": 4}));
    assert_eq!((t.rows(), t.committed()), (vec![order(9)], vec![4]));
}

#[test]
fn a_late_snapshot_row_lifts_no_other_key_in_the_next_block() {
    let (t, slot) = (mirror(ID_AND_V), lately());
    t.configure("tie-window = 1");
    t.topic.send([
        event("r", row(1, "z"), slot + 30_000_000),
        event("c", row(2, "z"), slot),
        event("u", row(1, "a"), slot),
    ]);
    t.consume();
    assert_eq!((t.value("v", 1), t.value("WRITETIME(v)", 2)), (json!("a"), json!(slot + 1)));
}
