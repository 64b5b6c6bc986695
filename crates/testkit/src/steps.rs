//! Steps that the tests of several features take with a table.

use itertools::Itertools;

use crate::{Outcome, Process, Table, Value, json, nodetool};

/// The time of the export, in the middle of a millisecond.
pub const NIGHT: &str = "2024-03-03T02:00:00.0005Z";

impl Table {
    /// Records the contract in format 1, which names no table id.
    pub fn as_of_release_0_1_0(&self) {
        self.init();
        let row = "table_name = 't' AND kind = 'contract' AND name = ''";
        let found = self
            .sandbox
            .cassandra
            .query_json(&format!("SELECT JSON body FROM {}.lastword_state WHERE {row}", self.sandbox.keyspace));
        let mut body: Value = serde_json::from_str(found[0]["body"].as_str().unwrap()).unwrap();
        (body["format"], body["generation"]) = (json!(1), Value::Null);
        self.cql(&format!("UPDATE lastword_state SET body = $${body}$$ WHERE {row} IF EXISTS"));
    }

    #[track_caller]
    pub fn try_consume(&self, args: &[&str]) -> Outcome {
        self.consumer().args(&["--until-caught-up"]).args(args).run()
    }

    /// Saves `night.csv` and loads it as of [`NIGHT`], whatever comes of that.
    #[track_caller]
    pub fn snapshot(&self, content: impl AsRef<[u8]>, args: &[&str]) -> Outcome {
        self.try_load("night.csv", content, &[&["--as-of", NIGHT], args].concat())
    }

    /// Saves `night.csv` and verifies the table against it as of [`NIGHT`], which must write nothing.
    #[track_caller]
    pub fn verify(&self, content: impl AsRef<[u8]>, args: &[&str]) -> Outcome {
        self.sandbox.file("night.csv", content);
        self.untouched_by(|| self.verifier("night.csv", NIGHT).args(&["--json"]).args(args).run())
    }

    pub fn put(&self, row: Value, version: i64) {
        self.cql(&format!("INSERT INTO {} JSON '{row}' DEFAULT UNSET USING TIMESTAMP {version}", self.name));
    }

    pub fn delete(&self, id: i32, version: i64) {
        self.cql(&format!("DELETE FROM {} USING TIMESTAMP {version} WHERE id = {id}", self.name));
    }

    #[track_caller]
    pub fn assert_cell(&self, id: i32, column: &str, value: impl Into<Value>, version: i64) {
        let stored = (self.value(column, id), self.value(&format!("WRITETIME({column})"), id));
        assert_eq!(stored, (value.into(), version.into()), "{column} of row {id}, and its write time");
    }

    /// A delete's time cannot be read, but it hides a write at that time and none that is later.
    #[track_caller]
    pub fn assert_deleted_at(&self, id: i32, version: i64) {
        self.put(json!({"id": id}), version);
        assert_eq!(self.row(id), Value::Null, "row {id} has no delete at or above {version}");
        self.put(json!({"id": id}), version + 1);
        assert_ne!(self.row(id), Value::Null, "row {id} was deleted above {version}");
        self.delete(id, version + 1);
    }

    pub fn ids(&self) -> Vec<i64> {
        self.rows().iter().map(|row| row["id"].as_i64().unwrap()).collect()
    }

    pub fn purge(&self) {
        std::thread::sleep(std::time::Duration::from_secs(1));
        let (keyspace, table) = self.name.split_once('.').unwrap();
        nodetool(&["flush", keyspace, table]);
        nodetool(&["compact", keyspace, table]);
    }

    /// How many rows a reader sees with this `v`.
    pub fn count_of(&self, v: &str) -> usize {
        self.seen().iter().filter(|row| row["v"] == v).count()
    }

    /// Loads an export that has every key, as of `time`.
    #[track_caller]
    pub fn load_whole(&self, content: &str, time: &str, args: &[&str]) -> Outcome {
        self.try_load("whole.csv", content, &[&["--as-of", time, "--sweep", "--max-deletes", "100%"], args].concat())
    }
}

impl Process {
    /// The one state that a consumer's metrics give a table.
    pub fn state(&self, table: &Table) -> String {
        let (page, end) = (self.get("/metrics").1, format!("\",table={:?}}} 1", table.name));
        let states =
            page.lines().filter_map(|line| line.strip_prefix("lastword_table_state{state=\"")?.strip_suffix(&end));
        states.exactly_one().unwrap_or_else(|_| panic!("{} has not one state in:\n{page}", table.name)).to_owned()
    }
}
