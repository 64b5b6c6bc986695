//! The rows that every contender writes, each made from its id alone.

#![allow(dead_code, reason = "each benchmark uses only a part")]

mod files;

use chrono::{DateTime, SecondsFormat};
pub use files::write;
use serde::{Deserialize, Serialize};

pub const COLUMNS: &str =
    "id int PRIMARY KEY, name text, email text, phone text, balance bigint, active boolean, at timestamp";
pub const NAMES: &str = "id, name, email, phone, balance, active, at";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: i32,
    pub name: String,
    pub email: String,
    pub phone: String,
    pub balance: i64,
    pub active: bool,
    /// The record's date.
    pub at: DateTime<chrono::Utc>,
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
            at: DateTime::from_timestamp_millis(1_709_287_200_000 + i64::from(id)).unwrap(),
        }
    }

    /// The row a night later, when one in a hundred has changed.
    pub fn next_night(id: i32) -> Self {
        let row = Self::new(id);
        if id % 100 == 0 { Self { balance: row.balance + 1, at: row.at + chrono::Days::new(1), ..row } } else { row }
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).unwrap()
    }

    fn csv(&self) -> String {
        let Self { id, name, email, phone, balance, active, at } = self;
        format!("{id},{name},{email},{phone},{balance},{active},{}", at.to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}
