//! A million records through each writer, with every row read back.

use std::time::Duration;

use crate::support::*;

const ROWS: i32 = 1_000_000;
const COLUMNS: &str = "id int PRIMARY KEY, name text, balance bigint";
const PATIENCE: Duration = Duration::from_secs(900);

fn name(id: i32) -> String {
    format!("customer {id:x}")
}

fn balance(id: i32) -> i64 {
    i64::from(id) * 7919 - 1_000_000
}

/// Each row has a date of its own, in milliseconds.
fn date(id: i32) -> i64 {
    1_709_287_200_000 + i64::from(id)
}

fn table() -> Table {
    let t = Table::create(&Sandbox::new(), "t", COLUMNS, 4);
    t.configure("modified.unit = 'ms'");
    t
}

fn assert_every_row_is_right(t: &Table, rank: i64) {
    let mut rows: Vec<(i32, String, i64, i64)> =
        t.sandbox.cassandra.query("SELECT id, name, balance, WRITETIME(name) FROM t");
    assert_eq!(rows.len(), ROWS as usize);
    rows.sort_unstable_by_key(|row| row.0);
    for (id, row) in (0..).zip(rows) {
        assert_eq!(row, (id, name(id), balance(id), date(id) * 1000 + rank));
    }
}

#[test]
fn a_million_rows_load() {
    let t = table();
    let mut file = String::from("id,name,balance,at\n");
    file.extend((0..ROWS).map(|id| format!("{id},{},{},{}\n", name(id), balance(id), date(id))));
    t.sandbox.file("million.csv", file);
    let loader = t.loader().args(&["million.csv", "--memory", "32MiB"]).patience(PATIENCE);
    loader.run().ok().counts(json!({"read": ROWS, "written": ROWS}));
    assert_every_row_is_right(&t, 0);
}

#[test]
fn a_million_messages_are_consumed() {
    let t = table();
    t.topic.send((0..ROWS).map(|id| {
        let (name, balance, at) = (name(id), balance(id), date(id));
        let record = format!(r#"{{"id":{id},"name":"{name}","balance":{balance},"at":{at}}}"#);
        Message::new(record).partition(id % 4)
    }));
    let consumer = t.consumer().args(&["--until-caught-up"]).patience(PATIENCE);
    consumer.run().ok().counts(json!({"read": ROWS, "written": ROWS}));
    assert_eq!(t.committed(), [i64::from(ROWS / 4); 4]);
    assert_every_row_is_right(&t, 1);
}
