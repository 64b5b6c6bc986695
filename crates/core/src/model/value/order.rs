//! Cassandra's order of values, which a merge with a table scan must follow to the byte.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;

use super::wire::{self, Parts, cell_count};
use crate::model::CqlType;

/// Compares two values as Cassandra 5 does. Bytes that are no value of the type still get a place.
pub fn order(a: &[u8], b: &[u8], ty: &CqlType) -> Ordering {
    // Nearly every type has an empty value, which is not null and comes first.
    if a.is_empty() || b.is_empty() {
        return a.len().cmp(&b.len());
    }
    match ty {
        CqlType::Ascii
        | CqlType::Text
        | CqlType::Blob
        | CqlType::Inet
        | CqlType::Date
        | CqlType::Time
        | CqlType::Duration => a.cmp(b),
        CqlType::TinyInt
        | CqlType::SmallInt
        | CqlType::Int
        | CqlType::BigInt
        | CqlType::Counter
        | CqlType::Timestamp
        | CqlType::VarInt => integers(a, b),
        CqlType::Decimal => decimals(a, b),
        CqlType::Boolean => by_key(a, b, |[byte]| byte != 0),
        CqlType::Float => by_key(a, b, |bytes| float_key(f32::from_be_bytes(bytes).into())),
        CqlType::Double => by_key(a, b, |bytes| float_key(f64::from_be_bytes(bytes))),
        CqlType::Uuid => by_key(a, b, uuid_key),
        CqlType::TimeUuid => by_key(a, b, time_uuid_key),
        CqlType::List { .. }
        | CqlType::Set { .. }
        | CqlType::Map { .. }
        | CqlType::Tuple(_)
        | CqlType::Udt { .. }
        | CqlType::Vector { .. } => part_by_part(Parts::new(a, ty), Parts::new(b, ty)),
    }
}

/// Whether two cells hold the same: `1.0` is `1.00`, and a value that stores no cell is null.
pub fn same(a: Option<&[u8]>, b: Option<&[u8]>, ty: &CqlType) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => a == b || order(a, b, ty).is_eq(),
        (Some(only), None) | (None, Some(only)) => cell_count(only, ty) == 0,
        (None, None) => true,
    }
}

/// Appends bytes that are equal for two values exactly if [`order`] calls them equal, as it does `1.0` and `1.00`.
pub fn push_identity(bytes: &[u8], ty: &CqlType, out: &mut Vec<u8>) {
    let mut push = |bytes: &[u8]| {
        out.extend((bytes.len() as u32).to_be_bytes());
        out.extend(bytes);
    };
    match (ty, wire::split_decimal(bytes)) {
        (CqlType::Decimal, Some((scale, digits))) => {
            let shortest = BigDecimal::new(BigInt::from_signed_bytes_be(digits), scale.into()).normalized();
            let (digits, scale) = shortest.into_bigint_and_exponent();
            push(&[&scale.to_be_bytes()[..], &digits.to_signed_bytes_be()].concat());
        }
        _ if wire::has_parts(ty) && ty.has(&[CqlType::Decimal]) => {
            for (part, ty) in Parts::new(bytes, ty) {
                out.push(1 + u8::from(part.is_some()));
                push_identity(part.unwrap_or_default(), ty, out);
            }
            out.push(0);
        }
        _ => push(bytes),
    }
}

/// Compares values of `N` bytes by their keys. Bytes of another length come after them.
fn by_key<const N: usize, K: Ord>(a: &[u8], b: &[u8], key: impl Fn([u8; N]) -> K) -> Ordering {
    a.try_into().map(&key).map_err(|_| a).cmp(&b.try_into().map(&key).map_err(|_| b))
}

fn integers(a: &[u8], b: &[u8]) -> Ordering {
    let signed_length = |bytes: &[u8]| match bytes {
        [0x80..=0xff, ..] => -(bytes.len() as isize),
        _ => bytes.len() as isize,
    };
    let (a, b) = (wire::shortest(a), wire::shortest(b));
    signed_length(a).cmp(&signed_length(b)).then_with(|| a.cmp(b))
}

fn decimals(a: &[u8], b: &[u8]) -> Ordering {
    let value = |(scale, digits)| BigDecimal::new(BigInt::from_signed_bytes_be(digits), i64::from(scale));
    match (wire::split_decimal(a), wire::split_decimal(b)) {
        (Some(a), Some(b)) if a.0 == b.0 => integers(a.1, b.1),
        (left, right) => left.map(value).ok_or(a).cmp(&right.map(value).ok_or(b)),
    }
}

/// Java's order: -0.0 is below 0.0, and all NaNs are one value above infinity.
fn float_key(value: f64) -> i64 {
    match value.to_bits() as i64 {
        _ if value.is_nan() => i64::MAX,
        bits if bits < 0 => bits ^ i64::MAX,
        bits => bits,
    }
}

/// By version; then version 1 by its time, and the others by their bytes.
fn uuid_key(bytes: [u8; 16]) -> (u8, i64, [u8; 16]) {
    let version = bytes[6] >> 4;
    (version, if version == 1 { uuid_time(bytes) } else { 0 }, bytes)
}

/// By time, and then, unlike a `uuid`, by bytes that have a sign.
fn time_uuid_key(bytes: [u8; 16]) -> (i64, [i8; 16]) {
    (uuid_time(bytes), bytes.map(u8::cast_signed))
}

fn uuid_time(bytes: [u8; 16]) -> i64 {
    i64::from_be_bytes([6, 7, 4, 5, 0, 1, 2, 3].map(|index| bytes[index]))
}

/// The first parts that differ decide. A null comes before any value, and so does the end.
fn part_by_part(mut a: Parts, mut b: Parts) -> Ordering {
    loop {
        let ordering = match (a.next(), b.next()) {
            (Some((Some(a), ty)), Some((Some(b), _))) => order(a, b, ty),
            (Some((a, _)), Some((b, _))) => a.is_some().cmp(&b.is_some()),
            (a, b) => return a.is_some().cmp(&b.is_some()),
        };
        if ordering.is_ne() {
            return ordering;
        }
    }
}
