//! The families of CQL types, and which of them can stand in for each other.

use crate::model::CqlType::{self, *};

pub fn is_text(ty: &CqlType) -> bool {
    matches!(ty, Text | Ascii)
}

/// The width of an integer type that has one.
pub fn integer_bytes(ty: &CqlType) -> Option<usize> {
    match ty {
        TinyInt => Some(1),
        SmallInt => Some(2),
        Int => Some(4),
        BigInt | Counter => Some(8),
        _ => None,
    }
}

pub fn is_integer(ty: &CqlType) -> bool {
    integer_bytes(ty).is_some() || *ty == VarInt
}

pub fn is_float(ty: &CqlType) -> bool {
    matches!(ty, Float | Double)
}

pub fn is_number(ty: &CqlType) -> bool {
    is_integer(ty) || is_float(ty) || *ty == Decimal
}

/// Whether two types have the same values and the same bytes, as a frozen collection and its plain form do.
pub fn is_same(a: &CqlType, b: &CqlType) -> bool {
    match (a, b) {
        (List { element: a, .. }, List { element: b, .. }) | (Set { element: a, .. }, Set { element: b, .. }) => {
            is_same(a, b)
        }
        (Map { key, value, .. }, Map { key: other_key, value: other_value, .. }) => {
            is_same(key, other_key) && is_same(value, other_value)
        }
        (Udt { fields: a, .. }, Udt { fields: b, .. }) => a == b,
        _ => a == b,
    }
}

/// The type in which values of two types are compared or combined.
pub fn common(a: &CqlType, b: &CqlType) -> Option<CqlType> {
    Some(match (a, b) {
        _ if is_same(a, b) => a.clone(),
        _ if is_text(a) && is_text(b) => Text,
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Uuid, TimeUuid) | (TimeUuid, Uuid) => Uuid,
        _ if !is_number(a) || !is_number(b) => return None,
        _ if is_float(a) || is_float(b) => Double,
        (Decimal, _) | (_, Decimal) => Decimal,
        (VarInt, _) | (_, VarInt) => VarInt,
        _ if integer_bytes(a) > integer_bytes(b) => a.clone(),
        _ => b.clone(),
    })
}

pub fn can_cast(from: &CqlType, to: &CqlType) -> bool {
    match (from, to) {
        (Timestamp, Time) => true,
        (Boolean, other) | (other, Boolean) if integer_bytes(other).is_some() => true,
        _ => is_text(from) || is_text(to) || common(from, to).is_some(),
    }
}
