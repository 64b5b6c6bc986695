//! Standard CSV (RFC 4180), with a header. An empty field is null, and `""` is empty text.

mod fields;
mod header;

pub use header::{Header, find_header};

use super::mapping::{Mapping, Rejected};
use super::text::utf8;
use crate::model::{Cause, Datum, Record, Reject};
use fields::Splitter;

/// Reads the rows under one header, reusing its buffers from one to the next.
pub struct RowReader<'a> {
    mapping: &'a Mapping,
    header: &'a Header,
    splitter: Splitter,
}

impl<'a> RowReader<'a> {
    pub fn new(mapping: &'a Mapping, header: &'a Header) -> Self {
        Self { mapping, header, splitter: Splitter::new(header.delimiter).padded(header.is_padded()) }
    }

    pub fn read(&mut self, row: &[u8], now: i64) -> Result<Record, Rejected> {
        let syntax = |message: String| Reject::new(Cause::Syntax, message);
        if row == self.header.raw {
            return Err(syntax("the header is repeated here; load the files without joining them".into()).into());
        }
        let (width, delimiter) = (self.header.width, char::from(self.header.delimiter));
        let fields = self.splitter.split(utf8(row)?, width).map_err(syntax)?;
        if fields.count != width {
            let advice = if fields.count > width {
                format!("put a value that holds {delimiter:?} in double quotes")
            } else {
                "write every field, even an empty one, and put a value that holds a line break in double quotes".into()
            };
            let count = fields.count;
            return Err(syntax(format!("the header has {width} fields and this row has {count}; {advice}")).into());
        }
        let mut slots = self.mapping.projection.empty_slots();
        for (slot, position) in slots.iter_mut().zip(&self.header.positions) {
            *slot = position.map(|position| fields.get(position).map_or(Datum::Null, |text| Datum::Text(text.into())));
        }
        self.mapping.record(&slots, now)
    }
}
