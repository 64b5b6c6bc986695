//! A run of whole rows, which any thread can turn into records.

use std::ops::Range;
use std::sync::Arc;

use super::csv::{Header, RowReader};
use super::{Mapping, MessageReader, Rejected};
use crate::error::Result;
use crate::model::Record;

/// How the rows of a file are written.
#[derive(Debug)]
pub enum Syntax {
    Csv(Header),
    /// Each row is a JSON object: a line, or an element of an array.
    JsonLines,
}

/// What the chunks of one file share.
#[derive(Debug)]
pub struct OpenFile {
    pub name: String,
    pub syntax: Syntax,
    pub mapping: Arc<Mapping>,
}

/// Rows that follow each other in one file.
#[derive(Debug)]
pub struct Chunk {
    pub(super) file: Arc<OpenFile>,
    pub(super) bytes: Vec<u8>,
    /// Each row's line, and its place in `bytes`.
    pub(super) rows: Vec<(u64, Range<usize>)>,
    /// How many rows come before it, over all files.
    pub(super) first_row: u64,
    pub(super) input_bytes: u64,
}

/// One row of the input.
#[derive(Debug)]
pub struct Row<'a> {
    /// Counts from 0, over all files.
    pub number: u64,
    pub record: Result<Record, Rejected>,
    pub origin: Origin<'a>,
}

/// Where a row stands, and how it is written.
#[derive(Debug, Clone, Copy)]
pub struct Origin<'a> {
    pub file: &'a str,
    /// The line on which it starts, counting from 1.
    pub line: u64,
    /// Its bytes, without the line break that ends it.
    pub raw: &'a [u8],
    /// The file's header, in the same form.
    pub header: Option<&'a [u8]>,
}

impl Chunk {
    /// The input that this chunk stands for. Over all chunks it adds up to the size of the files.
    pub fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    /// Hands over each row in order, and stops if `each` fails.
    pub fn convert(&self, now: i64, each: &mut dyn FnMut(Row<'_>) -> Result<()>) -> Result<()> {
        match &self.file.syntax {
            Syntax::Csv(header) => {
                let mut reader = RowReader::new(&self.file.mapping, header);
                self.each_row(Some(&header.raw), |row| reader.read(row, now), each)
            }
            Syntax::JsonLines => {
                let mut reader = MessageReader::new(Arc::clone(&self.file.mapping));
                self.each_row(None, |row| reader.read(row, now), each)
            }
        }
    }

    fn each_row(
        &self,
        header: Option<&[u8]>,
        mut read: impl FnMut(&[u8]) -> Result<Record, Rejected>,
        each: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        (self.first_row..).zip(&self.rows).try_for_each(|(number, (line, place))| {
            let raw = &self.bytes[place.clone()];
            each(Row { number, record: read(raw), origin: Origin { file: &self.file.name, line: *line, raw, header } })
        })
    }
}
