//! Tests of whole SSTables, with no server.

mod files;
mod format;
mod refusals;

use std::fs;
use std::ops::Range;

use tempfile::TempDir;

use crate::hash::KeyHash;
use crate::{Cell, ClusteringColumn, Column, Content, Options, Row, Schema, Stamp, Type, Writer};

const OPTIONS: Options = Options { now: 1_798_871_632, base_timestamp: 1_000, expected_partitions: 300 };

fn column(name: &str, kind: Type) -> Column {
    Column { name: name.to_owned(), kind }
}

/// `(key int PRIMARY KEY, amount int)`
fn flat_schema() -> Schema {
    let regulars = vec![column("amount", Type::Int)];
    Schema { partition_key: vec![Type::Int], clustering: Vec::new(), statics: Vec::new(), regulars }
}

/// `(key int, line int, label text, owner text STATIC, tags set<int>, note text, "été" smallint, amount int,
/// PRIMARY KEY (key, line, label)) WITH CLUSTERING ORDER BY (line ASC, label DESC)`
fn wide_schema() -> Schema {
    Schema {
        partition_key: vec![Type::Int],
        clustering: vec![
            ClusteringColumn { kind: Type::Int, descending: false },
            ClusteringColumn { kind: Type::Text, descending: true },
        ],
        statics: vec![column("owner", Type::Text)],
        regulars: vec![
            column("tags", Type::Set { element: Box::new(Type::Int), frozen: false }),
            column("note", Type::Text),
            column("été", Type::SmallInt),
            column("amount", Type::Int),
        ],
    }
}

fn at(timestamp: i64) -> Stamp {
    Stamp { timestamp, expiry: None }
}

fn cell(timestamp: i64, content: Content<'_>) -> Option<Cell<'_>> {
    Some(Cell { stamp: at(timestamp), content })
}

fn update<'a>(cells: &'a [Option<Cell<'a>>]) -> Row<'a> {
    Row { marker: None, deleted_at: None, cells }
}

fn in_token_order(keys: Range<i32>) -> Vec<i32> {
    let mut keys = Vec::from_iter(keys);
    keys.sort_by_key(|key| KeyHash::of(&key.to_be_bytes()).token());
    keys
}

/// A folder for the SSTable of generation 7.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn writer(&self, schema: &Schema) -> Writer {
        Writer::create(self.0.path(), 7, schema, OPTIONS).unwrap()
    }

    /// A writer of the flat schema that has been given one row, for the key 1.
    fn writer_with(&self, row: Row<'_>) -> Writer {
        let mut writer = self.writer(&flat_schema());
        writer.start_partition(&1_i32.to_be_bytes(), None).unwrap();
        writer.add_row(&[], row).unwrap();
        writer
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn read(&self, component: &str) -> Vec<u8> {
        fs::read(self.0.path().join(format!("nb-7-big-{component}"))).unwrap()
    }
}
