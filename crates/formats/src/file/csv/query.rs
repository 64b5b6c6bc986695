//! The rows of a query, which PostgreSQL sends one by one as CSV.
//!
//! The server says what its columns are and where each row ends, so nothing is guessed as it is for a file, and no
//! setting about a table's files applies. A rejected row keeps the columns as its header, in JSON.

use std::ops::Range;
use std::sync::Arc;

use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{CqlType, ValueOptions};
use serde::{Deserialize, Serialize};

use super::Header;
use super::find_header::named_header;
use crate::file::chunk::{Body, Chunk};
use crate::file::chunker::Chunker;
use crate::file::open_file::{OpenFile, Syntax};
use crate::file::options::FileOptions;
use crate::limits::LONGEST_RECORD;

/// How the name of a query's rows begins, and no file's does.
pub const QUERY_SCHEME: &str = "postgresql://";

/// A column of a query's result.
#[derive(Debug, Serialize, Deserialize)]
pub struct QueryColumn {
    pub name: String,
    /// Whether its type is a date or a time, so that its text is ISO whatever `format` the settings have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_time: bool,
}

/// The columns of a query that fill one table's key, by their places.
#[derive(Debug, Default)]
pub struct QueryKey {
    pub places: Vec<usize>,
    /// Those that the key holds as a `timestamp`, and not as text too.
    pub timestamps: Vec<usize>,
}

/// Binds the columns, which `raw` lists in JSON. The `options` are those for a query.
pub fn query_header(raw: &[u8], options: &FileOptions) -> Result<Header, String> {
    let columns: Vec<QueryColumn> =
        serde_json::from_slice(raw).map_err(|_| "its `header` is not a query's columns; restore it")?;
    let names = columns.iter().map(|column| column.name.clone()).collect();
    let header = named_header(raw.to_vec(), names, options)?;
    let is_time = |slot: &usize| header.positions[*slot].is_some_and(|position| columns[position].is_time);
    let time_slots = (0..header.positions.len()).filter(is_time).collect();
    Ok(Header { time_slots, ..header })
}

/// Gathers the rows of one query into chunks.
pub struct QueryChunker<'c, 'a> {
    chunker: &'c mut Chunker<'a>,
    file: Arc<OpenFile>,
    /// For each slot, the column that fills it.
    positions: Vec<Option<usize>>,
    /// The chunk in the making, and each row's number and place in it.
    bytes: Vec<u8>,
    rows: Vec<(u64, Range<usize>)>,
    count: u64,
}

impl<'c, 'a> QueryChunker<'c, 'a> {
    /// `name` starts with [`QUERY_SCHEME`].
    pub fn new(chunker: &'c mut Chunker<'a>, name: &str, columns: &[QueryColumn]) -> Result<Self> {
        let (options, raw) = (chunker.options.for_query(), serde_json::to_vec(columns).map_err(Error::internal)?);
        let header = query_header(&raw, &options).map_err(|fault| Error::new(Code::BadFile, fault).within(name))?;
        chunker.digest.update(&raw);
        let positions = header.positions.clone();
        let file = Arc::new(OpenFile { name: name.to_owned(), syntax: Syntax::Csv(header.into()), options });
        Ok(Self { chunker, file, positions, bytes: Vec::new(), rows: Vec::new(), count: 0 })
    }

    /// Each way in which one of the query's columns is read: as a type, or `None` for a date, a mark and the like.
    pub fn uses_of(&self, position: usize) -> Vec<Option<(&CqlType, &ValueOptions)>> {
        let slots = (0..self.positions.len()).filter(|slot| self.positions[*slot] == Some(position));
        slots.map(|slot| self.file.options.mappings.only_column(slot)).collect()
    }

    /// One for each table.
    pub fn keys(&self) -> Vec<QueryKey> {
        let (mappings, mut keys) = (&self.file.options.mappings, Vec::new());
        for (mapping, own) in mappings.iter() {
            let mut key = QueryKey::default();
            for slot in own.clone().filter(|slot| mappings.is_key(*slot)) {
                let Some(place) = self.positions[slot] else { continue };
                let is_held_as = |wanted: CqlType| {
                    mapping.columns_of(slot - own.start).any(|(ty, options)| options.is_key && *ty == wanted)
                };
                key.places.push(place);
                if is_held_as(CqlType::Timestamp) && !is_held_as(CqlType::Text) {
                    key.timestamps.push(place);
                }
            }
            keys.push(key);
        }
        keys
    }

    /// Takes one row, without its line break.
    pub fn add(&mut self, row: &[u8]) -> Result<()> {
        self.count += 1;
        if row.len() > LONGEST_RECORD {
            let fault = "it is over 32 MiB, the limit on a record's size; leave its largest value out of the query";
            return Err(Error::new(Code::BadFile, format!("{}, row {}: {fault}", self.file.name, self.count)));
        }
        self.rows.push((self.count, self.bytes.len()..self.bytes.len() + row.len()));
        self.bytes.extend_from_slice(row);
        self.bytes.push(b'\n');
        if self.bytes.len() >= self.chunker.chunk_bytes { self.hand_over() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.hand_over()
    }

    fn hand_over(&mut self) -> Result<()> {
        let (bytes, rows) = (std::mem::take(&mut self.bytes), std::mem::take(&mut self.rows));
        let (first_row, input_bytes) = (self.chunker.rows, bytes.len() as u64);
        self.chunker.rows += rows.len() as u64;
        self.chunker.digest.update(&bytes);
        let body = Body::Text(bytes, rows);
        (self.chunker.each)(Chunk { file: Arc::clone(&self.file), body, first_row, input_bytes })
    }
}
