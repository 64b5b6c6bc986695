//! Rows to bytes, in forms that load again with no setting.
//!
//! Any thread makes a [`Piece`] of some rows with the [`Printer`], and one [`Output`] takes the pieces in any order.

mod columns;
mod field;
mod lines;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use self::field::Field;
use self::lines::Lines;
use crate::file::Compression;
use crate::format_of;
use lastword_core::config::FileFormat;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::Cells;

/// A row group is held in memory until it is complete.
const ROW_GROUP_BYTES: usize = 32 << 20;

/// What kind of file to make.
#[derive(Debug, Clone, Copy)]
pub struct Form {
    format: FileFormat,
    compression: Option<Compression>,
    /// Whether text that a spreadsheet would run as a formula is defused, and so changed.
    for_spreadsheet: bool,
}

impl Form {
    /// `format` if it is given, or else what the file's name says. Standard output gets JSON Lines.
    pub fn choose(format: Option<FileFormat>, path: Option<&Path>, for_spreadsheet: bool) -> Result<Self> {
        let usage = |text: &str| Err(Error::new(Code::Arguments, text));
        let (named, compression) = (path.and_then(format_of), path.and_then(Compression::of));
        let Some(chosen) = format.or(named).or(path.is_none().then_some(FileFormat::Jsonl)) else {
            return usage("the name in --out tells no format; end it in .csv, .jsonl or .parquet, or give --format");
        };
        match chosen {
            _ if named.is_some_and(|named| named != chosen) => usage("--format and the name in --out differ; keep one"),
            FileFormat::Avro => usage("there is no export to Avro; choose csv, tsv, jsonl or parquet"),
            FileFormat::Parquet if compression.is_some() => {
                usage("Parquet is compressed inside; end its name in .parquet")
            }
            FileFormat::Jsonl | FileFormat::Parquet if for_spreadsheet => usage("--for-spreadsheet needs CSV or TSV"),
            format => Ok(Self { format, compression, for_spreadsheet }),
        }
    }
}

/// Some rows, ready to be written.
pub enum Piece {
    /// Whole lines; if compressed, a member or a frame of their own.
    Text(Vec<u8>),
    Columns(RecordBatch),
}

pub struct Printer {
    fields: Arc<[Field]>,
    compression: Option<Compression>,
    /// `None` for Parquet.
    lines: Option<Lines>,
}

impl Printer {
    pub fn new(form: Form, fields: Vec<Field>) -> Self {
        let fields: Arc<[Field]> = fields.into();
        let lines = match form.format {
            FileFormat::Csv => Some(Lines::delimited(fields.clone(), ',', form.for_spreadsheet)),
            FileFormat::Tsv => Some(Lines::delimited(fields.clone(), '\t', form.for_spreadsheet)),
            FileFormat::Jsonl => Some(Lines::json(fields.clone())),
            FileFormat::Parquet | FileFormat::Avro => None,
        };
        Self { fields, compression: form.compression, lines }
    }

    /// Each row has a cell for each field.
    pub fn piece(&self, rows: &[Cells]) -> Result<Piece> {
        match &self.lines {
            Some(lines) => self.pack(lines.print(rows).map_err(Error::internal)?),
            None => columns::batch(&self.fields, rows).map(Piece::Columns).map_err(Error::internal),
        }
    }

    /// How many of the texts so far a spreadsheet would take for formulas.
    pub fn formulas(&self) -> u64 {
        self.lines.as_ref().map_or(0, Lines::formulas)
    }

    /// Begins a file.
    pub fn open<W: Write + Send>(&self, mut target: W) -> Result<Output<W>> {
        let start = self.lines.as_ref().map_or_else(|| self.piece(&[]), |lines| self.pack(lines.header()))?;
        match start {
            Piece::Text(header) => target.write_all(&header).map(|()| Output::Text(target)).map_err(unwritable),
            Piece::Columns(empty) => {
                let properties = WriterProperties::builder().set_compression(parquet::basic::Compression::SNAPPY);
                let writer = ArrowWriter::try_new(target, empty.schema(), Some(properties.build()));
                writer.map(|writer| Output::Parquet(writer.into())).map_err(unwritable)
            }
        }
    }

    fn pack(&self, text: String) -> Result<Piece> {
        let packed = match self.compression {
            None => Ok(text.into_bytes()),
            Some(Compression::Zstd) => zstd::encode_all(text.as_bytes(), 0),
            Some(Compression::Gzip) => {
                let mut member = GzEncoder::new(Vec::new(), flate2::Compression::default());
                member.write_all(text.as_bytes()).and_then(|()| member.finish())
            }
        };
        packed.map(Piece::Text).map_err(unwritable)
    }
}

/// A file that is being written.
pub enum Output<W: Write + Send> {
    Text(W),
    Parquet(Box<ArrowWriter<W>>),
}

impl<W: Write + Send> Output<W> {
    pub fn add(&mut self, piece: &Piece) -> Result<()> {
        match (self, piece) {
            (Self::Text(target), Piece::Text(bytes)) => target.write_all(bytes).map_err(unwritable),
            (Self::Parquet(writer), Piece::Columns(batch)) => {
                writer.write(batch).map_err(unwritable)?;
                if writer.memory_size() < ROW_GROUP_BYTES { Ok(()) } else { writer.flush().map_err(unwritable) }
            }
            _ => Err(unwritable(io::Error::other("a piece of another format"))),
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        match self {
            Self::Text(target) => target.flush().map_err(unwritable),
            Self::Parquet(writer) => {
                writer.finish().map_err(unwritable)?;
                writer.inner_mut().flush().map_err(unwritable)
            }
        }
    }
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::new(Code::Disk, format!("cannot write the export: {error}"))
}
