//! The rows that every contender writes, each made from its id alone.

use chrono::{DateTime, SecondsFormat};
use scylla::value::CqlTimestamp;

use crate::support::{Table, Value, json};

pub const COLUMNS: &str =
    "id int PRIMARY KEY, name text, email text, phone text, balance bigint, active boolean, at timestamp";
pub const NAMES: &str = "id, name, email, phone, balance, active, at";
pub const CSV_HEADER: &str = "id,name,email,phone,balance,active,at\n";

/// The columns, and then the write time.
type Stored = (i32, String, String, String, i64, bool, CqlTimestamp, i64);

pub struct Row {
    id: i32,
    name: String,
    email: String,
    phone: String,
    balance: i64,
    active: bool,
    /// The record's date, in milliseconds.
    at: i64,
}

impl Row {
    pub fn new(id: i32) -> Self {
        let noise = xxhash_rust::xxh3::xxh3_64(&id.to_le_bytes());
        Self {
            id,
            name: format!("Customer {:08x}", noise >> 32),
            email: format!("{:010x}@example.com", noise >> 12 & 0xff_ffff_ffff),
            phone: format!("555-{:07}", noise % 10_000_000),
            balance: (noise % 9_999_991) as i64 - 1_000_000,
            active: noise & 3 != 0,
            at: 1_709_287_200_000 + i64::from(id),
        }
    }

    pub fn csv(&self) -> String {
        let Self { id, name, email, phone, balance, active, .. } = self;
        format!("{id},{name},{email},{phone},{balance},{active},{}\n", self.date())
    }

    pub fn json(&self) -> Value {
        let Self { id, name, email, phone, balance, active, .. } = self;
        let at = self.date();
        json!({"id": id, "name": name, "email": email, "phone": phone, "balance": balance, "active": active, "at": at})
    }

    pub fn stored(self, rank: i64) -> Stored {
        let Self { id, name, email, phone, balance, active, at } = self;
        (id, name, email, phone, balance, active, CqlTimestamp(at), at * 1000 + rank)
    }

    fn date(&self) -> String {
        DateTime::from_timestamp_millis(self.at).unwrap().to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

/// The table has exactly the rows below `count`, each with its values and its version.
pub fn check(table: &Table, count: i32, rank: i64) {
    let mut rows: Vec<Stored> = table.sandbox.cassandra.query(&format!("SELECT {NAMES}, WRITETIME(name) FROM t"));
    assert_eq!(rows.len(), count as usize);
    rows.sort_unstable_by_key(|row| row.0);
    for (id, row) in (0..).zip(rows) {
        assert_eq!(row, Row::new(id).stored(rank));
    }
}
