//! Standard output, which carries results and nothing else.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lastword_core::error::{Code, Error, Result};
use serde::Serialize;

/// Whether a result has gone to standard output. If so, a failure is not printed there, as it would be a second JSON
/// document.
static IS_CLAIMED: AtomicBool = AtomicBool::new(false);

/// An error, as `--json` prints it.
#[derive(Serialize)]
pub struct Failure {
    code: &'static str,
    kind: &'static str,
    message: String,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self { code: error.code().name(), kind: error.kind().name(), message: error.to_string() }
    }
}

/// Says that a result goes to standard output.
pub fn claim() {
    IS_CLAIMED.store(true, Relaxed);
}

/// Prints the error that ends a command. There is nowhere to report a failure of that.
pub fn failure(error: &Error, as_json: bool) {
    if super::logging::is_json() {
        tracing::error!(code = error.code().name(), "{error}");
    } else {
        let _ = writeln!(io::stderr(), "error: {error} [{}]", error.code().name());
    }
    if as_json && !IS_CLAIMED.load(Relaxed) {
        let _ = json(&serde_json::json!({ "format": 1, "error": Failure::from(error) }));
    }
}

/// Prints a line. A reader that has gone away, such as `head`, is not an error.
pub fn line(text: impl Display) -> Result<()> {
    claim();
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(Code::Disk, format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string(value).map_err(Error::internal)?)
}

pub fn pretty_json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value).map_err(Error::internal)?)
}
