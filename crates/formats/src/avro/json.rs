//! Avro values as JSON text. A union is its branch's value, and a logical type is written out.

use apache_avro::types::Value;
use itertools::Itertools;

use super::schema::{AvroSchema, Type};
use crate::json_text::{self, MICROS, MILLIS, NANOS};

/// Is offered each value whose type has a `connect.name`, with that name, and answers whether it has written it.
pub type ConnectHook<'a> = &'a dyn Fn(&str, &Value, &mut String) -> bool;

/// Appends a value that was read with `schema`.
pub fn to_json(value: &Value, schema: &AvroSchema, hook: ConnectHook<'_>, out: &mut String) {
    JsonWriter { types: &schema.types, hook }.value(value, schema.types.first(), out);
}

struct JsonWriter<'a> {
    types: &'a [Type],
    hook: ConnectHook<'a>,
}

impl JsonWriter<'_> {
    fn value(&self, value: &Value, ty: Option<&Type>, out: &mut String) {
        if ty.and_then(|ty| ty.connect_name.as_deref()).is_some_and(|name| (self.hook)(name, value, out)) {
            return;
        }
        let part = |index: usize| self.types.get(*ty?.parts.get(index)?);
        let member = |name: &str, value: &Value, index: usize, out: &mut String| {
            json_text::name(name, out);
            self.value(value, part(index), out);
        };
        match value {
            Value::Union(branch, value) => self.value(value, part(*branch as usize), out),
            Value::Array(items) => {
                json_text::sequence(['[', ']'], items, out, |item, out| self.value(item, part(0), out))
            }
            Value::Record(fields) => {
                let fields = fields.iter().enumerate();
                json_text::sequence(['{', '}'], fields, out, |(index, (name, value)), out| {
                    member(name, value, index, out)
                });
            }
            // Sorted, so that the same bytes always give the same text.
            Value::Map(entries) => {
                let entries = entries.iter().sorted_by_key(|(key, _)| *key);
                json_text::sequence(['{', '}'], entries, out, |(key, value), out| member(key, value, 0, out));
            }
            Value::Null => out.push_str("null"),
            Value::Boolean(value) => json_text::bare(value, out),
            Value::Int(value) => json_text::bare(value, out),
            Value::Long(value) => json_text::bare(value, out),
            Value::Float(value) => json_text::single(*value, out),
            Value::Double(value) => json_text::double(*value, out),
            Value::Bytes(bytes) | Value::Fixed(_, bytes) => json_text::bytes(bytes, out),
            Value::String(text) | Value::Enum(_, text) => json_text::text(text, out),
            Value::Uuid(uuid) => json_text::quoted(uuid, out),
            Value::Decimal(decimal) => match Vec::try_from(decimal) {
                Ok(unscaled) => json_text::packed_decimal(&unscaled, ty.map_or(0, |ty| ty.scale), out),
                Err(error) => json_text::text(&error.to_string(), out),
            },
            Value::BigDecimal(decimal) => {
                let (unscaled, scale) = decimal.as_bigint_and_exponent();
                json_text::packed_decimal(&unscaled.to_signed_bytes_be(), scale, out);
            }
            Value::Date(days) => json_text::date(*days, out),
            Value::TimeMillis(count) => json_text::time((*count).into(), MILLIS, out),
            Value::TimeMicros(count) => json_text::time(*count, MICROS, out),
            Value::TimestampMillis(count) => json_text::timestamp(*count, MILLIS, true, out),
            Value::TimestampMicros(count) => json_text::timestamp(*count, MICROS, true, out),
            Value::TimestampNanos(count) => json_text::timestamp(*count, NANOS, true, out),
            Value::LocalTimestampMillis(count) => json_text::timestamp(*count, MILLIS, false, out),
            Value::LocalTimestampMicros(count) => json_text::timestamp(*count, MICROS, false, out),
            Value::LocalTimestampNanos(count) => json_text::timestamp(*count, NANOS, false, out),
            Value::Duration(length) => {
                let [months, days, millis]: [u32; 3] =
                    [length.months().into(), length.days().into(), length.millis().into()];
                json_text::quoted(format_args!("{months}mo{days}d{millis}ms"), out);
            }
        }
    }
}
