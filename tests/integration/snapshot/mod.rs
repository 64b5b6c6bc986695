//! Loads with `--as-of`, and `lastword verify`.
//!
//! Most tests share one timeline: T1 < T2 < [`cut`] < [`NIGHT`] < T3. They set up stored rows
//! with plain CQL, since a row is nothing but its cells and their write times.

mod adopt;
mod fields;
mod generations;
mod guards;
mod merge;
mod model;
mod parts;
mod readded;
mod room;
mod sweep;
mod tombstones;
mod unmapped;
mod verify;
mod whole;

use std::rc::Rc;

use crate::support::*;

/// The time of the export, in the middle of a millisecond.
const NIGHT: &str = "2024-03-03T02:00:00.0005Z";
/// The next export, after T3.
const NEXT_NIGHT: &str = "2024-03-04T02:00:00Z";

const A_AND_B: &str = "id int PRIMARY KEY, a int, b int";
/// Keeps the fixed dates of the tests within the grace period.
const LONG_GRACE: &str = "gc_grace_seconds = 2000000000";
const SWEEP_ANY: &[&str] = &["--sweep", "--max-deletes", "100%"];

/// The cut of [`NIGHT`] at `ms` precision.
fn cut() -> i64 {
    micros("2024-03-03T01:59:59.999999Z")
}

fn table(columns: &str) -> Table {
    table_in(&Sandbox::new(), "t", columns)
}

fn table_in(sandbox: &Rc<Sandbox>, name: &str, columns: &str) -> Table {
    Table::define(sandbox, name, &format!("({columns}) WITH {LONG_GRACE}"), 1)
}

/// A file of `id,v,at`, whose rows are all alike but for the id.
fn file_of(ids: impl IntoIterator<Item = i32>, v: &str, date: &str) -> String {
    format!("id,v,at\n{}", rows_of(ids, v, date))
}

fn rows_of(ids: impl IntoIterator<Item = i32>, v: &str, date: &str) -> String {
    ids.into_iter().map(|id| format!("{id},{v},{date}\n")).collect()
}

impl Table {
    /// Saves `night.csv` and loads it as of [`NIGHT`], whatever comes of that.
    #[track_caller]
    fn snapshot(&self, content: impl AsRef<[u8]>, args: &[&str]) -> Outcome {
        self.try_load("night.csv", content, &[&["--as-of", NIGHT], args].concat())
    }

    /// Saves `night.csv` and verifies the table against it as of [`NIGHT`], which must write nothing.
    #[track_caller]
    fn verify(&self, content: impl AsRef<[u8]>, args: &[&str]) -> Outcome {
        self.sandbox.file("night.csv", content);
        self.untouched_by(|| self.verifier("night.csv", NIGHT).args(&["--json"]).args(args).run())
    }

    fn put(&self, row: Value, version: i64) {
        self.cql(&format!("INSERT INTO {} JSON '{row}' DEFAULT UNSET USING TIMESTAMP {version}", self.name));
    }

    fn delete(&self, id: i32, version: i64) {
        self.cql(&format!("DELETE FROM {} USING TIMESTAMP {version} WHERE id = {id}", self.name));
    }

    #[track_caller]
    fn assert_cell(&self, id: i32, column: &str, value: impl Into<Value>, version: i64) {
        let stored = (self.value(column, id), self.value(&format!("WRITETIME({column})"), id));
        assert_eq!(stored, (value.into(), version.into()), "{column} of row {id}, and its write time");
    }

    /// A delete's time cannot be read, but it hides a write at that time and none that is later.
    #[track_caller]
    fn assert_deleted_at(&self, id: i32, version: i64) {
        self.put(json!({"id": id}), version);
        assert_eq!(self.row(id), Value::Null, "row {id} has no delete at or above {version}");
        self.put(json!({"id": id}), version + 1);
        assert_ne!(self.row(id), Value::Null, "row {id} was deleted above {version}");
        self.delete(id, version + 1);
    }

    fn ids(&self) -> Vec<i64> {
        self.rows().iter().map(|row| row["id"].as_i64().unwrap()).collect()
    }
}
