//! Where a row of text ends.
//!
//! A row ends at LF, CRLF or a lone CR. In CSV, a field that starts with a quote runs to its closing quote:
//!
//! ```text
//! 1,"two ""short""␊lines",5'10"␊      one row of three fields, on two lines
//! ```
//!
//! One thread passes over all input this way, so it looks only at quotes and line breaks.

use memchr::{memchr2, memchr3, memmem};

use crate::model::Dialect;

/// How a CSV file marks its fields.
#[derive(Debug, Clone)]
pub struct Grammar {
    /// Never empty.
    pub delimiter: String,
    pub dialect: Dialect,
}

impl Grammar {
    /// What stands before a quote that is part of a value.
    pub fn escape(&self) -> u8 {
        if matches!(self.dialect, Dialect::Dsbulk | Dialect::Cqlsh) { b'\\' } else { b'"' }
    }

    pub fn quote_advice(&self) -> String {
        format!("write a quote inside a value as {}\", or check `dialect`", char::from(self.escape()))
    }

    /// Whether a quote that follows `before`, in quotes, is escaped by a backslash.
    fn escapes(&self, before: &[u8]) -> bool {
        self.escape() == b'\\' && before.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
    }

    /// Whether a field starts after `before`. Under the delimiter `||`, none starts after `|||`.
    fn ends_field(&self, before: &[u8]) -> bool {
        match self.delimiter.as_bytes() {
            [byte] => before.last() == Some(byte),
            delimiter => {
                let last = memmem::find_iter(before, delimiter).last();
                last.is_some_and(|at| at + delimiter.len() == before.len())
            }
        }
    }
}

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
            Some(_) => memchr3(b'\n', b'\r', b'"', &bytes[from..]),
            None => memchr2(b'\n', b'\r', &bytes[from..]),
        };
        let Some(at) = found.map(|offset| from + offset) else {
            return match (quoted, last) {
                (true, _) => Err(Unfinished::Quote),
                (false, false) => Err(Unfinished::Line),
                (false, true) => Ok(Extent { length: bytes.len(), next: bytes.len(), lines }),
            };
        };
        let before = &bytes[from..at];
        from = at + if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 };
        match bytes[at] {
            b'"' if quoted && grammar.is_some_and(|grammar| grammar.escapes(before)) => {}
            b'"' if quoted => (quoted, after_closing_quote) = (false, from),
            // A doubled quote closes and opens again.
            b'"' => quoted = at == after_closing_quote || grammar.is_some_and(|grammar| grammar.ends_field(before)),
            _ if quoted => lines += 1,
            b'\r' if at + 1 == bytes.len() && !last => return Err(Unfinished::Line),
            _ => return Ok(Extent { length: at, next: from, lines }),
        }
    }
}

/// Whether a row has nothing but blanks and delimiters, or is the `\.` with which PostgreSQL ends its data.
pub fn is_blank(mut row: &[u8], grammar: Option<&Grammar>) -> bool {
    let Some(Grammar { delimiter, dialect }) = grammar else { return row.trim_ascii().is_empty() };
    if *dialect == Dialect::Postgres && row == b"\\." {
        return true;
    }
    while let Some((first, after)) = row.split_first() {
        let rest = row.strip_prefix(delimiter.as_bytes()).or(first.is_ascii_whitespace().then_some(after));
        let Some(rest) = rest else { return false };
        row = rest;
    }
    true
}
