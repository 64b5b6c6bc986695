//! The format of a file of swept rows.

use indexmap::IndexMap;
use lastword_core::model::{JsonRow, Version};
use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 2;

/// One line. Format 1 has only `key`, `version`, `may_be_newer`, and the mapped columns in `row`.
#[derive(Serialize, Deserialize)]
pub struct SweptRow {
    pub format: u32,
    /// `KEYSPACE.TABLE`. A third part names the source that was swept, or is `static` for a partition's static columns.
    pub table: Option<String>,
    pub key: JsonRow,
    pub row: JsonRow,
    /// The write time of each column that has a value.
    #[serde(default)]
    pub written: IndexMap<String, Version>,
    /// When each value that has a TTL expires, in microseconds since 1970.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub expires: IndexMap<String, i64>,
    /// The columns that `row` lacks, as the loader's role could read only their masks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masked: Vec<String>,
    /// The version of the delete; where the last write wins, its write time.
    pub version: Version,
    /// When the row was saved, just before its delete.
    pub swept_at: Option<i64>,
    /// The row has no version to read, and stays if it is newer than the delete.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_newer: bool,
    /// The row was not deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}
