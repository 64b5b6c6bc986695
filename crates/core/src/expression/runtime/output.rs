//! The result of an expression as the bytes of its column.

use super::field::Field;
use super::term::{Op, Term};
use super::value::Value;
use crate::model::{CqlType, Datum, Reject, ValueOptions, value};

#[derive(Debug)]
pub enum Output {
    /// The term has the column's type.
    Typed,
    /// The term gives text, which a column of this type reads with these options.
    Read(CqlType, ValueOptions),
    /// The same bytes for every record, or NULL.
    Constant(Option<Vec<u8>>),
}

impl Output {
    pub fn write(&self, term: &Term, slots: &[Option<Datum<'_>>], out: &mut Vec<u8>) -> Result<bool, Box<Reject>> {
        match self {
            Self::Constant(bytes) => Ok(bytes.as_ref().inspect(|bytes| out.extend_from_slice(bytes)).is_some()),
            // A bare field gives exactly the bytes that it would give with no expression.
            Self::Typed
                if let Op::Field(field) = &term.op
                    && let Some(datum) = field.datum(slots).filter(|datum| !matches!(datum, Datum::Instant(_))) =>
            {
                value::encode(datum, &term.ty, &field.options, out).map_err(|reason| term.reject(reason))
            }
            Self::Typed => Ok(term.evaluate(slots)?.to_wire(&term.ty, out)),
            Self::Read(ty, options) => {
                let Value::Text(text) = term.evaluate(slots)? else { return Ok(false) };
                value::encode(&as_datum(&text, term, slots), ty, options, out).map_err(|reason| term.reject(reason))
            }
        }
    }
}

/// A CSV field that comes through whole, as from `NULLIF(price, 'n/a')`, is still written in its file's notation.
fn as_datum<'a>(text: &'a str, term: &Term, slots: &[Option<Datum<'_>>]) -> Datum<'a> {
    let mut datum = Datum::Text(text.into());
    term.any_field(&mut |field: &Field| match field.datum(slots) {
        Some(Datum::Field(whole, notation)) if whole.trim() == text.trim() => {
            datum = Datum::Field(text, *notation);
            true
        }
        _ => false,
    });
    datum
}
