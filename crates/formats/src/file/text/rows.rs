//! Where a row of text ends.
//!
//! A row ends at LF, CRLF or a lone CR, unless its grammar allows only one or escapes it. In CSV, a field
//! that starts with a quote runs to its closing quote:
//!
//! ```text
//! 1,"two ""short""␊lines",5'10"␊      one row of three fields, on two lines
//! ```
//!
//! One thread passes over all input this way, so it looks only at quotes and line breaks.

use memchr::{memchr2, memchr3};

use crate::file::csv::Grammar;
use lastword_core::config::LineEnd;
use lastword_core::model::Dialect;

/// The extent of a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    /// Its bytes, without the line break that ends it.
    pub length: usize,
    /// Where the next row starts.
    pub next: usize,
    /// How many lines it takes.
    pub lines: u64,
}

/// Why the bytes hold no whole row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unfinished {
    Line,
    Quote,
    /// No bytes that follow could make one.
    Broken(&'static str),
}

/// Measures the row at the start of `bytes`. Quotes count only if there is a `grammar`; `last` says that no
/// more bytes follow.
pub fn measure(bytes: &[u8], grammar: Option<&Grammar>, last: bool) -> Result<Extent, Unfinished> {
    let (mut from, mut lines, mut quoted) = (0, 1, false);
    let mut after_closing_quote = 0;
    loop {
        let found = match grammar {
            Some(Grammar { quotes: true, .. }) => memchr3(b'\n', b'\r', b'"', &bytes[from..]),
            _ => memchr2(b'\n', b'\r', &bytes[from..]),
        };
        let Some(at) = found.map(|offset| from + offset) else {
            return match (quoted, last) {
                (true, _) => Err(Unfinished::Quote),
                (false, false) => Err(Unfinished::Line),
                (false, true) => Ok(Extent { length: bytes.len(), next: bytes.len(), lines }),
            };
        };
        let before = &bytes[from..at];
        let is_escaped = grammar.is_some_and(|grammar| grammar.is_escaped(before, quoted));
        let is_crlf = bytes[at..].starts_with(b"\r\n");
        let ends_row = match grammar.and_then(|grammar| grammar.line_end) {
            None => true,
            Some(LineEnd::Lf) => bytes[at] == b'\n',
            Some(LineEnd::Crlf) => is_crlf,
        };
        from = at + 1;
        match bytes[at] {
            b'"' if is_escaped => {}
            b'"' if quoted => (quoted, after_closing_quote) = (false, from),
            // A doubled quote closes and opens again.
            b'"' => quoted = at == after_closing_quote || grammar.is_some_and(|grammar| grammar.ends_field(before)),
            b'\r' if from == bytes.len() && !last && !quoted => return Err(Unfinished::Line),
            // The LF of a CRLF counts for both.
            _ if quoted || is_escaped || !ends_row => lines += u64::from(!is_crlf),
            _ => return Ok(Extent { length: at, next: from + usize::from(is_crlf), lines }),
        }
    }
}

/// Whether a row has nothing but blanks and delimiters, or is the `\.` with which PostgreSQL ends its data.
pub fn is_blank(mut row: &[u8], grammar: Option<&Grammar>) -> bool {
    let Some(Grammar { delimiter, dialect, .. }) = grammar else { return row.trim_ascii().is_empty() };
    if matches!(dialect, Dialect::Postgres | Dialect::PostgresText) && row == b"\\." {
        return true;
    }
    while let Some((first, after)) = row.split_first() {
        let rest = row.strip_prefix(delimiter.as_bytes()).or(first.is_ascii_whitespace().then_some(after));
        let Some(rest) = rest else { return false };
        row = rest;
    }
    true
}
