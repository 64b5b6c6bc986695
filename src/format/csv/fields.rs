//! One row to its fields.

use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr, memchr_iter};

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

/// Splits rows at one delimiter.
pub struct Splitter {
    delimiter: u8,
    padded: bool,
    parser: Reader,
    unquoted: Vec<u8>,
    places: Vec<Option<Range<usize>>>,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        let mut parser = ReaderBuilder::new().delimiter(delimiter).build();
        // The parser drops a byte-order mark from its first input, which must not depend on where a chunk starts.
        parser.read_field(b"\n", &mut [0]);
        Self { delimiter, padded: false, parser, unquoted: Vec::new(), places: Vec::new() }
    }

    /// If `padded`, one space after a delimiter belongs to the delimiter.
    pub fn padded(self, padded: bool) -> Self {
        Self { padded, ..self }
    }

    /// How many of the first bytes of the field at `position` are padding.
    fn padding(&self, position: usize, raw: &[u8]) -> usize {
        usize::from(self.padded && position > 0 && raw.starts_with(b" "))
    }

    /// Splits a whole row that has no line break at its end, and keeps the first `most` fields.
    pub fn split<'a>(&'a mut self, row: &'a str, most: usize) -> Result<Fields<'a>, String> {
        self.places.clear();
        if memchr(b'"', row.as_bytes()).is_some() {
            return self.unquote(row.as_bytes(), most);
        }
        let (mut start, mut count) = (0, 0);
        for end in memchr_iter(self.delimiter, row.as_bytes()).chain([row.len()]) {
            if count < most {
                start += self.padding(count, &row.as_bytes()[start..end]);
                self.places.push((start < end).then_some(start..end));
            }
            (start, count) = (end + 1, count + 1);
        }
        Ok(Fields { text: row, places: &self.places, count })
    }

    fn unquote(&mut self, mut rest: &[u8], most: usize) -> Result<Fields<'_>, String> {
        self.unquoted.resize(self.unquoted.len().max(rest.len() + 1), 0);
        let (mut start, mut count, mut fault, mut more) = (0, 0, None, true);
        while more {
            let (result, read, written) = match rest {
                [] => (ReadFieldResult::InputEmpty, 0, 0),
                _ => self.parser.read_field(rest, &mut self.unquoted[start..]),
            };
            more = result == ReadFieldResult::Field { record_end: false };
            let (raw, end) = (&rest[..read - usize::from(more)], start + written);
            // The parser takes text after a closing quote as part of the value; such a field is too short to be
            // its value quoted.
            if raw.starts_with(b"\"") {
                let quotes = memchr_iter(b'"', &self.unquoted[start..end]).count();
                if !raw.ends_with(b"\"") || raw.len() != written + quotes + 2 {
                    fault.get_or_insert((
                        count + 1,
                        "goes on after its closing quote; write a quote inside a value as \"\"",
                    ));
                }
            }
            let padding = self.padding(count, raw);
            if padding > 0 && raw[padding..].starts_with(b"\"") {
                fault.get_or_insert((count + 1, "has a space before its opening quote; remove the space"));
            }
            if count < most {
                self.places.push((raw.len() > padding).then_some(start + padding..end));
            }
            (rest, start, count) = (&rest[read..], end, count + 1);
        }
        self.parser.read_field(b"\n", &mut [0]);
        if let Some((field, fault)) = fault {
            return Err(format!("field {field} {fault}"));
        }
        let text = str::from_utf8(&self.unquoted[..start]).map_err(|error| error.to_string())?;
        Ok(Fields { text, places: &self.places, count })
    }
}
