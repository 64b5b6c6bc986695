//! Reading a result back.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::{StreamExt, stream};
use scylla::value::CqlTimestamp;

use testkit::rows::{NAMES, Row};
use testkit::{Table, block_on};

/// The columns, and then the version.
pub type Stored = (i32, String, String, String, i64, bool, CqlTimestamp, i64);

const RANGES: i128 = 16;

/// Where a row's version is kept, and what it must be.
#[derive(Clone, Copy)]
pub enum Version {
    /// The write time is the date plus this rank.
    Rank(i64),
    /// The version column is the date.
    Column,
    /// The writer cannot set it.
    Any,
}

pub fn stored(Row { id, name, email, phone, balance, active, at }: Row, rank: i64) -> Stored {
    (id, name, email, phone, balance, active, CqlTimestamp(at.timestamp_millis()), at.timestamp_micros() + rank)
}

/// The table has exactly the rows below `count`, each with its values and its version.
pub fn rows(t: &Table, count: i32, make: fn(i32) -> Row, version: Version) {
    rows_in(t, "t", "id", count, make, version);
}

/// The same for any table of the sandbox, whose partition key is `key`.
pub fn rows_in(t: &Table, table: &str, key: &str, count: i32, make: fn(i32) -> Row, version: Version) {
    let selector = if matches!(version, Version::Column) { "version" } else { "WRITETIME(name)" };
    let cql = &format!("SELECT {NAMES}, {selector} FROM {table} WHERE token({key}) >= ? AND token({key}) <= ?");
    let seen: &Vec<_> = &(0..count).map(|_| AtomicBool::new(false)).collect();
    let start = |range: i128| i128::from(i64::MIN) + (range << 64) / RANGES;
    block_on(stream::iter(0..RANGES).for_each_concurrent(4, |range| async move {
        let pages =
            t.sandbox.cassandra.session.query_iter(&**cql, (start(range) as i64, (start(range + 1) - 1) as i64));
        let mut rows = pages.await.unwrap().rows_stream::<Stored>().unwrap();
        while let Some(row) = rows.next().await.transpose().unwrap() {
            let mut expected = stored(make(row.0), if let Version::Rank(rank) = version { rank } else { 0 });
            if matches!(version, Version::Any) {
                expected.7 = row.7;
            }
            assert_eq!(row, expected);
            seen[row.0 as usize].store(true, Relaxed);
        }
    }));
    assert_eq!(seen.iter().filter(|seen| !seen.load(Relaxed)).count(), 0, "rows are missing");
}
