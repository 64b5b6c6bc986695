//! Printing to standard output.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Error, Result};

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

/// Whether a command has written to standard output. A failure may follow a result, as when a run was stopped.
pub fn has_printed() -> bool {
    HAS_PRINTED.load(Relaxed)
}

pub fn print(text: impl Display) -> Result<()> {
    printed(writeln!(io::stdout(), "{text}"))
}

/// A closed pipe is no error, as a reader such as `head` may leave early.
pub fn printed(result: io::Result<()>) -> Result<()> {
    HAS_PRINTED.store(true, Relaxed);
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Io(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}
