//! The number of rows that `--expect-rows` gives, directly or in a file.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use lastword_core::error::{Code, Error, Result};

/// How much of a file with a row count is read, in bytes.
const LONGEST_COUNT: u64 = 1024;

/// How many rows the source says that it has exported.
#[derive(Debug, Clone)]
pub enum RowCount {
    Given(u64),
    InFile(PathBuf),
}

impl RowCount {
    pub(super) fn read(&self) -> Result<u64> {
        let path = match self {
            Self::Given(count) => return Ok(*count),
            Self::InFile(path) => path,
        };
        let wrong = |cause: String| {
            Error::new(
                Code::Arguments,
                format!("--expect-rows takes a number, or a file that holds one, and {} {cause}", path.display()),
            )
        };
        let mut text = String::new();
        let read = File::open(path).and_then(|file| file.take(LONGEST_COUNT).read_to_string(&mut text));
        read.map_err(|error| wrong(format!("cannot be read: {error}")))?;
        text.trim_start_matches('\u{feff}').trim().parse().map_err(|_| wrong("holds something else".into()))
    }
}
