//! Decoded columns as JSON text.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, BinaryViewArray};
use arrow_schema::{DataType, TimeUnit};
use chrono_tz::Tz;
use uuid::Uuid;

use super::schema::Content;
use crate::file::typed::calendar;
use crate::json_text::{self, MICROS, MILLIS, NANOS};
use crate::limits::LONGEST_RECORD;
use lastword_core::model::value::excerpt;

/// Text from this length on is checked only once, however often a dictionary repeats it.
const LONG_TEXT: usize = 1024;

/// Appends an array's value at some index.
pub type JsonWriter<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

/// `contents` has an item for each leaf, in order.
pub fn json_writer<'a>(
    array: &'a dyn Array,
    contents: &mut dyn Iterator<Item = Content>,
) -> Result<JsonWriter<'a>, String> {
    let present: JsonWriter<'a> = match array.data_type() {
        DataType::Struct(fields) => {
            let mut members = Vec::new();
            for (field, column) in fields.iter().zip(array.as_struct().columns()) {
                let in_field = |cause| format!("in {}: {cause}", excerpt(field.name()));
                let mut name = String::new();
                json_text::name(field.name(), &mut name);
                members.push((name, json_writer(column.as_ref(), contents).map_err(in_field)?));
            }
            Box::new(move |at, out| {
                json_text::sequence(['{', '}'], &members, out, |(name, value), out| {
                    out.push_str(name);
                    value(at, out);
                });
            })
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let element = json_writer(list.values().as_ref(), contents)?;
            Box::new(move |at, out| json_text::sequence(['[', ']'], parts(list.value_offsets(), at), out, &element))
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (key, value) =
                (json_writer(map.keys().as_ref(), contents)?, json_writer(map.values().as_ref(), contents)?);
            Box::new(move |at, out| {
                json_text::sequence(['{', '}'], parts(map.value_offsets(), at), out, |at, out| {
                    let start = out.len();
                    key(at, out);
                    // A member's name is text, whatever the key is. Keys within keys double their escapes.
                    if !out[start..].starts_with('"') && out.len() <= LONGEST_RECORD {
                        json_text::text(&out.split_off(start), out);
                    }
                    out.push(':');
                    value(at, out);
                });
            })
        }
        _ => leaf(array, contents.next().unwrap_or(Content::Bytes))?,
    };
    Ok(Box::new(move |at, out| match out.len() {
        // The row will be refused, so there is no use in making it longer.
        length if length > LONGEST_RECORD => {}
        _ if array.is_null(at) => out.push_str("null"),
        _ => present(at, out),
    }))
}

fn parts(offsets: &[i32], at: usize) -> Range<usize> {
    offsets[at] as usize..offsets[at + 1] as usize
}

fn leaf(array: &dyn Array, content: Content) -> Result<JsonWriter<'_>, String> {
    use DataType::*;
    use TimeUnit::*;
    if let Content::LegacyTime(zone) = content {
        match array.data_type() {
            Date32 => return Ok(each::<Date32Type>(array, |days, out| json_text::date(calendar::day(days), out))),
            Timestamp(Millisecond, Some(_)) => return legacy_instants::<TimestampMillisecondType>(array, MILLIS, zone),
            Timestamp(Microsecond, Some(_)) => return legacy_instants::<TimestampMicrosecondType>(array, MICROS, zone),
            _ => {}
        }
    }
    Ok(match *array.data_type() {
        Null => Box::new(|_, out| out.push_str("null")),
        Boolean => Box::new(move |at, out| json_text::bare(array.as_boolean().value(at), out)),
        Int8 => number::<Int8Type>(array),
        Int16 => number::<Int16Type>(array),
        Int32 => number::<Int32Type>(array),
        Int64 => number::<Int64Type>(array),
        UInt8 => number::<UInt8Type>(array),
        UInt16 => number::<UInt16Type>(array),
        UInt32 => number::<UInt32Type>(array),
        UInt64 => number::<UInt64Type>(array),
        Float16 => each::<Float16Type>(array, |value, out| json_text::single(value.to_f32(), out)),
        Float32 => each::<Float32Type>(array, json_text::single),
        Float64 => each::<Float64Type>(array, json_text::double),
        Decimal128(_, scale) => each::<Decimal128Type>(array, move |n, out| json_text::decimal(n, scale.into(), out)),
        Decimal256(_, scale) => each::<Decimal256Type>(array, move |n, out| json_text::decimal(n, scale.into(), out)),
        Utf8View => text(array.as_string_view().clone().to_binary_view())?,
        BinaryView if content == Content::Text => text(array.as_binary_view().clone())?,
        // Older writers do not mark their strings, so other lengths are a UUID's text.
        BinaryView if content == Content::Uuid => Box::new(move |at, out| {
            let bytes = up_to_limit(array.as_binary_view().value(at));
            match str::from_utf8(bytes) {
                Ok(text) if bytes.len() != 16 => json_text::text(text, out),
                _ => json_text::bytes(bytes, out),
            }
        }),
        BinaryView => Box::new(move |at, out| json_text::bytes(up_to_limit(array.as_binary_view().value(at)), out)),
        FixedSizeBinary(_) => Box::new(move |at, out| {
            let bytes = up_to_limit(array.as_fixed_size_binary().value(at));
            match Uuid::from_slice(bytes) {
                Ok(uuid) if content == Content::Uuid => json_text::quoted(uuid, out),
                _ => json_text::bytes(bytes, out),
            }
        }),
        Date32 => each::<Date32Type>(array, json_text::date),
        Time32(Millisecond) => each::<Time32MillisecondType>(array, |n, out| json_text::time(n.into(), MILLIS, out)),
        Time64(Microsecond) => each::<Time64MicrosecondType>(array, |n, out| json_text::time(n, MICROS, out)),
        Time64(Nanosecond) => each::<Time64NanosecondType>(array, |n, out| json_text::time(n, NANOS, out)),
        Timestamp(Millisecond, ref zone) => timestamp::<TimestampMillisecondType>(array, MILLIS, zone.is_some()),
        Timestamp(Microsecond, ref zone) => timestamp::<TimestampMicrosecondType>(array, MICROS, zone.is_some()),
        Timestamp(Nanosecond, ref zone) => timestamp::<TimestampNanosecondType>(array, NANOS, zone.is_some()),
        Duration(Second) => each::<DurationSecondType>(array, |n, out| json_text::duration(n, 1, out)),
        Duration(Millisecond) => each::<DurationMillisecondType>(array, |n, out| json_text::duration(n, MILLIS, out)),
        Duration(Microsecond) => each::<DurationMicrosecondType>(array, |n, out| json_text::duration(n, MICROS, out)),
        Duration(Nanosecond) => each::<DurationNanosecondType>(array, |n, out| json_text::duration(n, NANOS, out)),
        ref other => return Err(format!("a column of type {other} cannot be read; export it as text")),
    })
}

/// The library checks the encoding of only some kinds of text.
fn text<'a>(bytes: BinaryViewArray) -> Result<JsonWriter<'a>, String> {
    let mut checked = HashSet::new();
    for (value, view) in bytes.iter().zip(bytes.views().iter()) {
        let value = value.unwrap_or_default();
        if (value.len() < LONG_TEXT || checked.insert(*view)) && str::from_utf8(value).is_err() {
            return Err("a value is not UTF-8; load bytes into a blob column".into());
        }
    }
    Ok(Box::new(move |at, out| json_text::text(&String::from_utf8_lossy(up_to_limit(bytes.value(at))), out)))
}

/// The whole value, or enough of it to get its row refused. As JSON it may grow sixfold.
fn up_to_limit(value: &[u8]) -> &[u8] {
    &value[..value.len().min(LONGEST_RECORD + 1)]
}

fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    write: impl Fn(T::Native, &mut String) + 'a,
) -> JsonWriter<'a> {
    let values = array.as_primitive::<T>();
    Box::new(move |at, out| write(values.value(at), out))
}

fn number<T: ArrowPrimitiveType<Native: Display>>(array: &dyn Array) -> JsonWriter<'_> {
    each::<T>(array, json_text::bare)
}

fn timestamp<T: ArrowTimestampType>(array: &dyn Array, per_second: i64, zoned: bool) -> JsonWriter<'_> {
    each::<T>(array, move |count, out| json_text::timestamp(count, per_second, zoned, out))
}

fn legacy_instants<T: ArrowTimestampType>(
    array: &dyn Array,
    per_second: i64,
    zone: Option<Tz>,
) -> Result<JsonWriter<'_>, String> {
    let shown = move |count: i64| calendar::instant(count, per_second, zone);
    if array.as_primitive::<T>().iter().flatten().any(|count| shown(count).is_none()) {
        return Err(calendar::UNKNOWN_ZONE.into());
    }
    Ok(each::<T>(array, move |count, out| json_text::timestamp(shown(count).unwrap_or(count), per_second, true, out)))
}
