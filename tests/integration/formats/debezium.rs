//! Debezium's events against files, deletes and replays. `mirror.rs` has a real stream.

use testkit::*;

fn event(op: &str, row: Value, committed: &str) -> Message {
    let side = if op == "d" { "before" } else { "after" };
    let now = micros(&from_now(0));
    Message::json(&json!({"op": op, side: row, "source": {"ts_us": micros(committed)}, "ts_us": now}))
}

/// Its files are dated by `at`, and its stream by commit time.
fn table() -> Table {
    let t = Table::new(ID_AND_V);
    t.configure("modified = {}\ndelete-when = {}\nbatch.modified.field = 'at'\nstream.format = 'debezium'");
    t
}

#[test]
fn a_delete_takes_its_commit_time_and_its_tombstone_is_skipped() {
    let t = table();
    t.topic.send([
        event("c", json!({"id": 1, "v": "first", "at": T1}), T1),
        event("d", json!({"id": 1, "v": "", "at": "1970-01-01T00:00:00Z"}), T2),
        Message::null().key(r#"{"id":1}"#),
    ]);
    t.consume().counts(json!({"written": 1, "deleted": 1, "skipped": 1}));
    assert_eq!((t.row(1), t.committed()), (Value::Null, vec![3]));
    t.topic.send([event("c", json!({"id": 1, "v": "third", "at": T3}), T3), event("t", Value::Null, T3)]);
    t.consume().counts(json!({"written": 1, "rejected": 1}));
    assert!(t.dead_letters.read()[0].headers["lastword.reason"].contains("--sweep"));

    // The contract knows how the stream is dated.
    t.configure("stream.modified.field = 'at'");
    t.consumer().run().exits(2).says(&["stream modified.field"]);
    t.replace_contract("stream.modified.field = 'at'");
    t.topic.send([event("c", json!({"id": 2, "v": "by its field", "at": T2}), T3)]);
    t.consume();
    assert_eq!(
        [1, 2].map(|id| t.value("WRITETIME(v)", id).as_i64().unwrap() / 1000),
        [T3, T2].map(|at| micros(at) / 1000)
    );
    t.configure("stream.format = 'json'");
    t.consumer().run().exits(2).says(&["commit times is false here and true in the contract"]);
}

#[test]
fn the_placeholder_leaves_its_cell_for_an_older_file_to_fill() {
    let t = table();
    t.configure("absent = 'null'");
    let unchanged = |id| event("u", json!({"id": id, "v": "__debezium_unavailable_value"}), T2);
    t.topic.send([event("c", json!({"id": 1, "v": "long"}), T1), unchanged(1), unchanged(2)]);
    t.consume().counts(json!({"written": 3}));
    assert_eq!(t.value("v", 1), "long");
    t.load("old.csv", format!("id,v,at\n1,long,{T1}\n2,long,{T1}\n"));
    assert_eq!(t.rows(), [1, 2].map(|id| json!({"id": id, "v": "long"})));
}

#[test]
fn a_zoneless_column_is_read_as_the_same_wall_time_in_both_channels() {
    let t = table();
    t.configure("timezone = 'Europe/Paris'\nstream.modified = { field = 'at', unit = 'ms', zoneless = true }");
    t.topic.send([event("u", json!({"id": 1, "v": "stream", "at": 1_709_290_800_000_i64}), T1)]);
    t.consume();
    assert_eq!(t.value("WRITETIME(v)", 1), micros(T1) + 1);
    t.load("a.csv", "id,v,at\n1,file,2024-03-01 11:30:00\n");
    assert_eq!(t.value("v", 1), "file");
    t.configure("stream.modified.zoneless = false");
    t.consumer().run().exits(2).says(&["stream modified.zoneless"]);
}
