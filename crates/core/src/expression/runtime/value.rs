//! A value during evaluation. Its exact type, such as an integer's width, is that of the term that gave it.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::decimal::Decimal;
use crate::expression::types::integer_bytes;
use crate::model::value::{DATE_BIAS, order};
use crate::model::{CqlType, Reason};

#[derive(Debug, Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// A `decimal`, or a `varint`, which has no digits after its point.
    Decimal(Decimal),
    /// A `double`, or a `float`, which it holds exactly.
    Double(f64),
    Text(Cow<'a, str>),
    /// Milliseconds since 1970.
    Timestamp(i64),
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// The wire form of any other type.
    Bytes(Cow<'a, [u8]>),
}

/// For a value that is not of its term's type, which the compiler rules out.
pub fn mistyped() -> Reason {
    "a value has a type that the expression did not expect; this is a bug in lastword".into()
}

impl From<Option<bool>> for Value<'_> {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Null, Self::Bool)
    }
}

impl<'a> Value<'a> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn truth(&self) -> Option<bool> {
        if let Self::Bool(truth) = self { Some(*truth) } else { None }
    }

    /// The same value, without a copy of its text.
    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            Self::Bytes(bytes) => Value::Bytes(Cow::Borrowed(bytes)),
            other => other.clone(),
        }
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(truth),
            Self::Int(number) => Value::Int(number),
            Self::Decimal(number) => Value::Decimal(number),
            Self::Double(number) => Value::Double(number),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Timestamp(millis) => Value::Timestamp(millis),
            Self::Date(days) => Value::Date(days),
            Self::Time(nanos) => Value::Time(nanos),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        }
    }

    /// The order of two values of the type `ty`; `None` if one is NULL.
    pub fn compare(&self, other: &Value<'_>, ty: &CqlType) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Text(a), Value::Text(b)) => a.as_bytes().cmp(b.as_bytes()),
            (Self::Bool(a), Value::Bool(b)) => a.cmp(b),
            (Self::Int(a), Value::Int(b))
            | (Self::Timestamp(a), Value::Timestamp(b))
            | (Self::Time(a), Value::Time(b)) => a.cmp(b),
            (Self::Date(a), Value::Date(b)) => a.cmp(b),
            (Self::Decimal(a), Value::Decimal(b)) => a.compare(b),
            // As in PostgreSQL, NaN equals itself and is above every number.
            (Self::Double(a), Value::Double(b)) => a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())),
            (Self::Bytes(a), Value::Bytes(b)) if *ty == CqlType::Uuid => a.cmp(b),
            (Self::Bytes(a), Value::Bytes(b)) => order(a, b, ty),
            _ => return None,
        })
    }

    pub fn from_wire(bytes: &'a [u8], ty: &CqlType) -> Result<Self, Reason> {
        let damaged = || Reason::from(format!("the stored bytes are not a value of type {ty}"));
        let integer = |length: usize| match bytes {
            [first, rest @ ..] if bytes.len() == length => {
                Ok(rest.iter().fold(i64::from(*first as i8), |sum, byte| sum << 8 | i64::from(*byte)))
            }
            _ => Err(damaged()),
        };
        Ok(match ty {
            CqlType::Text | CqlType::Ascii => Self::Text(str::from_utf8(bytes).map_err(|_| damaged())?.into()),
            CqlType::Blob => Self::Bytes(bytes.into()),
            // Cassandra lets a value of nearly any type be empty, and drivers read that as a null.
            _ if bytes.is_empty() => Self::Null,
            CqlType::Boolean => Self::Bool(integer(1)? != 0),
            CqlType::Timestamp => Self::Timestamp(integer(8)?),
            CqlType::Date => Self::Date(integer(4)? as i32 ^ DATE_BIAS),
            CqlType::Time => Self::Time(integer(8)?),
            CqlType::Float => Self::Double(f32::from_bits(integer(4)? as u32).into()),
            CqlType::Double => Self::Double(f64::from_bits(integer(8)? as u64)),
            CqlType::VarInt => Self::Decimal(Decimal::from_bytes(bytes, 0)?),
            CqlType::Decimal => {
                let (scale, digits) = bytes.split_first_chunk().ok_or_else(damaged)?;
                Self::Decimal(Decimal::from_bytes(digits, i32::from_be_bytes(*scale))?)
            }
            _ => match integer_bytes(ty) {
                Some(length) => Self::Int(integer(length)?),
                None => Self::Bytes(bytes.into()),
            },
        })
    }

    /// Appends the wire form of a value of the type `ty`, and answers whether there was one.
    pub fn to_wire(&self, ty: &CqlType, out: &mut Vec<u8>) -> bool {
        match self {
            Self::Null => return false,
            Self::Bool(truth) => out.push((*truth).into()),
            Self::Int(number) => out.extend_from_slice(&number.to_be_bytes()[8 - integer_bytes(ty).unwrap_or(8)..]),
            Self::Decimal(number) => {
                if *ty == CqlType::Decimal {
                    out.extend(number.scale().to_be_bytes());
                }
                number.push_digits(out);
            }
            // Every NaN has the same bytes, as when it is read from a field.
            Self::Double(number) if *ty == CqlType::Float => {
                out.extend(if number.is_nan() { f32::NAN } else { *number as f32 }.to_be_bytes());
            }
            Self::Double(number) => out.extend(if number.is_nan() { f64::NAN } else { *number }.to_be_bytes()),
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Timestamp(count) | Self::Time(count) => out.extend(count.to_be_bytes()),
            Self::Date(days) => out.extend((days ^ DATE_BIAS).to_be_bytes()),
            Self::Bytes(bytes) => out.extend_from_slice(bytes),
        }
        true
    }
}
