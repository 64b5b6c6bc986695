//! `lastword erase`.

mod command;
mod tables;
mod writers;

use testkit::*;

/// Runs `lastword erase` on the table, with a reason.
#[track_caller]
fn erase(t: &Table, args: &[&str]) -> Outcome {
    t.sandbox.program("lastword").args(&["erase", &t.name, "--json", "--reason", "request 1"]).args(args).run()
}

fn row(id: i32, v: &str, at: &str) -> Value {
    json!({"id": id, "v": v, "at": at})
}

/// The `id` of every stored row, markers included.
fn stored_ids(t: &Table) -> Vec<Value> {
    t.rows().into_iter().map(|row| row["id"].clone()).collect()
}

/// All that a table holds, as text.
fn dump(t: &Table, name: &str) -> String {
    json!(t.sandbox.cassandra.query_json(&format!("SELECT JSON * FROM {name}"))).to_string()
}
