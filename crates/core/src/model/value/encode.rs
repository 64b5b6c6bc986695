//! One field to the wire form of its column's type.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::{json, literal, notation, scalar, wire};
use crate::model::{
    CqlType, Datum, DecimalMark, Dialect, Encoding, Notation, NumberMarks, OnInvalid, Reason, ValueOptions, extended,
};

/// How many collections, tuples, user types and vectors may lie one inside the other.
const MAX_NESTING: usize = 64;

/// How large a value with parts may grow: `{}` is two characters, and a user type has four bytes for each field.
pub(super) const MAX_MEBIBYTES: usize = 64;

/// Appends the wire form of `datum`, with no length before it, and answers whether there was a value.
///
/// After a null or an error `out` is as it was. An error gives the cause and the remedy, but not the field.
#[inline]
pub fn encode(datum: &Datum, ty: &CqlType, options: &ValueOptions, out: &mut Vec<u8>) -> Result<bool, Reason> {
    // The commonest values are the same under every setting, and take a short way.
    match (datum, ty) {
        (Datum::Wire(bytes), _) => out.extend_from_slice(bytes),
        (Datum::Text(text), CqlType::Text) => out.extend_from_slice(text.as_bytes()),
        (Datum::Field(text, notation), CqlType::Text) if notation.dialect != Dialect::Cqlsh => {
            out.extend_from_slice(text.as_bytes());
        }
        (Datum::Field(text, _) | Datum::Number(text), CqlType::Int)
            if let (None, Ok(number)) = (options.encoding, text.parse::<i32>()) =>
        {
            out.extend_from_slice(&number.to_be_bytes());
        }
        (Datum::Field(text, _) | Datum::Number(text), CqlType::BigInt)
            if let (None, Ok(number)) = (options.encoding, text.parse::<i64>()) =>
        {
            out.extend_from_slice(&number.to_be_bytes());
        }
        _ => return convert(datum, ty, options, out),
    }
    Ok(true)
}

fn convert(datum: &Datum, ty: &CqlType, options: &ValueOptions, out: &mut Vec<u8>) -> Result<bool, Reason> {
    let of_typed_time = match options.time.for_datum(datum) {
        Cow::Owned(time) => Some(ValueOptions { time, ..options.clone() }),
        Cow::Borrowed(_) => None,
    };
    let (options, start) = (of_typed_time.as_ref().unwrap_or(options), out.len());
    let notation = if let Datum::Field(_, notation) = datum { *notation } else { Notation::default() };
    Encoder { notation, start, ..Encoder::new(options) }.value(datum, ty, out).or_else(|fault| {
        out.truncate(start);
        if options.on_invalid == OnInvalid::Null { Ok(false) } else { Err(fault) }
    })
}

/// The reverse of [`to_json`](super::to_json), also for the stored values that no field gives. `None` is a null.
pub fn from_stored_json(json: &RawValue, ty: &CqlType) -> Result<Option<Vec<u8>>, Reason> {
    let (options, mut bytes) = (ValueOptions::default(), Vec::new());
    let encoder = Encoder { is_stored: true, ..Encoder::new(&options) };
    let has_value = encoder.value(&encoder.datum(json)?, ty, &mut bytes)?;
    Ok(has_value.then_some(bytes))
}

/// A column's settings, where its value starts in the buffer, and how deep inside it the conversion is.
#[derive(Clone, Copy)]
pub(super) struct Encoder<'a> {
    pub options: &'a ValueOptions,
    pub notation: Notation,
    pub start: usize,
    pub depth: usize,
    /// How many of Hive's separators the values around this one have used.
    pub hive_level: usize,
    /// Whether the text is that of a stored value, and not a source's field.
    pub is_stored: bool,
}

impl<'a> Encoder<'a> {
    pub fn new(options: &'a ValueOptions) -> Self {
        Self { options, notation: Notation::default(), start: 0, depth: 0, hive_level: 0, is_stored: false }
    }

    pub fn value(self, datum: &Datum, ty: &CqlType, out: &mut Vec<u8>) -> Result<bool, Reason> {
        if out.len() - self.start > MAX_MEBIBYTES << 20 {
            return Err(format!("the value grows past {MAX_MEBIBYTES} MiB, which is the limit").into());
        }
        let Some(text) = datum.as_text() else { return Ok(false) };
        if self.is_stored
            && let Some(bytes) = json::stored_bytes(text, ty)
        {
            out.extend(bytes);
            return Ok(true);
        }
        if matches!(datum, Datum::Json(_))
            && let Some(bytes) = extended::legacy_uuid(text)
        {
            if matches!(ty, CqlType::Uuid | CqlType::TimeUuid) && self.options.encoding.is_none() {
                let fault = "is a UUID of subtype 3, whose byte order depends on the driver that wrote it; set \
                             `encoding = \"hex\"` if the bytes are in order, as Python's are, or use a blob column";
                return Err(Reason::of_value(text, fault));
            }
            return self.value(&Datum::Text(bytes.into()), ty, out);
        }
        let is_text = matches!(ty, CqlType::Text | CqlType::Ascii);
        // Hive puts no brackets around the parts of a value, so a blank at its edge belongs to a part.
        let has_hive_parts = self.notation.dialect == Dialect::Hive && wire::has_parts(ty);
        let text = if is_text || has_hive_parts { text } else { text.trim() };
        if text.is_empty() && !self.has_empty_value(ty) {
            return Ok(false);
        }
        if is_text && self.options.is_key && !self.options.as_json && matches!(datum, Datum::Json(_)) {
            let fault = "is an array or an object, and this is a key column of text; map it from a field that holds \
                one value, or set `as-json = true` for the column if the key is to be that JSON";
            return Err(Reason::of_value(text, fault));
        }
        if is_text
            && matches!(datum, Datum::Json(_))
            && extended::may_be_canonical(text)
            && let Some(relaxed) = extended::relaxed(text)
        {
            return self.value(&Datum::Text(relaxed.into()), ty, out);
        }
        if !wire::has_parts(ty) {
            let quoted = matches!(datum, Datum::Text(_) | Datum::Field(..));
            self.scalar(text, quoted, ty, out).map_err(|fault| Reason::of_value(text, fault))?;
        } else if self.depth == MAX_NESTING {
            return Err(format!("the value is nested more than {MAX_NESTING} deep, which is the limit").into());
        } else if has_hive_parts {
            let json = literal::hive(text, ty, self.hive_level)?;
            let hive_level = self.hive_level + if matches!(ty, CqlType::Map { .. }) { 2 } else { 1 };
            Self { depth: self.depth + 1, hive_level, ..self }.composite(&json, ty, out)?;
        } else if text == "null" || (text == "NULL" && self.notation.dialect == Dialect::Dsbulk) {
            return Ok(false);
        } else {
            // Among parts a comma is a separator, so numbers have a point.
            let notation = Notation { dialect: self.notation.dialect, ..Notation::default() };
            let json = literal::normalize(text, ty, notation.dialect)?;
            Self { notation, depth: self.depth + 1, ..self }.composite(json.as_deref().unwrap_or(text), ty, out)?;
        }
        Ok(true)
    }

    fn scalar(self, text: &str, quoted: bool, ty: &CqlType, out: &mut Vec<u8>) -> Result<(), String> {
        if matches!(ty, CqlType::Blob) {
            return scalar::blob(text, self.blob_encoding(), out);
        }
        let start = out.len();
        let written = if notation::may_normalize(ty, self.notation) {
            scalar::encode(&notation::normalize(text, ty, self.notation)?, quoted, ty, self.options, out)
        } else {
            scalar::encode(text, quoted, ty, self.options, out)
        };
        let Err(fault) = written else { return Ok(()) };
        // A number of JSON, Parquet or Avro has no marks between its thousands.
        let marks = if quoted { self.notation.marks } else { NumberMarks::Stated(DecimalMark::Point) };
        let plain = notation::evident_number(text, ty, marks);
        let plain = plain.filter(|plain| plain != text && self.options.encoding.is_none()).ok_or(fault)?;
        out.truncate(start);
        scalar::encode(&plain, quoted, ty, self.options, out)
    }

    fn blob_encoding(self) -> Option<Encoding> {
        self.options.encoding.or(match self.notation.dialect {
            Dialect::Dsbulk | Dialect::Hive => Some(Encoding::Base64),
            Dialect::Sqlserver | Dialect::Redshift => Some(Encoding::Hex),
            _ => None,
        })
    }

    fn has_empty_value(self, ty: &CqlType) -> bool {
        match ty {
            CqlType::Text | CqlType::Ascii => true,
            CqlType::Blob => self.blob_encoding().is_some(),
            CqlType::Duration => self.notation.dialect == Dialect::Dsbulk,
            CqlType::List { .. } | CqlType::Set { .. } => self.notation.dialect == Dialect::Hive,
            CqlType::Map { .. } => matches!(self.notation.dialect, Dialect::Hive | Dialect::Postgres),
            _ => false,
        }
    }
}
