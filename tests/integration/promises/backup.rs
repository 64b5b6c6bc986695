//! A copy of all that a sandbox holds, from which it can be made again: its tables, a topic, the topic's commit and some
//! files. The keyspace keeps its name and each table its id, because lastword stores hashes of both.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use testkit::*;

#[derive(Serialize, Deserialize)]
struct Backup {
    keyspace: String,
    tables: Vec<TableBackup>,
    /// The value and the timestamp of each message of the topic `t`, which has one partition.
    messages: Vec<(String, i64)>,
    /// The offset and the metadata.
    commit: (i64, String),
    /// The name and the text of each file in `rejects/`.
    files: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
struct TableBackup {
    create: String,
    /// A statement for each cell, with its write time.
    cells: Vec<String>,
}

pub fn table_id(sandbox: &Sandbox, table: &str) -> String {
    let only = format!("keyspace_name = '{}' AND table_name = '{table}'", sandbox.keyspace);
    let found = sandbox.cassandra.query_json(&format!("SELECT JSON id FROM system_schema.tables WHERE {only}"));
    found[0]["id"].as_str().unwrap().to_owned()
}

fn literal(value: &Value) -> String {
    format!("fromJson('{}')", value.to_string().replace('\'', "''"))
}

fn back_up_table(sandbox: &Sandbox, name: &str) -> TableBackup {
    let only = format!("keyspace_name = '{}' AND table_name = '{name}'", sandbox.keyspace);
    let columns = format!("SELECT column_name, kind, type, position FROM system_schema.columns WHERE {only}");
    let columns = sandbox.cassandra.query::<(String, String, String, i32)>(&columns);
    let named = |wanted: &str| {
        let of_kind = columns.iter().filter(|(_, kind, ..)| kind == wanted).sorted_by_key(|(.., position)| *position);
        of_kind.map(|(name, ..)| name.as_str()).collect_vec()
    };
    let (partition, clustering) = (named("partition_key"), named("clustering"));
    let types = columns.iter().map(|(name, _, ty, _)| format!("{name} {ty}")).join(", ");
    let after_partition = clustering.iter().map(|name| format!(", {name}")).join("");
    let primary_key = format!("PRIMARY KEY (({}){after_partition})", partition.join(", "));
    let create = format!("CREATE TABLE {name} ({types}, {primary_key}) WITH id = {}", table_id(sandbox, name));

    let key = [partition, clustering].concat();
    let mut cells = Vec::new();
    for column in named("regular") {
        let select = format!("SELECT JSON {}, {column}, WRITETIME({column}) AS written FROM {name}", key.join(", "));
        for row in sandbox.cassandra.query_json(&select).iter().filter(|row| !row[column].is_null()) {
            let only = key.iter().map(|part| format!("{part} = {}", literal(&row[part]))).join(" AND ");
            // A map has a write time for each entry, and gets the latest.
            let written = row["written"]
                .as_array()
                .map_or(&row["written"], |times| times.iter().max_by_key(|time| time.as_i64()).unwrap());
            let value = literal(&row[column]);
            cells.push(format!("UPDATE {name} USING TIMESTAMP {written} SET {column} = {value} WHERE {only}"));
        }
    }
    TableBackup { create, cells }
}

pub fn back_up(t: &Table) -> String {
    let sandbox = &t.sandbox;
    let tables = format!("SELECT table_name FROM system_schema.tables WHERE keyspace_name = '{}'", sandbox.keyspace);
    let tables = sandbox.cassandra.query::<(String,)>(&tables);
    let messages = t.topic.read().into_iter();
    let backup = Backup {
        keyspace: sandbox.keyspace.clone(),
        tables: tables.iter().map(|(name,)| back_up_table(sandbox, name)).collect(),
        messages: messages.map(|it| (String::from_utf8(it.value.unwrap()).unwrap(), it.timestamp.unwrap())).collect(),
        commit: t.topic.last_commit(&t.group()),
        files: manual::files_of(sandbox.folder().join("rejects").to_str().unwrap()).collect(),
    };
    let text = serde_json::to_string_pretty(&backup).unwrap() + "\n";
    text.replace(sandbox.folder().to_str().unwrap(), ".")
}

/// Gives the table `t` of a new sandbox, which has no settings for it yet.
pub fn restore(backup: &str) -> Table {
    let backup: Backup = serde_json::from_str(backup).unwrap();
    let sandbox = Sandbox::named(&backup.keyspace);
    for table in &backup.tables {
        sandbox.cassandra.execute(&table.create);
        table.cells.iter().for_each(|cell| sandbox.cassandra.execute(cell));
    }
    for (name, content) in &backup.files {
        sandbox.file(&format!("rejects/{name}"), content);
    }

    let (topic, dead_letters) = (sandbox.topic("t"), sandbox.topic("t.rejects"));
    let t = Table { name: format!("{}.t", sandbox.keyspace), topic, dead_letters, sandbox };
    // The messages keep their timestamps, which grow old.
    t.topic.create_with(1, &[("retention.ms", "-1")]);
    let message = |(value, timestamp): (String, i64)| Message { timestamp: Some(timestamp), ..Message::new(value) };
    t.topic.send(backup.messages.into_iter().map(message));
    t.topic.commit_with_metadata(&t.group(), backup.commit.0, &backup.commit.1);
    t
}
