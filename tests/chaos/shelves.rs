//! A second table, which the same file and topic feed through a filter, a static column and a second source.
//!
//! It is under `timestamp` in every seed, and is judged once the night is over.

use std::collections::BTreeMap;

use itertools::Itertools;
use testkit::*;

use crate::workload::{Row, Workload};

const SHELVES: i32 = 20;
/// It takes one key in this many, as three nodes on two cores have little time to spare.
const SHARE: i32 = 7;

/// The `where` setting, as the judge computes it.
fn passes(row: &Row) -> bool {
    row.number.is_some_and(|number| number % 9 != 0)
}

pub fn name(t: &Table) -> String {
    format!("{}.shelves", t.sandbox.keyspace)
}

pub fn create(t: &Table) {
    t.cql("CREATE TABLE shelves (shelf int, id int, number int, extra int, latest timestamp STATIC, PRIMARY KEY (shelf, id))");
    let (name, topic) = (name(t), &t.topic.name);
    t.sandbox.configure(&format!(
        "[tables.'{name}']
        modified.field = 'at'
        delete-when = \"op = 'D'\"
        only = 'id % {SHARE} = 0'
        where = 'number % 9 <> 0'
        columns = {{ shelf.sql = 'id % {SHELVES}', latest = 'at' }}
        stream.topic = '{topic}'

        [tables.'{name}'.sources.extra]
        owns = ['extra']
        modified.field = 'at'
        only = \"op = 'U' AND id % {SHARE} = 0\"
        columns.extra = 'number'
        stream = {{ topic = '{topic}', dead-letter-topic = '{topic}.orphans' }}"
    ));
}

/// Lets its consumers catch up, and says how the table differs from what the first `count` records add up to.
pub fn faults(t: &Table, workload: &Workload, count: usize) -> Vec<String> {
    let name = name(t);
    t.sandbox.program("stream-consumer").args(&["--table", &name, "--until-caught-up"]).run().ok();
    t.sandbox.lastword(&["rejects", "replay", &name]);

    let by_date =
        workload.records[..count].iter().enumerate().sorted_by_key(|(_, record)| (record.date, record.offset));
    let (mut rows, mut extras, mut latest, mut ever_gone) =
        (BTreeMap::new(), BTreeMap::new(), BTreeMap::new(), Vec::new());
    for (index, record) in by_date.filter(|(_, record)| record.key % SHARE == 0) {
        let row = Row::of(index);
        if !record.delete && record.offset.is_some() {
            extras.insert(record.key, row.number);
        }
        if record.delete || !passes(&row) {
            rows.remove(&record.key);
            ever_gone.push(record.key);
        } else {
            rows.insert(record.key, row.number);
            latest.insert(record.key % SHELVES, (workload.time + record.date).div_euclid(1_000));
        }
    }

    let mut faults = Vec::new();
    let cql = format!("SELECT id, number, extra, toUnixTimestamp(latest) FROM {name}");
    for (id, number, extra, date) in t.sandbox.cassandra.query::<(i32, Option<i32>, Option<i32>, i64)>(&cql) {
        let expected = (rows.remove(&id), extras.get(&id).copied().flatten(), latest[&(id % SHELVES)]);
        // A delete of the main source takes the other's value with it.
        let extra = extra.or(expected.1.filter(|_| ever_gone.contains(&id)));
        if (Some(number), extra, date) != expected {
            faults.push(format!("{name} has {:?} for key {id}, not {expected:?}", (number, extra, date)));
        }
    }
    faults.extend(rows.keys().map(|id| format!("{name} lacks key {id}")));
    faults.truncate(5);
    faults
}
