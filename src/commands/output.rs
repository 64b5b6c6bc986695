//! Standard output, which carries results and nothing else.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use lastword_core::error::{Error, Result};

/// Prints a line. A reader that has gone away, such as `head`, is no fault.
pub fn line(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Failed(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string(value).map_err(|error| Error::Failed(error.to_string()))?)
}

pub fn pretty_json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value).map_err(|error| Error::Failed(error.to_string()))?)
}
