//! Where the elements of a JSON array end, found without holding more than one.
//!
//! ```text
//! [␊  {"id": 1,␊   "tags": ["]"]},␊  {"id": 2}␊]
//!     └─ a row, on line 2 ──────┘    └ line 4 ┘
//! ```
//!
//! Only brackets and strings are followed here. What is wrong inside an element costs that row alone, and what is
//! wrong between them gets the file refused.

use memchr::{memchr2_iter, memchr3};

use crate::file::text::rows::{Extent, Unfinished};

/// What may come next in the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    Opening,
    FirstElement,
    Element,
    Comma,
    Nothing,
    /// There is no array, only objects that span lines, as `jq` prints them.
    Object,
}

impl Expect {
    /// What a JSON file that starts so holds; `None` for an object to a line.
    pub fn at_top(top: &[u8]) -> Option<Self> {
        match top.trim_ascii_start() {
            [b'[', ..] => Some(Self::Opening),
            [b'{', rest @ ..] if matches!(rest.iter().find(|byte| **byte != b' '), Some(b'\r' | b'\n')) => {
                Some(Self::Object)
            }
            _ => None,
        }
    }

    pub fn may_end(self) -> bool {
        matches!(self, Self::Nothing | Self::Object)
    }

    /// Measures the element at the start of `bytes`. Blanks and punctuation have an extent of no length.
    pub fn measure(&mut self, bytes: &[u8], last: bool) -> Result<Extent, Unfinished> {
        let blanks = bytes.len() - bytes.trim_ascii_start().len();
        // A CR may be half of a line break.
        let blanks = blanks - usize::from(!last && blanks == bytes.len() && bytes.ends_with(b"\r"));
        if blanks > 0 {
            return Ok(Extent { length: 0, next: blanks, lines: line_breaks(&bytes[..blanks]) });
        }
        *self = match (*self, bytes.first()) {
            (_, None | Some(b'\r')) => return Err(Unfinished::Line),
            (Self::Object, Some(b'{')) => return element(bytes),
            (Self::Object, _) => return Err(Unfinished::Broken("expected a JSON object; check the brackets above")),
            (Self::Opening, _) => Self::FirstElement,
            (Self::Nothing, _) => {
                return Err(Unfinished::Broken("text follows the end of the JSON array; keep one array to a file"));
            }
            (Self::Comma, Some(b',')) => Self::Element,
            (_, Some(b']')) => Self::Nothing,
            (Self::Comma, _) => return Err(Unfinished::Broken("expected , or ] after an element of the JSON array")),
            (_, Some(b',' | b'}')) => return Err(Unfinished::Broken("expected an element of the JSON array")),
            _ => return element(bytes).inspect(|_| *self = Self::Comma),
        };
        Ok(Extent { length: 0, next: 1, lines: 0 })
    }
}

fn element(bytes: &[u8]) -> Result<Extent, Unfinished> {
    element_length(bytes).map(|length| Extent { length, next: length, lines: line_breaks(&bytes[..length]) })
}

fn element_length(bytes: &[u8]) -> Result<usize, Unfinished> {
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b',' | b']' | b'}' | b' ' | b'\t' | b'\r' | b'\n' if depth == 0 => return Ok(at),
            b'"' => at = closing_quote(bytes, at + 1)?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Ok(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    Err(Unfinished::Line)
}

fn closing_quote(bytes: &[u8], mut at: usize) -> Result<usize, Unfinished> {
    loop {
        at += bytes.get(at..).and_then(|rest| memchr3(b'"', b'\\', b'\n', rest)).ok_or(Unfinished::Line)?;
        match bytes[at] {
            b'"' => return Ok(at),
            b'\\' => at += 2,
            _ => return Err(Unfinished::Broken("a string in the record that starts here is not closed on its line")),
        }
    }
}

fn line_breaks(bytes: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', bytes).filter(|at| !bytes[*at..].starts_with(b"\r\n")).count() as u64
}
