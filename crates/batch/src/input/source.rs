//! What an input has to do.

use std::fmt::Display;
use std::path::PathBuf;

use lastword_core::error::{Code, Error, Result};
use lastword_formats::{FileBytes, TableFile};

/// One file of a load, wherever it lies.
///
/// An input that has a [`size`](Self::size) may be read more than once. It must give the same bytes each time, or else
/// say afterwards that it [has changed](Self::has_changed). One with no size is read once, from its start.
pub trait Input: FileBytes + Send + Sync {
    /// What messages call it. Its extension tells its format, and its `NAME=VALUE` folders add fields to its rows.
    fn name(&self) -> &str;

    /// Its name as the listing of its folder has it.
    fn full_name(&self) -> String {
        self.name().to_owned()
    }

    /// The same for two names of one input, so that it is read once.
    fn identity(&self) -> Option<PathBuf>;

    /// `None` for a pipe.
    fn size(&self) -> Option<u64>;

    /// When it was last written, in microseconds, if that is known.
    fn written_at(&self) -> Option<i64> {
        None
    }

    /// Whether it has been written or replaced since it was found.
    fn has_changed(&self) -> bool;

    /// Whether the order of its rows was chosen, so that the later of two may win a tie.
    fn is_ordered(&self) -> bool {
        true
    }

    /// What the log of its table says of it, if it is a part of one.
    fn in_table(&self) -> Result<Option<TableFile<'_>>> {
        Ok(None)
    }
}

pub fn unreadable(path: impl Display, error: impl Display) -> Error {
    Error::new(Code::NoInput, format!("cannot read {path}: {error}"))
}

/// The answer of a pipe that is asked for ranges of bytes.
pub fn not_seekable(name: &str) -> Error {
    unreadable(name, "Parquet is read from its end, so it cannot be piped; name the file")
}
