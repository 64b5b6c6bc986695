//! The five strategies side by side, and what is particular to `lwt` and `split-row`.

/// A test for each strategy, which calls `$test` with its name.
macro_rules! for_each_strategy {
    ($test:ident) => {
        for_each_strategy!($test: timestamp "timestamp", lwt "lwt", split_row "split-row", pause "pause", eventual "eventual");
    };
    ($test:ident: $($name:ident $strategy:literal),*) => {
        $(#[test]
        fn $name() {
            $test($strategy);
        })*
    };
}

mod change;
mod collisions;
mod compare;
mod extend;
mod hot_key;
mod lost_reply;
mod marked;
mod pause;
mod prune;
mod tables;

use std::sync::LazyLock;

use testkit::*;

/// The strategies that keep a version column and a deleted column.
const MARKED: [&str; 2] = ["lwt", "split-row"];

const SWEEP_ANY: &[&str] = &["--sweep", "--max-deletes", "100%"];

/// `HH:MM` on a day that is past, and within the topic's retention and the table's grace period.
fn at(time: &str) -> String {
    static DAY: LazyLock<String> = LazyLock::new(|| from_now(-2 * 86_400)[..10].to_owned());
    format!("{}T{time}:00Z", *DAY)
}

/// A record of the table `id, v`.
fn set(id: i32, v: &str, time: &str) -> Value {
    json!({"id": id, "v": v, "at": at(time)})
}

fn delete(id: i32, time: &str) -> Value {
    json!({"id": id, "op": "D", "at": at(time)})
}

/// Rows of the table `id, v`.
fn rows(rows: &[(i32, &str)]) -> Vec<Value> {
    rows.iter().map(|(id, v)| json!({"id": id, "v": v})).collect()
}

/// A message that Kafka stamped at its record's date.
fn message(record: &Value) -> Message {
    Message::json(record).stamped(record["at"].as_str().unwrap())
}

fn save(t: &Table, records: &[Value]) -> &'static str {
    t.sandbox.file("export.jsonl", records.iter().map(|record| format!("{record}\n")).collect::<String>());
    "export.jsonl"
}

/// Loads the records with `--as-of`, which must succeed.
#[track_caller]
fn snapshot(t: &Table, time: &str, records: &[Value], args: &[&str]) -> Outcome {
    t.loader().args(&[save(t, records), "--as-of", time]).args(args).run().ok()
}
