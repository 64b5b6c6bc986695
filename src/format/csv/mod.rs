//! CSV, as in RFC 4180 and as PostgreSQL, DSBulk and cqlsh write it. An empty field is null, and `""` is empty text.

mod fields;
mod header;
mod style;

pub use fields::Splitter;
pub use header::{Header, find_header};
pub use style::Style;

use super::mapping::{Mapping, Rejected};
use super::text::utf8;
use crate::model::{Cause, Datum, Notation, Record, Reject};

/// Reads the rows under one header, reusing its buffers from one to the next.
pub struct RowReader<'a> {
    mapping: &'a Mapping,
    header: &'a Header,
    splitter: Splitter,
    notation: Notation,
}

impl<'a> RowReader<'a> {
    pub fn new(mapping: &'a Mapping, header: &'a Header) -> Self {
        let splitter = Splitter::new(header.grammar.clone()).padded(header.padded);
        Self { mapping, header, splitter, notation: mapping.csv.notation(&header.grammar.delimiter) }
    }

    pub fn read(&mut self, row: &[u8], now: i64) -> Result<Record, Rejected> {
        let syntax = |message: String| Reject::new(Cause::Syntax, message);
        if row == self.header.raw {
            return Err(syntax("the header is repeated here; load the files without joining them".into()).into());
        }
        let (width, delimiter) = (self.header.width, &self.header.grammar.delimiter);
        let fields = self.splitter.split(utf8(row)?, width).map_err(syntax)?;
        if fields.count != width {
            let advice = if !self.header.in_file {
                "check `delimiter`, and list the file's fields in `header`".into()
            } else if fields.count > width {
                format!("put a value that holds '{}' in double quotes", delimiter.escape_debug())
            } else {
                "write every field, even an empty one, and put a value that holds a line break in double quotes".into()
            };
            let count = fields.count;
            let expected = if self.header.in_file { "the header has" } else { "each row should have" };
            return Err(syntax(format!("{expected} {width} fields and this row has {count}; {advice}")).into());
        }
        let mut slots = self.mapping.projection.empty_slots();
        for (slot, position) in slots.iter_mut().zip(&self.header.positions) {
            *slot = position
                .map(|position| fields.get(position).map_or(Datum::Null, |text| Datum::Field(text, self.notation)));
        }
        self.mapping.record(&slots, now)
    }
}
