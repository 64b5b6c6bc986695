//! Rejected rows: each kept in a file with its bytes, line and reason.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::prelude::*;
use serde::Serialize;

use super::journal::Journal;
use crate::error::Result;
use crate::format::Origin;
use crate::model::{Cause, Reject, TableName};

const FORMAT: u32 = 1;
const SHOWN: usize = 5;

#[derive(Serialize)]
struct Line<'a> {
    format: u32,
    file: &'a str,
    line: u64,
    field: Option<&'a str>,
    cause: Cause,
    reason: &'a str,
    #[serde(flatten)]
    raw: Raw<'a>,
    header: Option<std::borrow::Cow<'a, str>>,
}

#[derive(Serialize)]
enum Raw<'a> {
    #[serde(rename = "raw")]
    Text(&'a str),
    #[serde(rename = "raw_base64")]
    Bytes(String),
}

#[derive(Default)]
struct Seen {
    count: u64,
    /// The messages of the earliest rows, by row number.
    first: BTreeMap<u64, String>,
}

pub struct Rejects {
    journal: Journal,
    seen: Mutex<Seen>,
}

impl Rejects {
    pub fn new(dir: &Path, table: &TableName) -> Self {
        Self { journal: Journal::new(dir, table, "rejects"), seen: Mutex::default() }
    }

    pub fn add(&self, row: u64, origin: &Origin<'_>, reject: &Reject) -> Result<()> {
        self.journal.add(&Line {
            format: FORMAT,
            file: origin.file,
            line: origin.line,
            field: reject.field.as_deref(),
            cause: reject.cause,
            reason: &reject.message,
            raw: str::from_utf8(origin.raw).map_or_else(|_| Raw::Bytes(BASE64_STANDARD.encode(origin.raw)), Raw::Text),
            header: origin.header.map(String::from_utf8_lossy),
        })?;
        let mut seen = self.seen();
        seen.count += 1;
        seen.first.insert(row, format!("{}: {reject}", origin.place()));
        if seen.first.len() > SHOWN {
            seen.first.pop_last();
        }
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.seen().count
    }

    /// The messages of the first few rejects.
    pub fn first(&self) -> Vec<String> {
        self.seen().first.values().cloned().collect()
    }

    /// Makes the file durable, and returns its path if there are rejects.
    pub fn sync(&self) -> Result<Option<PathBuf>> {
        self.journal.sync()
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
