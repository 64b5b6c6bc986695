//! The rows of a Parquet or Avro file. Each means what it would mean as JSON, so one set of rules reads every format.
//!
//! The first row of `out/zone=n%2Fa/part-0.parquet` may stand for
//!
//! ```text
//! {"id":1,"price":12.50,"at":"2024-03-01T10:00:00Z","zone":"n/a"}
//! ```
//!
//! A reject keeps that text. The thread that reads the file only hands over [`Batch`]es; the workers convert them.

use std::fmt::{Debug, Display};
use std::sync::Arc;

use lastword_core::error::{Code, Error, Result};
use lastword_core::mapping::{MappedRow, MappingSet};
use lastword_core::model::Datum;

use crate::file::open_file::OpenFile;
use crate::file::text::unpack::Compression;
use crate::folders::{Folders, Partition};
use crate::json::JsonReader;
use crate::json_text;
use crate::limits::LONGEST_RECORD;

/// Rows that follow each other in a file, not yet converted.
pub trait Batch: Debug + Send {
    /// About how much memory it takes.
    fn bytes(&self) -> usize;

    /// Pushes each row in order.
    fn write_rows(&self, rows: &mut RowSink<'_>) -> Result<()>;
}

/// How far a file has been read, for the messages about it.
#[derive(Debug, Clone)]
pub struct Position {
    pub(super) file: Arc<OpenFile>,
    /// How many of the file's rows come before.
    pub rows: u64,
}

impl Position {
    pub fn mappings(&self) -> &MappingSet {
        &self.file.options.mappings
    }

    pub fn refuse(&self, cause: impl Display) -> Error {
        Error::new(Code::BadFile, format!("{}: {cause}", self.file.name))
    }

    pub fn unreadable(&self, cause: impl Display) -> Error {
        Error::new(Code::StorageUnavailable, format!("cannot read {}: {cause}", self.file.name))
    }

    pub fn damaged(&self, format: &str, cause: impl Display) -> Error {
        let place = if self.rows == 0 { String::new() } else { format!(" after row {}", self.rows) };
        let advice = match Compression::of(self.file.name.as_ref()) {
            Some(_) if self.rows == 0 => "if the whole file is compressed, unpack it",
            _ => "if it is damaged, copy or export it again",
        };
        self.refuse(format!("it cannot be read as {format}{place} ({cause}); {advice}"))
    }

    pub fn oversized(&self) -> Error {
        let number = self.rows + 1;
        self.refuse(format!("row {number} is over 32 MiB as text, the limit on a record's size; shorten or drop it"))
    }
}

/// A batch and its place.
#[derive(Debug)]
pub struct TypedRows {
    pub(super) batch: Box<dyn Batch>,
    pub(super) start: Position,
    pub(super) partitions: Vec<Partition>,
}

/// Takes a row's number in its file, its text and its records.
type Take<'a> = &'a mut dyn FnMut(u64, &[u8], MappedRow) -> Result<()>;

impl TypedRows {
    pub fn bytes(&self) -> usize {
        self.batch.bytes()
    }

    pub fn convert(&self, now: i64, take: Take<'_>) -> Result<()> {
        let (at, partitions) = (self.start.clone(), &self.partitions);
        let reader = JsonReader::new(Arc::clone(&at.file.options.mappings));
        self.batch.write_rows(&mut RowSink { at, partitions, row: String::new(), reader, now, take })
    }
}

/// Where a batch hands over its rows, one at a time.
pub struct RowSink<'a> {
    pub at: Position,
    pub partitions: &'a [Partition],
    /// The next row, as a JSON object.
    pub row: String,
    reader: JsonReader,
    now: i64,
    take: Take<'a>,
}

impl RowSink<'_> {
    /// Hands over `row`, and empties it.
    pub fn push(&mut self) -> Result<()> {
        for (name, value) in self.partitions {
            self.row.pop();
            if self.row != "{" {
                self.row.push(',');
            }
            json_text::name(name, &mut self.row);
            match value {
                Some(value) => json_text::text(value, &mut self.row),
                None => self.row.push_str("null"),
            }
            self.row.push('}');
        }
        if self.row.len() > LONGEST_RECORD {
            return Err(self.at.oversized());
        }
        self.at.rows += 1;
        let records = self.reader.read_in(&Folders::default(), self.row.as_bytes(), self.now);
        (self.take)(self.at.rows, self.row.as_bytes(), records)?;
        self.row.clear();
        Ok(())
    }

    /// Hands over a row whose fields are in their slots already, unless a table rejects it. Then it is to be pushed.
    pub fn offer(&mut self, slots: &[Option<Datum<'_>>]) -> Result<bool> {
        let bytes: usize = slots.iter().flatten().filter_map(Datum::as_text).map(str::len).sum();
        if bytes > LONGEST_RECORD || self.at.mappings().projection().wants_all() {
            return Ok(false);
        }
        let records = self.at.mappings().records(slots, self.now);
        if records.iter().any(Result::is_err) {
            return Ok(false);
        }
        self.at.rows += 1;
        (self.take)(self.at.rows, &[], records).map(|()| true)
    }
}
