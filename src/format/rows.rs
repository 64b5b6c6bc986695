//! Where a row of text ends.
//!
//! A row ends at LF, CRLF or a lone CR. In CSV, a field that starts with a quote runs to its closing quote:
//!
//! ```text
//! 1,"two ""short""␊lines",5'10"␊      one row of three fields, on two lines
//! ```
//!
//! One thread passes over all input this way, so it looks only at quotes and line breaks.

use memchr::{memchr2, memchr3};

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
}

/// Measures the row at the start of `bytes`. Quotes count only if there is a `delimiter`; `last` says that no
/// more bytes follow.
pub fn measure(bytes: &[u8], delimiter: Option<u8>, last: bool) -> Result<Extent, Unfinished> {
    let (mut from, mut lines, mut quoted) = (0, 1, false);
    let mut after_closing_quote = 0;
    loop {
        let found = match delimiter {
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
        from = at + if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 };
        match bytes[at] {
            b'"' if quoted => (quoted, after_closing_quote) = (false, from),
            // A doubled quote closes and opens again.
            b'"' => quoted = at == after_closing_quote || Some(bytes[at - 1]) == delimiter,
            _ if quoted => lines += 1,
            b'\r' if at + 1 == bytes.len() && !last => return Err(Unfinished::Line),
            _ => return Ok(Extent { length: at, next: from, lines }),
        }
    }
}

/// Whether a row has nothing but blanks and delimiters.
pub fn is_blank(row: &[u8], delimiter: Option<u8>) -> bool {
    row.iter().all(|byte| byte.is_ascii_whitespace() || Some(*byte) == delimiter)
}
