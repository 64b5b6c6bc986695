//! A setting's expression, and what is known of the fields that it reads.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::expression::Expression;
use crate::model::{Datum, Reason, Reject};

#[derive(Debug)]
pub struct Computed {
    /// Such as `where` or `columns.email`.
    pub setting: String,
    pub expression: Expression,
}

impl Computed {
    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.expression.inputs().iter().map(|input| input.slot)
    }

    #[inline]
    pub fn has_all_fields(&self, slots: &[Option<Datum<'_>>]) -> bool {
        self.slots().all(|slot| slots[slot].is_some())
    }

    pub fn test(&self, slots: &[Option<Datum<'_>>]) -> Result<Option<bool>, Reject> {
        self.expression.test(slots).map_err(|reject| self.blame(reject))
    }

    pub fn encode(&self, slots: &[Option<Datum<'_>>], out: &mut Vec<u8>) -> Result<bool, Reject> {
        self.expression.encode(slots, out).map_err(|reject| self.blame(reject))
    }

    fn blame(&self, reject: Reject) -> Reject {
        Reject { message: reject.message.within(&Reason::from(format!("in `{}`", self.setting))), ..reject }
    }
}

/// A field that an expression reads. Threads share the flags.
#[derive(Debug)]
pub struct ExpressionField {
    pub slot: usize,
    pub setting: String,
    /// Whether the expression says what its lack means, as by `IS NULL`.
    pub is_optional: bool,
    seen: AtomicBool,
    missed: AtomicBool,
    not_in_a_header: AtomicBool,
}

impl ExpressionField {
    pub fn new(slot: usize, setting: &str) -> Self {
        Self {
            slot,
            setting: setting.to_owned(),
            is_optional: false,
            seen: false.into(),
            missed: false.into(),
            not_in_a_header: false.into(),
        }
    }

    #[inline]
    pub fn observe(&self, slots: &[Option<Datum<'_>>]) {
        if !self.seen.load(Relaxed) && slots[self.slot].is_some() {
            self.seen.store(true, Relaxed);
        }
    }

    /// Notes that a record lacked the field when the expression was needed.
    pub fn note_missed(&self) {
        if !self.missed.load(Relaxed) {
            self.missed.store(true, Relaxed);
        }
    }

    /// Notes that a file names its fields, and not this one.
    pub fn note_not_in_header(&self) {
        self.not_in_a_header.store(true, Relaxed);
    }

    pub fn is_seen(&self) -> bool {
        self.seen.load(Relaxed)
    }

    /// Whether it has been needed, and some file's header lacks it.
    pub fn is_lacking_in_a_file(&self) -> bool {
        self.missed.load(Relaxed) && self.not_in_a_header.load(Relaxed)
    }

    /// Whether it has been needed, and no record has had it.
    pub fn is_unknown(&self) -> bool {
        self.missed.load(Relaxed) && !self.seen.load(Relaxed)
    }
}
