//! One row to its fields.
//!
//! The kinds of escape differ in how they write the value `say "a\b", twice`:
//!
//! ```text
//! none                  "say ""a\b"", twice"
//! backslash             say "a\\b"\, twice        in quotes, a quote is escaped too
//! backslash-in-quotes   "say \"a\\b\", twice"     outside quotes, a backslash is itself
//! cqlsh                 "say \"a\\\\b\", twice"   it escapes outside quotes too; the value's reader halves them again
//! ```

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memmem};

use super::Grammar;
use lastword_core::config::Escapes;
use lastword_core::model::Dialect;

const ESCAPED_ONCE: &str = "is not escaped as cqlsh does it; check `dialect`, and run cqlsh on Python 3.10 or later";
const NO_ESCAPE: &str = "has a backslash that escapes nothing; if backslashes are only text, set `escapes = \"none\"`";

/// Where a field that is not null lies.
struct Place {
    bytes: Range<usize>,
    quoted: bool,
}

/// A field that is not null, without its quotes and escapes.
pub struct Field<'a> {
    pub bytes: &'a [u8],
    /// `None` if it is not UTF-8.
    pub text: Option<&'a str>,
    pub quoted: bool,
}

/// The fields of a row.
pub struct Fields<'a> {
    bytes: &'a [u8],
    /// The same, if all is UTF-8.
    text: Option<&'a str>,
    places: &'a [Option<Place>],
    /// How many the row has, which may be more than were kept.
    pub count: usize,
}

impl<'a> Fields<'a> {
    fn new(bytes: &'a [u8], places: &'a [Option<Place>], count: usize) -> Self {
        Self { bytes, text: str::from_utf8(bytes).ok(), places, count }
    }

    pub fn is_text(&self) -> bool {
        self.text.is_some()
    }

    pub fn has_quotes(&self) -> bool {
        self.places.iter().flatten().any(|place| place.quoted)
    }

    /// `None` for a null.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<Field<'a>> {
        let place = self.places.get(position)?.as_ref()?;
        let bytes = &self.bytes[place.bytes.clone()];
        let text = self.text.map_or_else(|| str::from_utf8(bytes).ok(), |text| text.get(place.bytes.clone()));
        Some(Field { bytes, text, quoted: place.quoted })
    }
}

/// Splits the rows of one grammar.
pub struct Splitter {
    pub grammar: Grammar,
    padded: bool,
    /// A row without these two bytes is split where it lies.
    special: [u8; 2],
    unquoted: Vec<u8>,
    places: Vec<Option<Place>>,
}

impl Splitter {
    pub fn new(grammar: Grammar) -> Self {
        let other = match (grammar.escapes, grammar.dialect) {
            (Escapes::Backslash | Escapes::Cqlsh, _) => b'\\',
            (_, Dialect::Sqlserver) => 0,
            _ => b'"',
        };
        let special = [if grammar.quotes { b'"' } else { other }, other];
        Self { grammar, padded: false, special, unquoted: Vec::new(), places: Vec::new() }
    }

    /// If `padded`, one space after a delimiter belongs to the delimiter.
    pub fn padded(self, padded: bool) -> Self {
        Self { padded, ..self }
    }

    /// Splits a whole row that has no line break at its end, and keeps the first `most` fields.
    pub fn split<'a>(&'a mut self, row: &'a [u8], most: usize) -> Result<Fields<'a>, String> {
        self.places.clear();
        match *self.grammar.delimiter.as_bytes() {
            [delimiter] if !self.padded && memchr2(self.special[0], self.special[1], row).is_none() => {
                Ok(self.in_place(row, delimiter, most))
            }
            _ => self.copied(row, most),
        }
    }

    /// Most rows need no copy.
    fn in_place<'a>(&'a mut self, row: &'a [u8], delimiter: u8, most: usize) -> Fields<'a> {
        let (mut start, mut count) = (0, 0);
        loop {
            let end = memchr(delimiter, &row[start..]).map_or(row.len(), |length| start + length);
            if count < most {
                let is_null = self.grammar.is_null(&row[start..end]);
                self.places.push((!is_null).then_some(Place { bytes: start..end, quoted: false }));
            }
            (start, count) = (end + 1, count + 1);
            if end == row.len() {
                return Fields::new(row, &self.places, count);
            }
        }
    }

    fn copied(&mut self, mut rest: &[u8], most: usize) -> Result<Fields<'_>, String> {
        self.unquoted.clear();
        let mut count = 0;
        loop {
            let unpadded = if self.padded && count > 0 { rest.strip_prefix(b" ") } else { None };
            (rest, count) = (unpadded.unwrap_or(rest), count + 1);
            let (length, place) =
                self.copy(rest, unpadded.is_some()).map_err(|fault| format!("field {count} {fault}"))?;
            if count <= most {
                self.places.push(place);
            }
            if length == rest.len() {
                return Ok(Fields::new(&self.unquoted, &self.places, count));
            }
            rest = &rest[length + self.grammar.delimiter.len()..];
        }
    }

    /// Copies the value of the field at the start of `rest`, and answers with the field's length and the copy's place.
    fn copy(&mut self, rest: &[u8], after_padding: bool) -> Result<(usize, Option<Place>), String> {
        let (start, quoted) = (self.unquoted.len(), self.grammar.quotes && rest.starts_with(b"\""));
        if quoted && after_padding {
            return Err("has a space before its opening quote; remove the space".into());
        }
        let length = if quoted { self.copy_quoted(rest)? } else { self.bare_length(rest) };
        if !quoted && self.grammar.is_null(&rest[..length]) {
            return Ok((length, None));
        }
        if quoted {
            self.check_quoted(rest, length)?;
        } else {
            self.copy_bare(&rest[..length])?;
        }
        Ok((length, Some(Place { bytes: start..self.unquoted.len(), quoted })))
    }

    /// How far it is to the next delimiter that is not escaped, or to the end.
    fn bare_length(&self, rest: &[u8]) -> usize {
        let delimiter = self.grammar.delimiter.as_bytes();
        let is_delimiter = |at: &usize| {
            (delimiter.len() == 1 || rest[*at..].starts_with(delimiter))
                && !self.grammar.is_escaped(&rest[..*at], false)
        };
        memchr_iter(delimiter[0], rest).find(is_delimiter).unwrap_or(rest.len())
    }

    fn copy_bare(&mut self, mut bare: &[u8]) -> Result<(), &'static str> {
        // This is how bcp tells empty text from null.
        if self.grammar.dialect == Dialect::Sqlserver && bare == b"\0" {
            return Ok(());
        }
        let has_escapes = matches!(self.grammar.escapes, Escapes::Backslash | Escapes::Cqlsh);
        while has_escapes && let Some(at) = memchr(b'\\', bare) {
            self.unquoted.extend_from_slice(&bare[..at]);
            self.unquoted.push(self.unescape(bare.get(at + 1))?);
            bare = &bare[at + 2..];
        }
        self.unquoted.extend_from_slice(bare);
        Ok(())
    }

    fn copy_quoted(&mut self, rest: &[u8]) -> Result<usize, &'static str> {
        let escape = self.grammar.quote_escape();
        let mut from = 1;
        loop {
            let at = from + memchr2(b'"', escape, &rest[from..]).ok_or("has no closing quote")?;
            self.unquoted.extend_from_slice(&rest[from..at]);
            let (kept, length) = match rest.get(at + 1) {
                Some(&next) if rest[at] == escape && (next == b'"' || next == escape) => (next, 2),
                _ if rest[at] == b'"' => return Ok(at + 1),
                _ if self.grammar.escapes == Escapes::BackslashInQuotes => (escape, 1),
                next => (self.unescape(next)?, 2),
            };
            self.unquoted.push(kept);
            from = at + length;
        }
    }

    fn check_quoted(&self, rest: &[u8], length: usize) -> Result<(), String> {
        let (field, after, delimiter) = (&rest[..length], &rest[length..], self.grammar.delimiter.as_bytes());
        if !after.is_empty() && !after.starts_with(delimiter) {
            return Err(format!("goes on after its closing quote; {}", self.grammar.quote_advice()));
        }
        // An older Python put a backslash in quotes instead of escaping it.
        if self.grammar.escapes == Escapes::Cqlsh && field.contains(&b'\\') && memmem::find(field, delimiter).is_none()
        {
            return Err(ESCAPED_ONCE.into());
        }
        Ok(())
    }

    /// The byte that a backslash and the `next` byte stand for.
    fn unescape(&self, next: Option<&u8>) -> Result<u8, &'static str> {
        match (self.grammar.escapes, next) {
            (_, Some(&own @ (b'\\' | b'"'))) => Ok(own),
            (Escapes::Cqlsh, _) => Err(ESCAPED_ONCE),
            (_, next) => next.and_then(|next| unescaped(*next)).ok_or(NO_ESCAPE),
        }
    }
}

/// What a byte after a backslash stands for, to PostgreSQL, MySQL, Redshift and Hive. None of them writes an escape
/// that another reads differently.
pub fn unescaped(byte: u8) -> Option<u8> {
    match byte {
        b'0' => Some(0),
        b'b' => Some(0x08),
        b't' => Some(b'\t'),
        b'n' => Some(b'\n'),
        b'v' => Some(0x0b),
        b'f' => Some(0x0c),
        b'r' => Some(b'\r'),
        b'Z' => Some(0x1a),
        _ => (!byte.is_ascii_alphanumeric()).then_some(byte),
    }
}
