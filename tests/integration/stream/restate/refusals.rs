//! Where a restate cannot be right, it writes nothing and names the way.

use super::*;

#[test]
fn wrong_keys_and_dates_need_an_export_which_then_mends_the_rows() {
    let t = Table::under("timestamp", PAIR);
    deploy(&t, "stream.columns.id = 'a'", [pair(1, 7, T1)], MENDED);
    assert_needs_export(&t, LONG_AGO, "offset 0 of partition 0 was written with another key");
    let time = next_moment();
    t.load_whole(&format!("id,a,b,at\n1,7,107,{T1}\n"), &time, &["--restate"]).ok();
    t.try_consume(&["--from", &time]).ok();
    assert_eq!(t.rows(), [right(1, 7)]);

    let t = Table::under("timestamp", PAIR);
    deploy(&t, "timezone = 'America/Lima'", [pair(1, 7, "2024-03-01 10:00:00")], "timezone = 'UTC'");
    assert_needs_export(&t, LONG_AGO, "with another date");
    t.replace_contract("precision = 's'");
    assert_needs_export(&t, LONG_AGO, "the precision");
}

#[test]
fn a_write_that_the_right_settings_would_not_make_is_refused_until_a_later_message_settles_it() {
    for (wrong, mended) in [
        ("stream.only = 'a > 0'", "stream.only = 'a > 1'"),
        ("stream.columns.b = 'a'", "stream.columns.b = 'name'"),
        ("absent = 'null'", "absent = 'keep'"),
        ("delete-when = 'a = 1'", "delete-when = 'a = 0'"),
    ] {
        let t = Table::under("timestamp", PAIR);
        deploy(&t, wrong, [keyed(json!({"id": 1, "a": 1, "name": "x", "at": T2}))], mended);
        let whole = |date| keyed(json!({"id": 1, "a": 2, "b": 102, "name": 102, "at": date}));
        t.topic.send([whole(T1)]);
        assert_needs_export(&t, LONG_AGO, "offset 0 of partition 0");

        t.topic.send([whole(T2)]);
        restate(&t, LONG_AGO).ok();
        assert_eq!(t.rows(), [right(1, 2)], "{wrong}");
    }
}

#[test]
fn a_dead_letter_that_other_settings_have_replayed_counts_as_written() {
    let t = Table::under("timestamp", PAIR);
    t.topic.send([keyed(json!({"id": 1, "a": "x", "b": 1, "at": T1}))]);
    t.consume();
    t.configure("stream.columns.a = 'b'");
    t.sandbox.lastword(&["rejects", "replay", &t.name]).ok();
    t.configure(MENDED);
    assert_needs_export(&t, LONG_AGO, "offset 0 of partition 0 has changed");
}

#[test]
fn a_time_after_the_first_wrongly_written_message_is_told_the_right_one() {
    let t = Table::under("timestamp", PAIR);
    deploy(&t, SWAPPED, [pair(1, 1, T1).stamped(T1), pair(2, 2, T2).stamped(T2)], MENDED);
    t.untouched_by(|| restate(&t, T2).exits(3).says(&[&format!("give --from {T1}")]));
    restate(&t, T1).ok();
    assert_eq!(t.rows(), [right(1, 1), right(2, 2)]);
}

#[test]
fn a_time_after_the_deploy_is_refused_unless_the_earlier_rows_are_to_stay() {
    let t = Table::under("timestamp", PAIR);
    t.configure(SWAPPED);
    t.topic.send([pair(1, 1, T1)]);
    t.consume();
    let (time, first_row) = (from_now(0), t.row(1));
    t.topic.send([pair(2, 2, T2).stamped(&from_now(1))]);
    t.consume();
    t.configure(MENDED);
    t.untouched_by(|| restate(&t, &time).exits(3).says(&["give --from", "--keep-earlier"]));
    t.try_consume(&["--from", &time, "--restate", "--keep-earlier"]).ok();
    assert_eq!(t.rows(), [first_row, right(2, 2)]);
}

#[test]
fn settings_that_have_not_been_mended_are_refused() {
    let t = Table::under("timestamp", PAIR);
    deploy(&t, SWAPPED, [pair(1, 1, T1)], "stream.max-rejects = '1%'");
    t.untouched_by(|| restate(&t, LONG_AGO).exits(3).says(&["Fix the settings first"]));
    t.try_consume(&["--restate"]).exits(2).says(&["--from"]);
}

#[test]
fn retention_matters_only_where_it_has_taken_what_was_written() {
    let t = Table::under("timestamp", PAIR);
    t.topic.send([pair(9, 9, T1)]);
    t.topic.forget_before(1);
    deploy(&t, SWAPPED, [pair(1, 1, T1), pair(2, 2, T1)], MENDED);
    restate(&t, LONG_AGO).ok();
    assert_eq!(t.rows(), [right(1, 1), right(2, 2)]);

    t.topic.forget_before(2);
    assert_needs_export(&t, LONG_AGO, "retention has removed the offsets below 2");
}

#[test]
fn a_compacted_topic_is_restated_until_compaction_has_taken_a_message() {
    let mut t = Table::under("timestamp", PAIR);
    t.topic = t.sandbox.topic("compacted");
    t.topic.create_with(1, &[("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")]);
    t.configure(&format!("stream.topic = '{}'", t.topic.name));
    deploy(&t, SWAPPED, [pair(1, 1, T1), pair(2, 2, T1)], MENDED);
    restate(&t, LONG_AGO).ok();

    t.topic.send([pair(1, 3, T1)]);
    eventually("Kafka has compacted the topic", || {
        t.topic.send([pair(3, 3, T1)]);
        t.topic.read()[0].key == Some(b"2".to_vec())
    });
    t.untouched_by(|| restate(&t, LONG_AGO).exits(3));
}

#[test]
fn a_load_that_had_the_wrong_settings_too_or_that_the_messages_would_undo_is_refused() {
    for (strategy, wrong, cause) in [
        ("timestamp", "columns = { a = 'b', b = 'a' }", "changed for files too"),
        ("eventual", SWAPPED, "would undo its newer rows"),
    ] {
        let t = Table::under(strategy, PAIR);
        let load = |id| t.load("night.csv", format!("id,a,b,at\n{id},1,101,{T1}\n"));
        let mended = format!("columns = {{}}\n{MENDED}");
        load(1);
        let time = next_moment();
        deploy(&t, wrong, [pair(2, 2, T1)], &mended);
        restate(&t, &time).ok();

        t.configure(wrong);
        load(3);
        t.configure(&mended);
        assert_needs_export(&t, &time, cause);
    }
}

#[test]
fn keys_that_have_moved_to_a_new_partition_are_refused() {
    let mut t = Table::under("timestamp", PAIR);
    deploy(&t, SWAPPED, [pair(1, 2, T1)], SWAPPED);
    t.topic = t.topic.grown_to(2);
    deploy(&t, SWAPPED, [pair(1, 1, T1).partition(1)], MENDED);
    assert_needs_export(&t, LONG_AGO, "has gained partition 1");
}

#[test]
fn what_release_0_1_0_has_written_is_refused_and_later_messages_are_not() {
    let t = Table::under("timestamp", PAIR);
    t.as_of_release_0_1_0();
    t.topic.send([pair(1, 1, T1)]);
    t.topic.commit(&t.group(), 1);
    assert_needs_export(&t, LONG_AGO, "not on record");

    let time = next_moment();
    deploy(&t, SWAPPED, [pair(2, 2, T1)], MENDED);
    assert_needs_export(&t, LONG_AGO, "not on record");
    restate(&t, &time).ok();
    assert_eq!(t.rows(), [right(2, 2)]);
}

#[test]
fn a_message_that_could_bring_back_a_forgotten_delete_ends_it_before_the_first_write() {
    let t = Table::define(&Sandbox::new(), "t", "(id int PRIMARY KEY, a int, b int) WITH gc_grace_seconds = 0", 1);
    let delete = keyed(json!({"id": 2, "op": "D", "at": T2}));
    deploy(&t, SWAPPED, [pair(1, 1, T3), pair(2, 2, T1), delete], MENDED);
    t.untouched_by(|| restate(&t, LONG_AGO).exits(2).says(&["offset 1", "--allow-old"]));
    t.try_consume(&["--from", LONG_AGO, "--restate", "--allow-old"]).ok();
    assert_eq!(t.rows(), [right(1, 1)]);
}
