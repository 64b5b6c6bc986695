//! CQL values: from a source's spelling to wire bytes, from wire bytes to JSON, and their order.
//!
//! A value is converted once. The CSV cell `[3, 1, 3]` for a `set<tinyint>` becomes
//!
//! ```text
//! 00000002   00000001 01   00000001 03
//! count      length   1    length   3
//! ```
//!
//! which is what Cassandra would answer with, so those bytes are staged, compared and sent as they are.

mod composite;
mod duration;
mod edges;
mod json;
mod literal;
mod notation;
mod number;
mod order;
#[cfg(any(test, feature = "samples"))]
pub mod samples;
mod scalar;
#[cfg(test)]
mod tests;
mod wire;

pub use json::to_json;
pub use notation::decimal_mark;
pub use number::SINGLE_PRECISION;
pub use order::{order, same};
pub use wire::{DATE_BIAS, has_parts};

use super::{
    CqlType, Datum, DecimalMark, Dialect, Encoding, Marks, Notation, OnInvalid, Reason, ValueOptions, extended,
};

/// How many collections, tuples, user types and vectors may lie one inside the other.
const MAX_NESTING: usize = 64;

/// How large a value with parts may grow: `{}` is two characters, and a user type has four bytes for each field.
const MAX_MEBIBYTES: usize = 64;

/// Appends the wire form of `datum`, with no length before it, and answers whether there was a value.
///
/// After a null or an error `out` is as it was. An error gives the cause and the remedy, but not the field.
pub fn encode(datum: &Datum, ty: &CqlType, options: &ValueOptions, out: &mut Vec<u8>) -> Result<bool, Reason> {
    if let Datum::Wire(bytes) = datum {
        out.extend_from_slice(bytes);
        return Ok(true);
    }
    let start = out.len();
    let notation = if let Datum::Field(_, notation) = datum { *notation } else { Notation::default() };
    Encoder { options, notation, start, depth: 0, hive_level: 0 }.value(datum, ty, out).or_else(|fault| {
        out.truncate(start);
        if options.on_invalid == OnInvalid::Null { Ok(false) } else { Err(fault) }
    })
}

/// How many cells Cassandra stores for a value: one for each element, unless it is frozen.
pub fn cell_count(bytes: &[u8], ty: &CqlType) -> usize {
    if !ty.is_multi_cell() {
        return 1;
    }
    let parts = wire::Parts::new(bytes, ty).filter(|(part, _)| part.is_some()).count();
    if matches!(ty, CqlType::Map { .. }) { parts / 2 } else { parts }
}

/// The parts of a collection, tuple, user type or vector, a map's keys and values in turn; `None` if it is damaged.
pub fn parts<'a>(bytes: &'a [u8], ty: &'a CqlType) -> Option<Vec<Option<&'a [u8]>>> {
    let mut parts = wire::Parts::new(bytes, ty);
    Some(parts.by_ref().map(|(part, _)| part).collect()).filter(|_| parts.is_finished())
}

/// A user's text as a message shows it: in backquotes, on one line, and cut short if it is long.
///
/// For a name, or for what the reader has typed. A row's value goes into a [`Reason`].
pub fn excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 60;
    let mut shown = String::from('`');
    let mut characters = text.chars();
    for character in characters.by_ref().take(MAX_CHARACTERS) {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown + if characters.next().is_some() { "...`" } else { "`" }
}

/// A column's settings, where its value starts in the buffer, and how deep inside it the conversion is.
#[derive(Clone, Copy)]
struct Encoder<'a> {
    options: &'a ValueOptions,
    notation: Notation,
    start: usize,
    depth: usize,
    /// How many of Hive's separators the values around this one have used.
    hive_level: usize,
}

impl Encoder<'_> {
    fn value(self, datum: &Datum, ty: &CqlType, out: &mut Vec<u8>) -> Result<bool, Reason> {
        if out.len() - self.start > MAX_MEBIBYTES << 20 {
            return Err(format!("the value grows past {MAX_MEBIBYTES} MiB, which is the limit").into());
        }
        let Some(text) = datum.as_text() else { return Ok(false) };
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
        if text.is_empty() && !self.has_empty_spelling(ty) {
            return Ok(false);
        }
        if is_text && self.options.is_key && !self.options.as_json && matches!(datum, Datum::Json(_)) {
            let fault = "is an array or an object, and this is a key column of text; feed it from a field that holds \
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
            let json = literal::respell(text, ty, notation.dialect)?;
            Self { notation, depth: self.depth + 1, ..self }.composite(json.as_deref().unwrap_or(text), ty, out)?;
        }
        Ok(true)
    }

    fn scalar(self, text: &str, quoted: bool, ty: &CqlType, out: &mut Vec<u8>) -> Result<(), String> {
        if matches!(ty, CqlType::Blob) {
            return scalar::blob(text, self.blob_encoding(), out);
        }
        let start = out.len();
        let written = match notation::may_respell(ty, self.notation) {
            true => scalar::encode(&notation::respell(text, ty, self.notation)?, quoted, ty, self.options, out),
            false => scalar::encode(text, quoted, ty, self.options, out),
        };
        let Err(fault) = written else { return Ok(()) };
        // A number of JSON, Parquet or Avro has no marks between its thousands.
        let marks = if quoted { self.notation.marks } else { Marks::Stated(DecimalMark::Point) };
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

    fn has_empty_spelling(self, ty: &CqlType) -> bool {
        match ty {
            CqlType::Text | CqlType::Ascii => true,
            CqlType::Blob => self.blob_encoding().is_some(),
            CqlType::Duration => self.notation.dialect == Dialect::Dsbulk,
            CqlType::List { .. } | CqlType::Set { .. } | CqlType::Map { .. } => self.notation.dialect == Dialect::Hive,
            _ => false,
        }
    }
}
