//! The table that files and messages are read for.

use std::sync::Arc;

use super::types::{address, list, map};
use lastword_core::config::{FileFormat, TableSettings};
use lastword_core::error::{Code, Error, Kind, Result};
use lastword_core::mapping::{Mapping, Rejected, Requirements};
use lastword_core::model::{Channel, Column, ColumnKind, CqlType, Layout, OwnColumns, Record};
use lastword_formats::Chunker;
use lastword_formats::{Chunk, FileOptions};

/// 2024-03-02T10:00:00Z.
pub const NOW: i64 = 1_709_373_600_000_000;

/// A few bytes of Parquet can hold billions of rows.
const MOST_ROWS: usize = 1_100;

pub struct Table {
    layout: Arc<Layout>,
    pub settings: TableSettings,
    pub options: Arc<FileOptions>,
}

#[derive(Debug, PartialEq)]
pub struct Row {
    pub line: u64,
    pub raw: Vec<u8>,
    pub header: Option<Vec<u8>>,
    pub record: Result<Record, Rejected>,
}

impl Table {
    pub fn new(settings: &str) -> Self {
        use CqlType::*;
        let columns = [
            ("id", Text),
            ("a", Text),
            ("b", Text),
            ("n", BigInt),
            ("x", Double),
            ("d", Decimal),
            ("t", Timestamp),
            ("day", Date),
            ("bytes", Blob),
            ("l", list(Text)),
            ("m", map(Int, Duration)),
            ("u", address()),
        ];
        let kind = |name| if name == "id" { ColumnKind::Partition } else { ColumnKind::Regular };
        let columns = columns.map(|(name, cql_type)| Column { name: name.into(), cql_type, kind: kind(name) });
        let layout = Arc::new(Layout::new("a.b".parse().unwrap(), columns.into(), OwnColumns::default()));
        let settings = toml::from_str(settings).unwrap();
        Self { options: FileOptions::new(Arc::new(mapping(&layout, &settings)), &settings), layout, settings }
    }

    /// Makes every row of Parquet go by way of its JSON.
    pub fn without_shortcuts(self) -> Self {
        let mapping = mapping(&self.layout, &self.settings).reading_all_fields();
        Self { options: FileOptions::new(Arc::new(mapping), &self.settings), ..self }
    }

    /// Every cell of a record is a value of its column's type.
    pub fn check(&self, record: &Record) {
        let count = if record.delete { self.layout.key_len } else { self.layout.columns.len() };
        assert_eq!(record.cells.iter().count(), count);
        self.layout.to_json(record.cells.iter()).unwrap();
    }

    /// The rows that `read` hands over; `None` if the file is refused, or has too many.
    pub fn rows(&self, chunk_bytes: usize, read: impl FnOnce(&mut Chunker<'_>) -> Result<()>) -> Option<Vec<Row>> {
        let mut rows = Vec::new();
        let mut each = |chunk: Chunk| {
            chunk.convert(NOW, &mut |row| {
                assert_eq!(row.number, rows.len() as u64);
                let (raw, header) = (row.origin.raw.to_vec(), row.origin.header.map(<[u8]>::to_vec));
                rows.push(Row { line: row.origin.line, raw, header, record: row.record.map(Option::unwrap) });
                if rows.len() < MOST_ROWS { Ok(()) } else { Err(Error::new(Code::BadFile, "enough")) }
            })
        };
        match read(&mut Chunker::new(&self.options, chunk_bytes, &mut each)) {
            Ok(()) => {}
            Err(error) if error.kind() == Kind::Refused => return None,
            Err(error) => panic!("bad input must not pass for an outage or a wrong setting: {error}"),
        }
        rows.iter().flat_map(|row| &row.record).take(20).for_each(|record| self.check(record));
        Some(rows)
    }

    pub fn text(&self, format: Option<FileFormat>, mut file: &[u8], chunk_bytes: usize) -> Option<Vec<Row>> {
        self.rows(chunk_bytes, |chunker| chunker.read_text("file", format, &mut file))
    }

    /// The rows of the file of `top` and `rest`, which must be the same wherever its reads and chunks end. Blanks
    /// after a `top` that has settled the syntax move the rest by `shift` bytes.
    pub fn however_split(&self, format: Option<FileFormat>, top: &str, rest: &[u8], shift: usize) -> Option<Vec<Row>> {
        let rows = self.text(format, &file(top, 0, rest), 1 << 20);
        assert_eq!(rows, self.text(format, &file(top, shift, rest), shift));
        rows
    }
}

pub fn file(top: &str, shift: usize, rest: &[u8]) -> Vec<u8> {
    if top.is_empty() { rest.to_vec() } else { [format!("{top}{:shift$}\n", "").as_bytes(), rest].concat() }
}

fn mapping(layout: &Arc<Layout>, settings: &TableSettings) -> Mapping {
    let channel = if settings.stream.is_some() { Channel::Stream } else { Channel::Batch };
    Mapping::new(Arc::clone(layout), settings, channel, Requirements { dates: true, whole_rows: false }).unwrap()
}
