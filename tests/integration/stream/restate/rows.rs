//! What becomes of the rows, whatever was wrong and whatever else has written them.

use super::*;

#[test]
fn every_strategy_ends_with_the_right_rows_and_later_changes_still_win() {
    for strategy in STRATEGIES {
        let t = Table::partitioned(strategy, PAIR, 2);
        t.configure("tie-window = 2");
        t.topic.send([pair(1, 9, T1), pair(2, 9, T1).partition(1)]);
        t.consume();
        let time = next_moment();
        let ties = [pair(1, 8, T1), pair(1, 7, T1), pair(1, 6, T1), pair(3, 5, T2).partition(1)];
        deploy(&t, SWAPPED, ties, MENDED);
        assert_eq!(t.seen()[0], json!({"id": 1, "a": 106, "b": 6}), "{strategy}");

        restate(&t, &time).ok().counts(json!({"read": 4, "written": 4}));
        assert_eq!(t.seen(), [right(1, 6), right(2, 9), right(3, 5)], "{strategy}");

        // The tick is still open, and a file is only a millisecond newer.
        t.topic.send([pair(1, 2, T1)]);
        t.consume();
        let (later, now) = (format!("id,a,b,at\n3,1,101,{}\n", iso(micros(T2) + 1000)), next_moment());
        let args: &[&str] = if strategy == "pause" { &["--as-of", &now] } else { &[] };
        t.try_load("later.csv", later, args).ok();
        assert_eq!(t.seen(), [right(1, 2), right(2, 9), right(3, 1)], "{strategy}");
    }
}

#[test]
fn it_can_be_repeated_with_the_same_or_other_settings_and_read_again() {
    let t = Table::under("timestamp", PAIR);
    deploy(&t, SWAPPED, [pair(1, 5, T1), pair(1, 4, T1)], "stream.columns = { a = 'b', b = 'b' }");
    restate(&t, LONG_AGO).ok();
    assert_eq!(t.row(1), json!({"id": 1, "a": 104, "b": 104}));

    t.configure(MENDED);
    for _ in 0..2 {
        restate(&t, LONG_AGO).ok();
        assert_eq!(t.rows(), [right(1, 4)]);
    }

    // A second bad deploy, in the same tick. The mended settings have run for a while before it is restated.
    let time = next_moment();
    deploy(&t, SWAPPED, [pair(1, 3, T1)], MENDED);
    t.topic.send([pair(2, 3, T1)]);
    t.consume();
    restate(&t, &time).ok().counts(json!({"read": 2}));
    let version = t.value("WRITETIME(a)", 1).as_i64().unwrap();
    assert!((micros(T1)..micros(T1) + 100).contains(&version), "{version}");
    t.try_consume(&["--from", &time]).ok().counts(json!({"read": 2}));
    t.assert_cell(1, "a", 3, version);
    assert_eq!(t.rows(), [right(1, 3), right(2, 3)]);
}

#[test]
fn the_next_change_wins_although_no_message_followed_the_restate_in_its_run() {
    for is_forgotten in [false, true] {
        let t = Table::under("timestamp", PAIR);
        deploy(&t, SWAPPED, [9, 8, 7].map(|a| pair(1, a, T1)), MENDED);
        restate(&t, LONG_AGO).ok();
        assert_eq!(t.get(&["id=1", "--explain"])["cells"]["a"]["writer"], "stream");
        if is_forgotten {
            t.topic.forget_before(3);
        } else {
            // The next restate ends at a checkpoint.
            t.consume();
            restate(&t, LONG_AGO).ok();
        }
        t.topic.send([pair(1, 1, T1)]);
        t.consume();
        assert_eq!(t.rows(), [right(1, 1)], "{is_forgotten}");
    }
}

#[test]
fn wrong_deletes_filters_nulls_and_expiries_are_undone() {
    for (wrong, mended, ids) in [
        ("delete-when = \"a = 2\"", "delete-when = \"a = 3\"", [1, 2]),
        ("where = 'a <> 2'", "where = 'a <> 3'", [1, 2]),
        ("stream.only = 'a = 1'", "stream.only = 'a < 3'", [1, 2]),
        ("stream.columns.a = { sql = 'NULL' }", "stream.columns = {}\nwhere = 'a > 1'", [2, 3]),
        ("ttl = '1d'", "ttl = {}\nwhere = 'a > 1'", [2, 3]),
    ] {
        let t = Table::under("timestamp", PAIR);
        deploy(&t, wrong, (1..=3).map(|id| pair(id, id, T1)), mended);
        restate(&t, LONG_AGO).ok();
        assert_eq!(t.rows(), ids.map(|id| right(id, id)), "{wrong}");
    }
}

#[test]
fn partial_changes_keep_the_cells_that_they_leave_alone() {
    let t = Table::under("timestamp", PAIR);
    t.topic.send([pair(1, 1, T1)]);
    t.consume();
    let time = next_moment();
    let changes = [json!({"id": 1, "a": 2, "at": T2}), json!({"id": 2, "b": 3, "at": T2})];
    deploy(&t, "stream.columns.a = { sql = 'a * 100' }", changes.map(keyed), MENDED);
    restate(&t, &time).ok();
    assert_eq!(t.rows(), [json!({"id": 1, "a": 2, "b": 101}), json!({"id": 2, "a": null, "b": 3})]);
}

#[test]
fn a_column_that_only_the_wrong_settings_filled_is_refused_until_it_is_said_to_be_null() {
    let t = Table::new("id int PRIMARY KEY, a int, b int, c int");
    deploy(&t, "stream.columns.c = 'a'", [pair(1, 1, T1)], MENDED);
    assert_needs_export(&t, LONG_AGO, "offset 0 of partition 0 has changed or deleted `c`");
    t.configure("columns.c = false");
    assert_needs_export(&t, LONG_AGO, "`c`");

    t.configure("columns.c = { sql = 'NULL' }");
    restate(&t, LONG_AGO).ok();
    assert_eq!(t.row(1), json!({"id": 1, "a": 1, "b": 101, "c": null}));
}

#[test]
fn what_a_right_load_has_written_meanwhile_stays_and_the_next_night_finds_nothing_to_mend() {
    for strategy in ["timestamp", "lwt", "split-row"] {
        let t = Table::under(strategy, PAIR);
        deploy(&t, SWAPPED, [pair(1, 1, T1), pair(2, 2, T1), pair(3, 3, T1), pair(4, 4, T3)], MENDED);
        // The stream has lost a change of row 1 in the same tick, a later one of row 2, and the delete of row 3.
        let night = format!("id,a,b,at\n1,5,105,{T1}\n2,6,106,{T2}\n");
        t.load_whole(&night, NIGHT, &[]).ok().counts(json!({"repaired": 1, "written": 1}));

        restate(&t, LONG_AGO).ok();
        assert_eq!(t.seen(), [right(1, 5), right(2, 6), right(4, 4)], "{strategy}");
        t.verify(&night, &["--whole"]).ok();
        let next = format!("{night}4,4,104,{T3}\n");
        t.load_whole(&next, "2024-03-04T02:00:00Z", &[]).ok().reports(json!({"unchanged": 3, "mended": 0}));
    }
}

#[test]
fn the_wrong_settings_dead_letters_are_written_and_their_replay_changes_nothing() {
    for strategy in ["timestamp", "lwt", "eventual"] {
        let t = Table::under(strategy, PAIR);
        let named = |id, a, name: Value| keyed(json!({"id": id, "a": a, "b": a + 100, "name": name, "at": T1}));
        let changes = [named(1, 9, json!("x")), named(1, 8, json!(0)), named(2, 7, json!("x"))];
        deploy(&t, "stream.columns.a = 'name'", changes, MENDED);
        restate(&t, LONG_AGO).ok().counts(json!({"written": 3}));

        t.sandbox.lastword(&["rejects", "replay", &t.name]).ok();
        t.sandbox.lastword(&["status"]).prints(&["0 waiting"]);
        assert_eq!(t.seen(), [right(1, 8), right(2, 7)], "{strategy}");
    }
}

#[test]
fn one_keys_lead_in_a_change_log_lifts_no_other_key_over_a_file() {
    let t = mirror("id int PRIMARY KEY, a int, b int");
    let (early, late) = (micros(T1), micros(T3));
    let first = [event("r", right(99, 1), late), event("u", right(99, 2), early), event("u", right(1, 1), early)];
    // More keys than have a bound of their own.
    let others = (10..30).map(|id| event("c", right(id, 1), late + 1_000_000));
    deploy(&t, SWAPPED, first.into_iter().chain(others), MENDED);
    t.try_load("night.csv", "id,a,b\n1,7,107\n", &["--as-of", T2]).ok();
    restate(&t, LONG_AGO).ok();
    assert_eq!([t.row(1), t.row(99)], [right(1, 7), right(99, 2)]);
}

#[test]
fn a_change_log_keeps_its_order_and_its_dates() {
    let t = mirror("id int PRIMARY KEY, a int, b int");
    t.configure("tie-window = 100");
    let (early, late) = (micros(T1), micros(T2));
    let events = [("c", right(1, 9), early), ("r", right(2, 9), late), ("u", right(2, 8), late - 5000)];
    deploy(&t, SWAPPED, events.map(|(op, row, date)| event(op, row, date)), MENDED);
    restate(&t, LONG_AGO).ok();
    assert_eq!(t.rows(), [right(1, 9), right(2, 8)]);
    t.assert_cell(1, "a", 9, early + 2);

    t.topic.send([event("u", right(2, 7), late - 4000)]);
    t.consume();
    assert_eq!(t.row(2), right(2, 7));
}
