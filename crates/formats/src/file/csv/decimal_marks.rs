//! Refuses a column that has both a decimal point and a decimal comma.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use lastword_core::model::{DecimalMark, NumberMarks, value};

/// The decimal marks that one column of one file has had. All the threads that read the file share it.
#[derive(Debug, Default)]
pub struct SeenMarks(AtomicU8);

impl SeenMarks {
    pub fn check(&self, text: &str, marks: NumberMarks) -> Result<(), String> {
        const BOTH: u8 = 0b11;
        let bit = match value::decimal_mark(text, marks) {
            None => return Ok(()),
            Some(DecimalMark::Point) => 0b01,
            Some(DecimalMark::Comma) => 0b10,
        };
        if self.0.load(Relaxed) == bit || self.0.fetch_or(bit, Relaxed) | bit != BOTH {
            return Ok(());
        }
        Err("has a decimal point in some rows and a decimal comma in others, so 1.234 could be either; \
             set `decimal-mark` to \".\" or \",\""
            .into())
    }
}
