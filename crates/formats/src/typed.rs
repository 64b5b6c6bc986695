//! The rows of a Parquet or Avro file. Each means what it would mean as JSON, so one set of rules reads every format.
//!
//! The first row of `out/zone=n%2Fa/part-0.parquet` may stand for
//!
//! ```text
//! {"id":1,"price":12.50,"at":"2024-03-01T10:00:00Z","zone":"n/a"}
//! ```
//!
//! A reject keeps that text. The thread that reads the file only feeds [`Batch`]es; the workers convert them.

use std::fmt::{Debug, Display};
use std::sync::Arc;

use itertools::Itertools;

use crate::FileMapping;
use crate::chunk::{Body, Chunk, OpenFile, Syntax};
use crate::folders::{self, Folders, Partition};
use crate::text::Cutter;
use crate::unpack::Compression;
use crate::{LONGEST_RECORD, MessageReader, spell};
use lastword_core::error::{Code, Error, Result};
use lastword_core::mapping::Rejected;
use lastword_core::mapping::projection::fold;
use lastword_core::model::value::excerpt;
use lastword_core::model::{Datum, Record};

/// Rows that follow each other in a file, not yet converted.
pub trait Batch: Debug + Send {
    /// Pushes each row in order.
    fn transcribe(&self, rows: &mut Transcript<'_>) -> Result<()>;
}

/// How far a file has been read, for the messages about it.
#[derive(Debug, Clone)]
pub struct Position {
    file: Arc<OpenFile>,
    /// How many of the file's rows come before.
    pub rows: u64,
}

impl Position {
    pub fn mapping(&self) -> &FileMapping {
        &self.file.mapping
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

/// Makes a chunk of each batch of one file.
pub struct Feeder<'a, 'b> {
    pub cutter: &'a mut Cutter<'b>,
    pub at: Position,
    /// The fields that the file's folders add to each row.
    partitions: Vec<Partition>,
    /// How much of the file the chunks so far stand for.
    reported: u64,
}

impl<'a, 'b> Feeder<'a, 'b> {
    pub fn new(cutter: &'a mut Cutter<'b>, name: &str) -> Self {
        let file = OpenFile {
            name: name.to_owned(),
            syntax: Syntax::JsonLines(Folders::default()),
            mapping: Arc::clone(cutter.mapping),
        };
        Self { cutter, at: Position { file: Arc::new(file), rows: 0 }, partitions: Vec::new(), reported: 0 }
    }

    /// Takes the names of the file's own columns, and adds those of its `NAME=VALUE` folders.
    pub fn begin(&mut self, columns: &[&str]) -> Result<()> {
        let file = Arc::clone(&self.at.file);
        let projection = &file.mapping.projection;
        let mut names = columns.iter().map(|name| (*name).to_owned()).collect_vec();
        let found = Folders::of(&file.name, projection).map_err(|cause| self.at.refuse(cause))?;
        for partition in found.partitions {
            if !names.iter().any(|known| fold(known) == fold(&partition.0)) {
                self.cutter.digest.update(folders::spelled(&partition).as_bytes());
                names.push(partition.0.clone());
                self.partitions.push(partition);
            }
        }
        let routes = names.iter().filter_map(|name| projection.find(name)).map(|route| projection.route(route));
        let fed = routes.flat_map(|route| route.slots.iter().chain(&route.inside)).map(|(slot, _)| *slot).collect_vec();
        match file.mapping.required_slots().find(|slot| !fed.contains(slot)) {
            None => Ok(()),
            Some(slot) => Err(self.at.refuse(format!(
                "no column or partition folder is named `{}`; name the right one in `columns` or `modified`. It has {}",
                projection.name(slot),
                names.iter().take(50).map(|name| excerpt(name)).join(", ")
            ))),
        }
    }

    /// Hands over a batch of `count` rows. `progress` is how many bytes of the file are done with after it.
    pub fn feed(&mut self, batch: impl Batch + 'static, count: u64, progress: u64) -> Result<()> {
        let rows = TypedRows { batch: Box::new(batch), start: self.at.clone(), partitions: self.partitions.clone() };
        let (first_row, input_bytes) = (self.cutter.rows, progress.saturating_sub(self.reported));
        self.reported += input_bytes;
        self.cutter.rows += count;
        self.at.rows += count;
        (self.cutter.each)(Chunk { file: Arc::clone(&self.at.file), body: Body::Typed(rows), first_row, input_bytes })
    }
}

/// A batch and its place.
#[derive(Debug)]
pub struct TypedRows {
    batch: Box<dyn Batch>,
    start: Position,
    partitions: Vec<Partition>,
}

/// Takes a row's number in its file, its text and its record.
type Take<'a> = &'a mut dyn FnMut(u64, &[u8], Result<Record, Rejected>) -> Result<()>;

impl TypedRows {
    pub fn convert(&self, now: i64, take: Take<'_>) -> Result<()> {
        let (at, partitions) = (self.start.clone(), &self.partitions);
        let reader = MessageReader::new(Arc::clone(&at.file.mapping.fields));
        self.batch.transcribe(&mut Transcript { at, partitions, row: String::new(), reader, now, take })
    }
}

/// Where a batch hands over its rows, one at a time.
pub struct Transcript<'a> {
    pub at: Position,
    pub partitions: &'a [Partition],
    /// The next row, as a JSON object.
    pub row: String,
    reader: MessageReader,
    now: i64,
    take: Take<'a>,
}

impl Transcript<'_> {
    /// Hands over `row`, and empties it.
    pub fn push(&mut self) -> Result<()> {
        for (name, value) in self.partitions {
            self.row.pop();
            if self.row != "{" {
                self.row.push(',');
            }
            spell::name(name, &mut self.row);
            match value {
                Some(value) => spell::text(value, &mut self.row),
                None => self.row.push_str("null"),
            }
            self.row.push('}');
        }
        if self.row.len() > LONGEST_RECORD {
            return Err(self.at.oversized());
        }
        self.at.rows += 1;
        (self.take)(self.at.rows, self.row.as_bytes(), self.reader.read(self.row.as_bytes(), self.now))?;
        self.row.clear();
        Ok(())
    }

    /// Hands over a row whose fields are in their slots already, if it makes a record. If not, it is to be pushed.
    pub fn offer(&mut self, slots: &[Option<Datum<'_>>]) -> Result<bool> {
        let bytes: usize = slots.iter().flatten().filter_map(Datum::as_text).map(str::len).sum();
        if bytes > LONGEST_RECORD || self.at.mapping().projection.wants_all() {
            return Ok(false);
        }
        let Ok(record) = self.at.mapping().record(slots, self.now) else { return Ok(false) };
        self.at.rows += 1;
        (self.take)(self.at.rows, &[], Ok(record)).map(|()| true)
    }
}
