//! Values of Debezium that would fit their column as they stand, and be wrong.
//!
//! | Sent | May be | Settled by |
//! |---|---|---|
//! | `-1`, from MySQL | the largest `BIGINT UNSIGNED` | the source's type in the schema, or `unsigned` |
//! | `"1234"`, with no schema | a decimal in Base64 | `scale` and `encoding`, or `decimals` |
//! | 24 hours or more, from an `interval` | days or months | `fixed-length` |
//! | `[Ljava.lang.String;@49f01ccc`, in an array | a row of an array of two dimensions | nothing: the values are lost |
//! | bits | bytes, a number or digits | the column's type |
//! | null for an array, in a partial row | a large array that has not changed | `null-arrays` |
//! | `__toasted`, in a partial row | a placeholder under another name | `placeholder` |
//! | a column's default | NULL | `defaults-are-real` |

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bigdecimal::num_bigint::BigUint;
use serde_json::Value;
use serde_json::value::RawValue;

use super::columns::{Kind, SourceColumns};
use super::envelope::POSTGRESQL;
use super::{logical, placeholder};
use crate::json_text::{self, MICROS, MILLIS, NANOS};
use lastword_core::config::{NullArrays, StreamSettings};
use lastword_core::mapping::projection::{Slots, fold};
use lastword_core::mapping::unsigned::{names_field, source_column};
use lastword_core::mapping::{Mapping, SEND_WHOLE_ROWS};
use lastword_core::model::{Cause, CqlType, Datum, Encoding, Reason, Reject, Unit, ValueOptions, time, value};

/// What is known of where a row comes from.
#[derive(Clone, Copy)]
pub struct Provenance<'a> {
    /// `None` if the message has no schema.
    pub columns: Option<&'a SourceColumns>,
    pub connector: Option<&'a str>,
    pub from_debezium: bool,
}

/// A field that is mapped to a column.
#[derive(Clone)]
struct MappedField {
    slot: usize,
    name: String,
    /// The folded names that the source's column may have.
    sources: Vec<String>,
    ty: CqlType,
    options: ValueOptions,
    is_key: bool,
    /// `None` if the settings do not say.
    unsigned: Option<bool>,
}

/// The first value of a row that cannot be trusted, in the key and outside it.
#[derive(Default)]
pub struct Faults {
    pub key: Option<Reject>,
    pub data: Option<Reject>,
}

#[derive(Clone)]
pub struct ValueGuards {
    fields: Vec<MappedField>,
    decimals_are_text: bool,
    null_arrays: Option<NullArrays>,
    knows_placeholder: bool,
    defaults_are_real: bool,
}

impl ValueGuards {
    pub fn new(mapping: &Mapping) -> Self {
        let stream: Option<&StreamSettings> = mapping.stream();
        let unsigned = stream.and_then(|stream| stream.unsigned.as_ref());
        let fields = (0..mapping.projection().empty_slots().len()).filter_map(|slot| {
            let (ty, options) = mapping.columns_of(slot).next()?;
            let name = mapping.projection().name(slot);
            let aliases = mapping.projection().aliases(slot);
            let sources =
                aliases.iter().map(|name| fold(source_column(name))).filter(|source| !source.starts_with('$'));
            Some(MappedField {
                slot,
                name: name.to_owned(),
                ty: ty.clone(),
                options: options.clone(),
                is_key: mapping.key_slots().any(|key| key == slot),
                unsigned: unsigned
                    .map(|fields| fields.iter().any(|listed| aliases.iter().any(|name| names_field(listed, name)))),
                sources: Some(Vec::from_iter(sources)).filter(|sources| !sources.is_empty())?,
            })
        });
        Self {
            fields: fields.collect(),
            decimals_are_text: stream.is_some_and(|stream| stream.decimals.is_some()),
            null_arrays: stream.and_then(|stream| stream.null_arrays),
            knows_placeholder: stream.is_some_and(|stream| stream.placeholder.is_some()),
            defaults_are_real: stream.is_some_and(|stream| stream.defaults_are_real),
        }
    }

    /// Rewrites the values whose meaning is known, and finds those whose meaning is not.
    pub fn check(&self, slots: &mut Slots<'_>, withheld: &[usize], provenance: Provenance<'_>) -> Faults {
        let mut faults = Faults::default();
        for field in self.fields.iter().filter(|field| !withheld.contains(&field.slot)) {
            let Some(datum) = &mut slots[field.slot] else { continue };
            match self.normalize(field, &field.ty, datum, provenance) {
                Ok(None) => {}
                Ok(Some(text)) => *datum = Datum::Text(text.into()),
                Err(fault) => {
                    let (first, cause) =
                        if field.is_key { (&mut faults.key, Cause::Key) } else { (&mut faults.data, Cause::Value) };
                    let reason = Reason::of_value(datum.as_text().unwrap_or_default(), fault);
                    first.get_or_insert_with(|| Reject::in_field(cause, &field.name, reason));
                }
            }
        }
        faults
    }

    /// `ty` is the column's type, or that of its elements where `datum` is one of them.
    fn normalize(
        &self,
        field: &MappedField,
        ty: &CqlType,
        datum: &Datum<'_>,
        provenance: Provenance<'_>,
    ) -> Result<Option<String>, &'static str> {
        let kind = || provenance.columns.and_then(|columns| field.kind(columns));
        let is_bare = provenance.from_debezium && provenance.columns.is_none();
        match datum {
            Datum::Number(digits) if matches!(ty, CqlType::Timestamp | CqlType::Date | CqlType::Time) => {
                Ok(digits.parse().ok().filter(|_| is_bare).and_then(|count| field.edge(ty, count)).map(str::to_owned))
            }
            Datum::Number(_) if is_bare && *ty == CqlType::Duration => {
                Err("is a count whose unit only a schema tells; turn on the converter's schemas, or for an interval \
                     give the connector interval.handling.mode=string")
            }
            Datum::Json(array) if provenance.from_debezium && has_java_array_names(array.get()) => {
                Err("is an array of several dimensions, whose values Debezium does not send; keep it in a column of \
                     another type at the source, such as jsonb")
            }
            Datum::Json(array) if is_bare || kind() == Some(Kind::Intervals) => {
                self.normalize_elements(field, ty, array.get(), provenance)
            }
            Datum::Number(digits) if digits.starts_with('-') => {
                let Ok(number) = digits.parse::<i64>() else { return Ok(None) };
                let is_wide = holds_64_bits(ty);
                let may_wrap = matches!(provenance.connector, Some("mysql" | "mariadb"));
                match (field.unsigned, kind()) {
                    (Some(true), _) | (_, Some(Kind::Unsigned)) => Ok(Some(number.cast_unsigned().to_string())),
                    (None, kind) if may_wrap && (kind == Some(Kind::Long) || (is_bare && is_wide)) => {
                        Err("may be a large BIGINT UNSIGNED, which Debezium sends as negative; list such fields in \
                             `unsigned` in the stream section, or set unsigned = [] if there are none")
                    }
                    _ => Ok(None),
                }
            }
            Datum::Text(text) if is_bare && !self.decimals_are_text && field.may_be_base64(ty, text) => {
                Err("may be a decimal in Base64, as Debezium sends one by default; turn on the converter's schemas, \
                     or set `scale` and `encoding`, or set decimals = \"string\" in the stream section if it is digits")
            }
            Datum::Text(text) if *ty == CqlType::Duration && !field.options.fixed_length => {
                let nanos = text.strip_suffix("ns").and_then(|nanos| nanos.parse::<i128>().ok());
                if nanos.is_some_and(|nanos| nanos.unsigned_abs() >= time::NANOS_PER_DAY.unsigned_abs().into())
                    && matches!(kind(), Some(Kind::Interval | Kind::Intervals))
                {
                    return Err("may be days or months, which Debezium has counted as hours; give the connector \
                                interval.handling.mode=string, or set fixed-length = true for the column");
                }
                Ok(None)
            }
            Datum::Text(text) if text.starts_with("\\x") => match kind() {
                Some(Kind::Bits(length)) => bits(&text[2..], length, field).map(Some),
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    /// Treats each element of an array as a value of its own, and answers with the new array if any has changed.
    fn normalize_elements(
        &self,
        field: &MappedField,
        ty: &CqlType,
        array: &str,
        provenance: Provenance<'_>,
    ) -> Result<Option<String>, &'static str> {
        use CqlType::*;
        let (List { element, .. } | Set { element, .. } | Vector { element, .. }) = ty else { return Ok(None) };
        // PlainJson numbers, such as those of a long vector, need no second parse.
        if !array.contains('"') && !element.has(&[Timestamp, Date, Time, Duration]) {
            return Ok(None);
        }
        let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(array) else { return Ok(None) };
        let (mut out, mut has_changed) = (String::from('['), false);
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            let Ok(datum) = Datum::from_json(item) else { return Ok(None) };
            if !value::has_parts(element) && logical::variable_decimal(item.get(), &mut out).is_some() {
                has_changed = true;
            } else if let Some(text) = self.normalize(field, element, &datum, provenance)? {
                json_text::text(&text, &mut out);
                has_changed = true;
            } else {
                out.push_str(item.get());
            }
        }
        out.push(']');
        Ok(has_changed.then_some(out))
    }

    /// Whether a field is null that may be a large value which has not changed.
    pub fn has_null_array(&self, slots: &Slots<'_>, provenance: Provenance<'_>) -> bool {
        self.fields.iter().any(|field| field.may_be_unchanged(slots, provenance))
    }

    /// Why a row cannot be trusted that puts a vector in a text column, with no schema. A later null there could not be
    /// told from that of a text, so the settings have to say which columns these are.
    pub fn undeclared_array(&self, slots: &Slots<'_>, provenance: Provenance<'_>) -> Option<String> {
        let may_be_postgresql = match provenance.connector {
            Some(name) => name == POSTGRESQL,
            None => self.takes_null_for_unchanged(),
        };
        if provenance.columns.is_some() || !may_be_postgresql || self.null_arrays == Some(NullArrays::Null) {
            return None;
        }
        let is_undeclared = |field: &&MappedField| {
            field.is_text()
                && !field.is_key
                && !field.options.as_json
                && matches!(&slots[field.slot], Some(Datum::Json(json)) if is_vector(json.get()))
        };
        let MappedField { name, .. } = self.fields.iter().find(is_undeclared)?;
        Some(format!(
            "`{name}` is a vector or an array of numbers and is mapped to a text column, so a null there may stand for \
             a large value that has not changed; turn on the converter's schemas, or set as-json = true for the \
             column"
        ))
    }

    /// For a row that may lack large values: adds the slots whose null stands for one. An error is why that cannot be
    /// known.
    pub fn find_unmarked(
        &self,
        slots: &Slots<'_>,
        withheld: &mut Vec<usize>,
        provenance: Provenance<'_>,
    ) -> Result<(), String> {
        for MappedField { slot, name, .. } in
            self.fields.iter().filter(|field| field.may_be_unchanged(slots, provenance))
        {
            match self.null_arrays {
                Some(NullArrays::Null) => {}
                Some(NullArrays::Unchanged) => withheld.push(*slot),
                None => {
                    return Err(format!(
                        "`{name}` is null, which Debezium also sends for a large value of its type that an update left \
                         alone; {SEND_WHOLE_ROWS}. Or set null-arrays in the stream section: \"unchanged\" if no update \
                         makes such a value null, or \"null\" if none is large or the source sends whole rows already"
                    ));
                }
            }
        }
        Ok(())
    }

    pub fn takes_null_for_unchanged(&self) -> bool {
        self.null_arrays == Some(NullArrays::Unchanged)
    }

    /// Why a row that may lack large values seems to have a placeholder that the settings do not name.
    pub fn unknown_placeholder(&self, slots: &Slots<'_>, withheld: &[usize]) -> Option<String> {
        let is_like = |field: &&MappedField| matches!(&slots[field.slot], Some(Datum::Text(text)) if placeholder::looks_like_one(text));
        let MappedField { name, .. } = self
            .fields
            .iter()
            .filter(is_like)
            .find(|field| !self.knows_placeholder && !withheld.contains(&field.slot))?;
        Some(format!(
            "`{name}` looks like a placeholder for a large value that has not changed; set `placeholder` in the stream \
             section to the connector's unavailable.value.placeholder, even if that is the default"
        ))
    }

    /// Why a row cannot be trusted whose converter is seen to send defaults in place of NULL.
    pub fn replaced_null(&self, slots: &Slots<'_>, columns: &SourceColumns) -> Option<String> {
        let MappedField { name, .. } =
            self.fields.iter().filter(|field| !self.defaults_are_real && !field.is_key).find(|field| {
                let value = || match slots[field.slot].as_ref()? {
                    Datum::Text(text) => Some(Value::from(&**text)),
                    other => serde_json::from_str(other.as_text()?).ok(),
                };
                field.sources.iter().any(|source| columns.defaults.may_replace_null(source, value))
            })?;
        Some(format!(
            "`{name}` may be NULL at the source, as the converter sends a column's default in place of that; give the \
             JSON converter replace.null.with.default=false, or the Avro converter ignore.default.for.nullables=true. \
             If no column that has a default is ever NULL, set defaults-are-real = true in the stream section"
        ))
    }
}

impl MappedField {
    fn kind(&self, columns: &SourceColumns) -> Option<Kind> {
        self.sources.iter().find_map(|source| columns.kind(source))
    }

    /// The name of a count that is no day or time: `infinity`, `-infinity` or `24:00:00`.
    fn edge(&self, ty: &CqlType, count: i64) -> Option<&'static str> {
        let per_second = match self.options.time.unit? {
            Unit::Day => return logical::infinite_day(count),
            Unit::S | Unit::Serial | Unit::Serial1904 => return None,
            Unit::Ms => MILLIS,
            Unit::Us => MICROS,
            Unit::Ns => NANOS,
        };
        if *ty == CqlType::Time {
            return (count == 86_400 * per_second).then_some("24:00:00");
        }
        logical::infinite_time(count, per_second)
    }

    fn is_text(&self) -> bool {
        matches!(self.ty, CqlType::Text | CqlType::Ascii)
    }

    fn may_be_base64(&self, ty: &CqlType, text: &str) -> bool {
        use CqlType::*;
        matches!(ty, Decimal | VarInt | BigInt | Int | SmallInt | Double | Float)
            && self.options.encoding.is_none()
            && text != "Infinity"
            && STANDARD.decode(text).is_ok_and(|bytes| !bytes.is_empty())
    }

    /// Debezium has a placeholder for arrays of text, JSON, bytes, `int4`, `int8`, `date` and `uuid` alone.
    fn may_be_unchanged(&self, slots: &Slots<'_>, provenance: Provenance<'_>) -> bool {
        use CqlType::*;
        if self.is_key || !matches!(slots[self.slot], Some(Datum::Null)) {
            return false;
        }
        let is_unmarked = || {
            self.ty.has(&[Decimal, VarInt, Double, Float, SmallInt, TinyInt, Boolean, Timestamp, Time, Duration, Inet])
        };
        match provenance.columns.map(|columns| self.kind(columns)) {
            Some(Some(Kind::Unmarked | Kind::Intervals)) => true,
            Some(kind) => kind == Some(Kind::Texts) && (is_unmarked() || self.options.as_json),
            None if self.is_text() => self.options.as_json,
            // A list of `int` may be filled from a `smallint[]`.
            None => {
                matches!(self.ty, List { .. } | Set { .. } | Vector { .. })
                    && (is_unmarked() || self.ty.has(&[Int, BigInt]))
            }
        }
    }
}

/// Whether a column of this type could be meant for a `BIGINT UNSIGNED`.
fn holds_64_bits(ty: &CqlType) -> bool {
    use CqlType::*;
    matches!(ty, BigInt | VarInt | Decimal | Double | Float | Text | Ascii)
}

/// Whether JSON is an array that begins with the name by which Java prints an array: a bracket for each dimension, the
/// type of its elements and a hash, as in `[Ljava.lang.String;@49f01ccc` or `[[B@7db9c16c`.
fn has_java_array_names(json: &str) -> bool {
    let first = json.strip_prefix('[').and_then(|elements| elements.trim_start().strip_prefix("\"["));
    let Some((kind, hash)) = first.and_then(|rest| rest.split('"').next()?.split_once('@')) else { return false };
    let kind = kind.trim_start_matches('[');
    let is_class = kind.starts_with('L') && kind.ends_with(';') && kind.contains('.');
    let is_primitive = ["B", "C", "D", "F", "I", "J", "S", "Z"].contains(&kind);
    (is_class || is_primitive) && u32::from_str_radix(hash, 16).is_ok()
}

/// Whether JSON is an array of numbers or booleans, a sparse vector or a geometry.
fn is_vector(json: &str) -> bool {
    match json.strip_prefix('[') {
        Some(elements) => !elements.contains('"') && elements.trim() != "]",
        None => json.contains("\"dimensions\"") || json.contains("\"wkb\""),
    }
}

/// Bits, from hex with the high byte first, as a column of this type takes them.
fn bits(hex: &str, length: Option<usize>, field: &MappedField) -> Result<String, &'static str> {
    let number = BigUint::parse_bytes(hex.as_bytes(), 16).unwrap_or_default();
    let padded = |digits: String, length: usize| "0".repeat(length.saturating_sub(digits.len())) + &digits;
    match (&field.ty, length) {
        (CqlType::Blob, Some(length)) => Ok(format!("\\x{}", padded(number.to_str_radix(16), 2 * length.div_ceil(8)))),
        (CqlType::Text | CqlType::Ascii, Some(length)) => Ok(padded(number.to_str_radix(2), length)),
        (CqlType::Blob | CqlType::Text | CqlType::Ascii, None) => {
            Err("is bits of varying length, and Debezium does not say how many; use a varint column")
        }
        _ if field.options.encoding == Some(Encoding::Bits) => Ok(number.to_str_radix(2)),
        _ => Ok(number.to_string()),
    }
}
