//! Printing to standard output.

use std::fmt::Display;
use std::io::{self, Write};

use crate::error::{Error, Result};

pub fn print(text: impl Display) -> Result<()> {
    printed(writeln!(io::stdout(), "{text}"))
}

/// A closed pipe is no error, as a reader such as `head` may leave early.
pub fn printed(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Io(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}
