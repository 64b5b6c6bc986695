//! Columns that are added, and settings that change, between two messages.

use super::*;

#[test]
fn an_added_column_is_written_from_the_first_message_that_has_it() {
    for strategy in ["timestamp", "lwt", "split-row", "eventual"] {
        let t = Table::under(strategy, "v text");
        let with_w = |id: i32| Message::json(&json!({"id": id, "v": "x", "w": "more", "at": T1}));
        let consumer = t.consumer().spawn();
        t.topic.send([change(0, "x", T1)]);
        eventually("it is at work", || t.committed() == [1]);
        t.cql("ALTER TABLE t ADD w text");
        t.topic.send([change(1, "x", T1), with_w(2)]);
        eventually("it goes on", || t.committed() == [3]);
        consumer.terminate().ok().says(&["has gained `w`"]).counts(json!({"rejected": 0}));
        let stored = Vec::from_iter(t.seen().into_iter().map(|row| row["w"].clone()));
        assert_eq!(stored, [json!(null), json!(null), json!("more")], "{strategy}");

        // Once the field has come, a whole row has it. A replay still takes the rows from before.
        t.topic.send([change(3, "x", T1)]);
        t.replay().counts(json!({"read": 4, "rejected": u8::from(["lwt", "split-row"].contains(&strategy))}));
    }
}

const SWAPPED: &str = "columns = { a = 'b', b = 'a' }";

fn pair(id: i32) -> Message {
    Message::json(&json!({"id": id, "a": 1, "b": 9, "at": T1}))
}

#[test]
fn committed_messages_are_not_written_again_under_other_settings() {
    let t = Table::new("id int PRIMARY KEY, a int, b int");
    t.configure(SWAPPED);
    t.topic.send([pair(1).stamped(T1)]);
    t.consume();
    t.configure("columns = {}");
    let again = |time| t.try_consume(&["--from", time]);
    t.untouched_by(|| again(T1).exits(2).says(&["`columns.a.field` has changed", "offsets 0 to 0", "--restate"]));

    t.topic.send([pair(2).stamped(T2)]);
    t.consume();
    t.untouched_by(|| again(T1).exits(2).says(&["offsets 0 to 0"]));
    again(T2).ok().counts(json!({"read": 1}));
    assert_eq!(t.rows(), [json!({"id": 1, "a": 9, "b": 1}), json!({"id": 2, "a": 1, "b": 9})]);
}

#[test]
fn a_message_that_was_stored_but_not_committed_is_replaced_whole_under_other_settings() {
    let t = Table::new("id int PRIMARY KEY, a int, b int");
    t.configure(&format!("{SWAPPED}\nstream.max-rejects = '0%'"));
    t.topic.send([Message::new("bad"), pair(1)]);
    eventually("the message after the bad one is stored", || {
        t.try_consume(&[]).exits(2);
        t.row(1) == json!({"id": 1, "a": 9, "b": 1})
    });
    t.configure("columns = {}\nstream.max-rejects = '100%'");
    t.consume();
    assert_eq!(t.row(1), json!({"id": 1, "a": 1, "b": 9}));
}

#[test]
fn a_change_is_seen_through_a_start_with_the_column_unmapped_and_where_a_null_stood_in() {
    for (first, between, last) in [
        ("'a'", "false", "'b'"),
        ("{ on-invalid = 'null' }", "{ on-invalid = 'null' }", "{ on-invalid = 'null', unit = 'ms' }"),
    ] {
        let t = Table::new(if between == "false" {
            "id int PRIMARY KEY, a int"
        } else {
            "id int PRIMARY KEY, a timestamp"
        });
        t.topic.send([pair(1).stamped(T1)]);
        for setting in [first, between] {
            t.configure(&format!("columns.a = {setting}"));
            t.consume();
        }
        t.configure(&format!("columns.a = {last}"));
        t.untouched_by(|| t.try_consume(&["--from", T1]).exits(2).says(&["`columns.a.", "has changed"]));
    }
}
