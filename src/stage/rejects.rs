//! Rejected rows: each kept in a file with its bytes, line and reason.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};

use super::journal::Journal;
use crate::error::{Error, Result};
use crate::format::Origin;
use crate::model::{Cause, Reject, TableName, Version, now};
use crate::store::{Entry, Store};

const FORMAT: u32 = 1;
const SHOWN: usize = 5;

/// A line of a rejects file.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    format: u32,
    file: String,
    line: u64,
    field: Option<String>,
    cause: Cause,
    reason: String,
    #[serde(flatten)]
    pub raw: Raw,
    header: Option<String>,
    /// The header's own bytes, if they are not UTF-8.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "as_base64")]
    header_base64: Vec<u8>,
    /// `raw` is a [`Rebuilt`](super::Rebuilt) row.
    pub rebuilt: bool,
    /// Its number in the load, which settles ties.
    pub row: u64,
    /// The cut of a snapshot whose rows have no dates.
    pub version: Option<Version>,
    load: String,
    pub rejected_at: DateTime<Utc>,
}

#[derive(Serialize, Deserialize)]
pub enum Raw {
    #[serde(rename = "raw")]
    Text(String),
    #[serde(rename = "raw_base64", with = "as_base64")]
    Bytes(Vec<u8>),
}

impl Raw {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

mod as_base64 {
    use base64::prelude::*;
    use serde::de::Error as _;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(input)?).map_err(D::Error::custom)
    }
}

impl Kept {
    /// The rows of a rejects file, each with its line there.
    pub fn read(path: &Path) -> Result<impl Iterator<Item = Result<(u64, Self)>>> {
        let unreadable = move |error| Error::Usage(format!("cannot read {}: {error}", path.display()));
        let lines = (1..).zip(BufReader::new(File::open(path).map_err(unreadable)?).split(b'\n'));
        let lines = lines.filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
        Ok(lines.map(move |(number, line)| {
            let kept = Self::parse(&line.map_err(unreadable)?);
            Ok((number, kept.map_err(|fault| Error::Usage(format!("{}, line {number}: {fault}", path.display())))?))
        }))
    }

    fn parse(line: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Numbered {
            format: u32,
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let damaged = |error| format!("this is not a rejected row ({error}); mend or delete the line");
        match serde_json::from_slice(line).map_err(damaged)? {
            Numbered { format: FORMAT } => serde_json::from_slice(line).map_err(damaged),
            Numbered { format } => Err(format!("its format is {format}; use the release of lastword that wrote it")),
        }
    }

    pub fn origin(&self) -> Origin<'_> {
        let own_bytes = Some(&self.header_base64[..]).filter(|bytes| !bytes.is_empty());
        let header = own_bytes.or(self.header.as_deref().map(str::as_bytes));
        Origin { file: &self.file, line: self.line, raw: self.raw.bytes(), header }
    }

    pub fn place(&self) -> String {
        self.origin().place()
    }

    pub fn reject(&self) -> Reject {
        Reject { cause: self.cause, field: self.field.clone(), message: self.reason.clone() }
    }

    /// Gives the row its present reason.
    pub fn restate(&mut self, reject: &Reject) {
        (self.cause, self.field, self.reason) = (reject.cause, reject.field.clone(), reject.message.clone());
    }
}

/// Says that a load with rejects has gone on to write. A dry run, `verify` and a load that a guard stops leave
/// rejects too, and those are no gap in the table.
#[derive(Default, Serialize, Deserialize)]
pub struct Release {
    /// The write time at which it began, if the last write wins.
    pub arrival: Option<i64>,
}

impl Entry for Release {
    const KIND: &'static str = "rejects";
    const FORMAT: u64 = 1;
}

impl Release {
    /// `None` unless the load that rejected a row has written its other rows to this table.
    pub async fn of(store: &Store, table: &TableName, kept: &Kept) -> Result<Option<Self>> {
        let state = store.state(table);
        let recorded = if state.exists().await? { state.get(&kept.load).await? } else { None };
        Ok(recorded.or_else(|| kept.rebuilt.then(Self::default)))
    }
}

#[derive(Default)]
struct Seen {
    count: u64,
    /// The messages of the earliest rows, by row number.
    first: BTreeMap<u64, String>,
}

pub struct Rejects {
    journal: Journal,
    load: String,
    version: OnceLock<Option<Version>>,
    seen: Mutex<Seen>,
}

impl Rejects {
    pub fn new(dir: &Path, table: &TableName) -> Self {
        Self {
            journal: Journal::new(dir, table, "rejects"),
            load: format!("{:016x}", rand::random::<u64>()),
            version: OnceLock::new(),
            seen: Mutex::default(),
        }
    }

    /// Takes the version of every row, if the rows have no dates.
    pub(super) fn date(&self, version: Option<Version>) {
        self.version.get_or_init(|| version);
    }

    /// To be called before the load's first write, so that the rejects so far can be replayed.
    pub async fn release(&self, store: &Store, table: &TableName, arrival: Option<i64>) -> Result<()> {
        if self.count() == 0 { Ok(()) } else { store.state(table).put(&self.load, &Release { arrival }, now()).await }
    }

    pub fn add(&self, row: u64, origin: &Origin<'_>, reject: &Reject) -> Result<()> {
        self.journal.add(&Kept {
            format: FORMAT,
            file: origin.file.to_owned(),
            line: origin.line,
            field: reject.field.clone(),
            cause: reject.cause,
            reason: reject.message.clone(),
            raw: String::from_utf8(origin.raw.to_vec()).map_or_else(|bad| Raw::Bytes(bad.into_bytes()), Raw::Text),
            header: origin.header.map(|header| String::from_utf8_lossy(header).into_owned()),
            header_base64: origin.header.filter(|header| str::from_utf8(header).is_err()).unwrap_or_default().into(),
            rebuilt: reject.cause == Cause::Refused,
            row,
            version: self.version.get().copied().flatten(),
            load: self.load.clone(),
            rejected_at: Utc::now().trunc_subsecs(3),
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
