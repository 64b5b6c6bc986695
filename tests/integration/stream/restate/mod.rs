//! `--from TIME --restate`: each row becomes what the right settings give, or nothing is written.

mod interrupted;
mod refusals;
mod rows;
mod tables;

use super::*;

const PAIR: &str = "a int, b int";
const SWAPPED: &str = "stream.columns = { a = 'b', b = 'a' }";
const MENDED: &str = "stream.columns = {}";
const LONG_AGO: &str = "2000-01-01T00:00:00Z";

/// With `a` below `b`, a blend of the swapped and the right row has the greater value twice.
fn pair(id: i32, a: i32, date: &str) -> Message {
    keyed(json!({"id": id, "a": a, "b": a + 100, "at": date}))
}

fn keyed(record: Value) -> Message {
    Message::json(&record).key(record["id"].to_string())
}

fn right(id: i32, a: i32) -> Value {
    json!({"id": id, "a": a, "b": a + 100})
}

/// Consumes messages with the `wrong` settings, and then configures the `mended` ones.
#[track_caller]
fn deploy(t: &Table, wrong: &str, messages: impl IntoIterator<Item = Message>, mended: &str) {
    t.configure(wrong);
    t.topic.send(messages);
    t.consume();
    t.configure(mended);
}

/// A time after every message so far.
fn next_moment() -> String {
    let moment = micros(&from_now(0)) + 1000;
    eventually("the next millisecond has come", || micros(&from_now(0)) >= moment);
    iso(moment)
}

#[track_caller]
fn restate(t: &Table, time: &str) -> Outcome {
    t.try_consume(&["--from", time, "--restate"])
}

#[track_caller]
fn assert_needs_export(t: &Table, time: &str, cause: &str) {
    t.untouched_by(|| restate(t, time).exits(3).says(&[cause, "--as-of <EXPORT_TIME>, --restate and --sweep"]));
}
