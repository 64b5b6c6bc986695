//! Query tables.

mod rebuild;
mod settings;
mod writing;

use itertools::Itertools;
use testkit::*;

const BY_V: &str = "v text, id int, n int, PRIMARY KEY (v, id)";

/// Creates a table, and makes it follow `t`.
fn follow(t: &Table, name: &str, columns: &str, settings: &str) {
    t.cql(&format!("CREATE TABLE {name} ({columns})"));
    configure(t, name, settings);
}

fn configure(t: &Table, name: &str, settings: &str) {
    t.sandbox.configure(&format!("[tables.'{}']\nfollows = '{}'\n{settings}", full(t, name), t.name));
}

fn full(t: &Table, name: &str) -> String {
    format!("{}.{name}", t.sandbox.keyspace)
}

/// A leader with `v` and `n`, and the follower `by_v`.
fn with_follower(strategy: &str) -> Table {
    let t = Table::under(strategy, "v text, n int");
    follow(&t, "by_v", BY_V, "");
    t
}

fn row(id: i32, v: impl Into<Value>, at: &str) -> Value {
    json!({"id": id, "v": v.into(), "n": id, "at": at})
}

fn delete(id: i32, at: &str) -> Value {
    json!({"id": id, "op": "D", "at": at})
}

fn file(ids: std::ops::Range<i32>, v: &str, at: &str) -> String {
    format!("id,v,n,at\n{}", ids.map(|id| format!("{id},{v},{id},{at}\n")).join(""))
}

/// Each row as its values with slashes between, in order.
fn listed(t: &Table, name: &str, columns: &str) -> Vec<String> {
    let show = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let rows = t.sandbox.cassandra.query_json(&format!("SELECT JSON {columns} FROM {name}"));
    rows.iter().map(|row| columns.split(", ").map(|column| show(&row[column])).join("/")).sorted().collect()
}

#[track_caller]
fn run(t: &Table, command: &str, name: &str, args: &[&str]) -> Outcome {
    t.sandbox.program("lastword").args(&[command, &full(t, name), "--json"]).args(args).run()
}

/// `by_v` has exactly what the leader's live rows give.
#[track_caller]
fn assert_exact(t: &Table) {
    let expected =
        t.seen().into_iter().filter_map(|row| Some(format!("{}/{}/{}", row["v"].as_str()?, row["id"], row["n"])));
    assert_eq!(listed(t, "by_v", "v, id, n"), expected.sorted().collect_vec());
}
