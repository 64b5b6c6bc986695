//! Values of Debezium that would fit their column as they stand, and be wrong.
//!
//! | Sent | May be | Settled by |
//! |---|---|---|
//! | `-1`, from MySQL | the largest `BIGINT UNSIGNED` | the source's type in the schema, or `unsigned` |
//! | `"1234"`, with no schema | a decimal in Base64 | `scale` and `encoding`, or `decimals` |
//! | 24 hours or more, from an `interval` | days or months | `fixed-length` |
//! | bits | bytes, a number or digits | the column's type |
//! | null for an array, in a partial row | a large array that has not changed | `null-arrays` |
//! | `__toasted`, in a partial row | a placeholder under another name | `placeholder` |
//! | a column's default | NULL | `defaults-are-real` |

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bigdecimal::num_bigint::BigUint;
use serde_json::Value;

use super::columns::{Kind, SourceColumns};
use super::{logical, placeholder};
use crate::spell::{MICROS, MILLIS, NANOS};
use lastword_core::config::{NullArrays, StreamSettings};
use lastword_core::mapping::projection::{Slots, fold};
use lastword_core::mapping::{Mapping, SEND_WHOLE_ROWS};
use lastword_core::model::{Cause, CqlType, Datum, Encoding, Reason, Reject, Unit, ValueOptions, time};

/// What is known of where a row comes from.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// `None` if the message has no schema.
    pub columns: Option<&'a SourceColumns>,
    pub connector: Option<&'a str>,
    pub from_debezium: bool,
}

/// A field that feeds a column.
struct Fed {
    slot: usize,
    name: String,
    /// The folded name of the source's column.
    source: String,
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

pub struct Doubts {
    fed: Vec<Fed>,
    decimals_are_text: bool,
    null_arrays: Option<NullArrays>,
    knows_placeholder: bool,
    defaults_are_real: bool,
}

impl Doubts {
    pub fn new(mapping: &Mapping) -> Self {
        let stream: Option<&StreamSettings> = mapping.stream.as_ref();
        let unsigned = stream.and_then(|stream| stream.unsigned.as_ref());
        let fed = (0..mapping.projection.empty_slots().len()).filter_map(|slot| {
            let (ty, options) = mapping.columns_of(slot).next()?;
            let name = mapping.projection.name(slot);
            let source = fold(name.strip_prefix("$key.").unwrap_or(name).split('.').next()?);
            Some(Fed {
                slot,
                name: name.to_owned(),
                ty: ty.clone(),
                options: options.clone(),
                is_key: mapping.key_slots().any(|key| key == slot),
                unsigned: unsigned.map(|fields| fields.iter().any(|field| fold(field) == source)),
                source: Some(source).filter(|source| !source.starts_with('$'))?,
            })
        });
        Self {
            fed: fed.collect(),
            decimals_are_text: stream.is_some_and(|stream| stream.decimals.is_some()),
            null_arrays: stream.and_then(|stream| stream.null_arrays),
            knows_placeholder: stream.is_some_and(|stream| stream.placeholder.is_some()),
            defaults_are_real: stream.is_some_and(|stream| stream.defaults_are_real),
        }
    }

    /// Respells the values whose meaning is known, and finds those whose meaning is not.
    pub fn settle(&self, slots: &mut Slots<'_>, withheld: &[usize], context: Context<'_>) -> Faults {
        let mut faults = Faults::default();
        for fed in self.fed.iter().filter(|fed| !withheld.contains(&fed.slot)) {
            let Some(datum) = &mut slots[fed.slot] else { continue };
            match self.respell(fed, datum, context) {
                Ok(None) => {}
                Ok(Some(text)) => *datum = Datum::Text(text.into()),
                Err(fault) => {
                    let (first, cause) =
                        if fed.is_key { (&mut faults.key, Cause::Key) } else { (&mut faults.data, Cause::Value) };
                    let reason = Reason::of_value(datum.as_text().unwrap_or_default(), fault);
                    first.get_or_insert_with(|| Reject::in_field(cause, &fed.name, reason));
                }
            }
        }
        faults
    }

    fn respell(&self, fed: &Fed, datum: &Datum<'_>, context: Context<'_>) -> Result<Option<String>, &'static str> {
        let kind = || context.columns.and_then(|columns| columns.kind(&fed.source));
        let is_bare = context.from_debezium && context.columns.is_none();
        match datum {
            Datum::Number(digits) if matches!(fed.ty, CqlType::Timestamp | CqlType::Date | CqlType::Time) => {
                Ok(digits.parse().ok().filter(|_| is_bare).and_then(|count| fed.edge(count)).map(str::to_owned))
            }
            Datum::Number(digits) if digits.starts_with('-') => {
                let Ok(number) = digits.parse::<i64>() else { return Ok(None) };
                let is_wide = matches!(fed.ty, CqlType::BigInt | CqlType::VarInt | CqlType::Decimal | CqlType::Text);
                let may_wrap = matches!(context.connector, Some("mysql" | "mariadb"));
                match (fed.unsigned, kind()) {
                    (Some(true), _) | (_, Some(Kind::Unsigned)) => Ok(Some(number.cast_unsigned().to_string())),
                    (None, kind) if may_wrap && (kind == Some(Kind::Long) || (is_bare && is_wide)) => {
                        Err("may be a large BIGINT UNSIGNED, which Debezium sends as negative; list such fields in \
                             `unsigned` in the stream section, or set unsigned = [] if there are none")
                    }
                    _ => Ok(None),
                }
            }
            Datum::Text(text) if is_bare && !self.decimals_are_text && fed.may_be_base64(text) => {
                Err("may be a decimal in Base64, as Debezium sends one by default; turn on the converter's schemas, \
                     or set `scale` and `encoding`, or set decimals = \"string\" in the stream section if it is digits")
            }
            Datum::Text(text) if fed.ty == CqlType::Duration && !fed.options.fixed_length => {
                let nanos = text.strip_suffix("ns").and_then(|nanos| nanos.parse::<i128>().ok());
                if nanos.is_some_and(|nanos| nanos.unsigned_abs() >= time::NANOS_PER_DAY.unsigned_abs().into())
                    && kind() == Some(Kind::Interval)
                {
                    return Err("may be days or months, which Debezium has counted as hours; give the connector \
                                interval.handling.mode=string, or set fixed-length = true for the column");
                }
                Ok(None)
            }
            Datum::Text(text) if text.starts_with("\\x") => match kind() {
                Some(Kind::Bits(length)) => bits(&text[2..], length, fed).map(Some),
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    /// For a row that may lack large values: adds the slots whose null stands for one. An error is why that cannot be
    /// known.
    pub fn find_unmarked(
        &self,
        slots: &Slots<'_>,
        withheld: &mut Vec<usize>,
        context: Context<'_>,
    ) -> Result<(), String> {
        for Fed { slot, name, .. } in self.fed.iter().filter(|fed| fed.may_be_unchanged(slots, context)) {
            match self.null_arrays {
                Some(NullArrays::Null) => {}
                Some(NullArrays::Unchanged) => withheld.push(*slot),
                None => {
                    return Err(format!(
                        "`{name}` is null, which Debezium also sends for a large value of its type that an update left \
                         alone; {SEND_WHOLE_ROWS}. Or set null-arrays in the stream section: \"unchanged\" if no update \
                         makes such a value null, or \"null\" if none is large"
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
        let is_like =
            |fed: &&Fed| matches!(&slots[fed.slot], Some(Datum::Text(text)) if placeholder::looks_like_one(text));
        let Fed { name, .. } =
            self.fed.iter().filter(is_like).find(|fed| !self.knows_placeholder && !withheld.contains(&fed.slot))?;
        Some(format!(
            "`{name}` looks like a placeholder for a large value that has not changed; set `placeholder` in the stream \
             section to the connector's unavailable.value.placeholder, even if that is the default"
        ))
    }

    /// Why a row cannot be trusted whose converter is seen to send defaults in place of NULL.
    pub fn replaced_null(&self, slots: &Slots<'_>, columns: &SourceColumns) -> Option<String> {
        let Fed { name, .. } = self.fed.iter().filter(|fed| !self.defaults_are_real && !fed.is_key).find(|fed| {
            let value = || match slots[fed.slot].as_ref()? {
                Datum::Text(text) => Some(Value::from(&**text)),
                other => serde_json::from_str(other.as_text()?).ok(),
            };
            columns.defaults.may_replace_null(&fed.source, value)
        })?;
        Some(format!(
            "`{name}` may be NULL at the source, as the converter sends a column's default in place of that; give the \
             JSON converter replace.null.with.default=false, or the Avro converter ignore.default.for.nullables=true. \
             If no column that has a default is ever NULL, set defaults-are-real = true in the stream section"
        ))
    }
}

impl Fed {
    /// The name of a count that is no day or time: `infinity`, `-infinity` or `24:00:00`.
    fn edge(&self, count: i64) -> Option<&'static str> {
        let per_second = match self.options.time.unit? {
            Unit::Day => return logical::infinite_day(count),
            Unit::S | Unit::Serial | Unit::Serial1904 => return None,
            Unit::Ms => MILLIS,
            Unit::Us => MICROS,
            Unit::Ns => NANOS,
        };
        if self.ty == CqlType::Time {
            return (count == 86_400 * per_second).then_some("24:00:00");
        }
        logical::infinite_time(count, per_second)
    }

    fn may_be_base64(&self, text: &str) -> bool {
        use CqlType::*;
        matches!(self.ty, Decimal | VarInt | BigInt | Int | SmallInt | Double | Float)
            && self.options.encoding.is_none()
            && text != "Infinity"
            && STANDARD.decode(text).is_ok_and(|bytes| !bytes.is_empty())
    }

    /// Debezium has a placeholder for arrays of text, JSON, bytes, `int4`, `int8`, `date` and `uuid` alone.
    fn may_be_unchanged(&self, slots: &Slots<'_>, context: Context<'_>) -> bool {
        use CqlType::*;
        if self.is_key || !matches!(slots[self.slot], Some(Datum::Null)) {
            return false;
        }
        let is_unmarked = || {
            self.ty.has(&[Decimal, VarInt, Double, Float, SmallInt, TinyInt, Boolean, Timestamp, Time, Duration, Inet])
        };
        match context.columns.map(|columns| columns.kind(&self.source)) {
            Some(Some(Kind::Unmarked)) => true,
            Some(kind) => kind == Some(Kind::Texts) && is_unmarked(),
            // A list of `int` may be fed by a `smallint[]`.
            None => {
                matches!(self.ty, List { .. } | Set { .. } | Vector { .. })
                    && (is_unmarked() || self.ty.has(&[Int, BigInt]))
            }
        }
    }
}

/// Bits, from hex with the high byte first, as a column of this type takes them.
fn bits(hex: &str, length: Option<usize>, fed: &Fed) -> Result<String, &'static str> {
    let number = BigUint::parse_bytes(hex.as_bytes(), 16).unwrap_or_default();
    let padded = |digits: String, length: usize| "0".repeat(length.saturating_sub(digits.len())) + &digits;
    match (&fed.ty, length) {
        (CqlType::Blob, Some(length)) => Ok(format!("\\x{}", padded(number.to_str_radix(16), 2 * length.div_ceil(8)))),
        (CqlType::Text | CqlType::Ascii, Some(length)) => Ok(padded(number.to_str_radix(2), length)),
        (CqlType::Blob | CqlType::Text | CqlType::Ascii, None) => {
            Err("is bits of varying length, and Debezium does not say how many; use a varint column")
        }
        _ if fed.options.encoding == Some(Encoding::Bits) => Ok(number.to_str_radix(2)),
        _ => Ok(number.to_string()),
    }
}
