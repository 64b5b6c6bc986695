//! Reads a file of swept rows, and refuses the lines that cannot be put back rightly.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use lastword_cassandra::table::{Lifetime, Table};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cells, Column, MICROS_PER_SECOND, Version, now, show_date};

use super::line::{FORMAT, SweptRow};
use super::whole;

/// One value of a swept row.
pub struct SavedCell {
    pub column: Column,
    pub value: Vec<u8>,
    pub written: Option<Version>,
    pub expires: Option<i64>,
}

/// A line, read for the table as it is now.
pub struct SavedRow {
    /// The place among the table's parts of the one that was swept.
    pub part: usize,
    pub key: Cells,
    pub cells: Vec<SavedCell>,
    /// The version of the delete.
    pub version: Version,
    pub swept_at: i64,
    pub lacks_masked_values: bool,
}

pub struct SweptFile<'a> {
    pub path: &'a Path,
    /// The table as its main source writes it, and then its other parts.
    pub parts: &'a [Arc<Table>],
    pub allow_old: bool,
}

impl SweptFile<'_> {
    /// `None` stands for the half line with which a killed load has ended the file.
    pub fn rows(&self) -> Result<impl Iterator<Item = Result<Option<SavedRow>>>> {
        let path = self.path.display();
        let unreadable =
            move |error| Error::new(Code::NoInput, format!("cannot read {path}: {error}")).caused_by(error);
        if !self.path.metadata().map_err(&unreadable)?.is_file() {
            let remedy = "it is read several times, so save a pipe's lines first; of a folder, name the *.swept.jsonl";
            return Err(Error::new(Code::NoInput, format!("{} is not a plain file: {remedy}", self.path.display())));
        }
        let lines = (1..).zip(BufReader::new(File::open(self.path).map_err(&unreadable)?).split(b'\n'));
        let lines = lines.filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
        Ok(lines.with_position().map(move |(position, (number, line))| {
            let line = line.map_err(&unreadable)?;
            let row = match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
                Ok(row) => self.check(&row).map(Some),
                Err(error) if error.is_eof() && position.is_last => Ok(None),
                Err(_) => Err(refuse("it is not a swept row; give the file that the load named as `swept_file`")),
            };
            row.map_err(|error| error.within(format_args!("{}, line {number}", self.path.display())))
        }))
    }

    fn check(&self, line: &SweptRow) -> Result<SavedRow> {
        if line.format > FORMAT {
            let message = format!("its format is {}; use the release of lastword that wrote it", line.format);
            return Err(Error::new(Code::StoredFormat, message));
        }
        if line.dry_run {
            return Err(refuse("it is from a dry run, which has deleted nothing"));
        }
        let part = match &line.table {
            Some(name) => self.parts.iter().position(|part| part.name.to_string() == *name).ok_or_else(|| {
                refuse(&format!(
                    "it was swept from {}, which is no part of {}",
                    name.escape_debug(),
                    self.parts[0].name
                ))
            })?,
            None => self.check_format_1().map(|()| 0)?,
        };
        let (table, swept_at) = (&self.parts[part], line.swept_at.unwrap_or(line.version.micros()));
        let grace = table.shape.gc_grace_seconds;
        if !self.allow_old && swept_at < now() - i64::from(grace) * MICROS_PER_SECOND {
            return Err(refuse(&format!(
                "it was swept at {}, longer ago than the table's grace period (gc_grace_seconds = {grace}), so it could \
                 undo a later delete; load a whole export instead, or accept that with --allow-old",
                show_date(swept_at)
            )));
        }
        let (layout, mut cells) = (whole::layout_of(table), Vec::new());
        for column in layout.data() {
            let Some(value) = column.value_in(&line.row).map_err(|cause| refuse(&cause))? else { continue };
            let (written, expires) = (line.written.get(&column.name).copied(), line.expires.get(&column.name).copied());
            cells.push(SavedCell { column: column.clone(), value, written, expires });
        }
        let key = layout.key_from_json(&line.key).map_err(|cause| refuse(&cause))?;
        Ok(SavedRow { part, key, cells, version: line.version, swept_at, lacks_masked_values: !line.masked.is_empty() })
    }

    /// Format 1 names its table only in the file's name, and has only the mapped columns' values.
    fn check_format_1(&self) -> Result<()> {
        let table = &self.parts[0];
        let prefix = format!("{}.{}-", table.name.keyspace, table.name.table);
        if !self.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix)) {
            return Err(refuse(&format!(
                "it does not name its table, and the file's name does not begin with {prefix}"
            )));
        }
        let lacks = match (table.mode.uses_dates(), table.lifetime) {
            (true, Lifetime::Unlimited) => return Ok(()),
            (true, _) => "when the row expires",
            (false, _) => "the write time of its delete",
        };
        Err(refuse(&format!(
            "its format, 1, does not say {lacks}; load a whole export with the sweep's --as-of instead"
        )))
    }
}

fn refuse(cause: &str) -> Error {
    Error::new(Code::BadFile, format!("{cause}. Nothing was written"))
}
