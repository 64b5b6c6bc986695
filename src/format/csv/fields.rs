//! One row to its fields.
//!
//! The dialects differ in how they write the value `say "a\b", twice`:
//!
//! ```text
//! standard, postgres   "say ""a\b"", twice"
//! dsbulk               "say \"a\\b\", twice"     outside quotes, a backslash is itself
//! cqlsh                "say \"a\\\\b\", twice"   it escapes outside quotes too; the value's reader halves them again
//! ```

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2};

use crate::format::rows::Grammar;
use crate::model::Dialect;

const ESCAPED_ONCE: &str = "is not escaped as cqlsh does it; check `dialect`, and run cqlsh on Python 3.10 or later";

/// The fields of a row, without their quotes.
pub struct Fields<'a> {
    text: &'a str,
    places: &'a [Option<Range<usize>>],
    /// How many the row has, which may be more than were kept.
    pub count: usize,
}

impl<'a> Fields<'a> {
    /// A field's text; `None` if it is empty and has no quotes.
    pub fn get(&self, position: usize) -> Option<&'a str> {
        self.text.get(self.places.get(position)?.clone()?)
    }
}

/// Splits the rows of one grammar.
pub struct Splitter {
    pub grammar: Grammar,
    padded: bool,
    unquoted: String,
    places: Vec<Option<Range<usize>>>,
}

impl Splitter {
    pub fn new(grammar: Grammar) -> Self {
        Self { grammar, padded: false, unquoted: String::new(), places: Vec::new() }
    }

    /// If `padded`, one space after a delimiter belongs to the delimiter.
    pub fn padded(self, padded: bool) -> Self {
        Self { padded, ..self }
    }

    /// Splits a whole row that has no line break at its end, and keeps the first `most` fields.
    pub fn split<'a>(&'a mut self, row: &'a str, most: usize) -> Result<Fields<'a>, String> {
        self.places.clear();
        let escape = if self.grammar.dialect == Dialect::Cqlsh { b'\\' } else { b'"' };
        match *self.grammar.delimiter.as_bytes() {
            [delimiter] if !self.padded && memchr2(b'"', escape, row.as_bytes()).is_none() => {
                Ok(self.in_place(row, delimiter, most))
            }
            _ => self.copied(row, most),
        }
    }

    /// Most rows need no copy.
    fn in_place<'a>(&'a mut self, row: &'a str, delimiter: u8, most: usize) -> Fields<'a> {
        let (mut start, mut count) = (0, 0);
        loop {
            let end = memchr(delimiter, &row.as_bytes()[start..]).map_or(row.len(), |length| start + length);
            if count < most {
                self.places.push((start < end).then_some(start..end));
            }
            (start, count) = (end + 1, count + 1);
            if end == row.len() {
                return Fields { text: row, places: &self.places, count };
            }
        }
    }

    fn copied(&mut self, mut rest: &str, most: usize) -> Result<Fields<'_>, String> {
        self.unquoted.clear();
        let mut count = 0;
        loop {
            let unpadded = if self.padded && count > 0 { rest.strip_prefix(' ') } else { None };
            (rest, count) = (unpadded.unwrap_or(rest), count + 1);
            let start = self.unquoted.len();
            let length = self.copy(rest, unpadded.is_some()).map_err(|fault| format!("field {count} {fault}"))?;
            if count <= most {
                self.places.push((length > 0).then_some(start..self.unquoted.len()));
            }
            if length == rest.len() {
                return Ok(Fields { text: &self.unquoted, places: &self.places, count });
            }
            rest = &rest[length + self.grammar.delimiter.len()..];
        }
    }

    /// How far it is to the next delimiter, or to the end.
    fn bare_length(&self, rest: &str) -> usize {
        let (rest, delimiter) = (rest.as_bytes(), self.grammar.delimiter.as_bytes());
        let found = match delimiter {
            [byte] => memchr(*byte, rest),
            _ => memchr_iter(delimiter[0], rest).find(|at| rest[*at..].starts_with(delimiter)),
        };
        found.unwrap_or(rest.len())
    }

    /// Copies the value of the field at the start of `rest`, and answers with the field's length.
    fn copy(&mut self, rest: &str, after_padding: bool) -> Result<usize, String> {
        let is_cqlsh = self.grammar.dialect == Dialect::Cqlsh;
        if !matches!(rest.as_bytes(), [b'"', ..]) {
            let length = self.bare_length(rest);
            let mut bare = &rest[..length];
            while is_cqlsh && let Some((before, after)) = bare.split_once('\\') {
                let escaped = after.get(..1).filter(|next| matches!(*next, "\\" | "\"")).ok_or(ESCAPED_ONCE)?;
                self.unquoted.extend([before, escaped]);
                bare = &after[1..];
            }
            self.unquoted.push_str(bare);
            return Ok(length);
        }
        if after_padding {
            return Err("has a space before its opening quote; remove the space".into());
        }
        let length = self.copy_quoted(rest)?;
        if length < rest.len() && !rest[length..].starts_with(&self.grammar.delimiter) {
            return Err(format!("goes on after its closing quote; {}", self.grammar.quote_advice()));
        }
        // An older Python put a backslash in quotes instead of escaping it.
        if is_cqlsh && rest[..length].contains('\\') && !rest[..length].contains(&self.grammar.delimiter) {
            return Err(ESCAPED_ONCE.into());
        }
        Ok(length)
    }

    fn copy_quoted(&mut self, rest: &str) -> Result<usize, String> {
        let (bytes, escape) = (rest.as_bytes(), self.grammar.escape());
        let mut from = 1;
        loop {
            let at = from + memchr2(b'"', escape, &bytes[from..]).ok_or("has no closing quote")?;
            self.unquoted.push_str(&rest[from..at]);
            let (kept, length) = match bytes.get(at + 1) {
                Some(&next) if bytes[at] == escape && (next == b'"' || next == escape) => (next, 2),
                _ if bytes[at] == b'"' => return Ok(at + 1),
                _ if self.grammar.dialect == Dialect::Cqlsh => return Err(ESCAPED_ONCE.into()),
                _ => (escape, 1),
            };
            self.unquoted.push(kept.into());
            from = at + length;
        }
    }
}
