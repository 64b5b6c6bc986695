//! Operations on numbers. `ty` is always the type of the result.

use super::calendar::OUT_OF_RANGE;
use super::decimal::{DIVISION_BY_ZERO, Decimal, Rounding};
use super::value::{Value, mistyped};
use crate::expression::syntax::Arithmetic;
use crate::expression::types::integer_bytes;
use crate::model::{CqlType, Reason};

type Number = Result<Value<'static>, Reason>;

pub fn overflow(ty: &CqlType) -> Reason {
    format!("a number in the expression does not fit {ty}; use a wider type, in a cast or for the column").into()
}

/// An integer, if there is one and it fits.
pub fn integer(number: Option<i64>, ty: &CqlType) -> Number {
    let spare_bits = 64 - 8 * integer_bytes(ty).unwrap_or(8);
    number.filter(|number| number << spare_bits >> spare_bits == *number).map(Value::Int).ok_or_else(|| overflow(ty))
}

/// The nearest float of the type. It fails if it is infinite, or zero, and the exact result is not.
pub fn float(number: f64, may_be_infinite: bool, may_be_zero: bool, ty: &CqlType) -> Number {
    let number = if *ty == CqlType::Float { f64::from(number as f32) } else { number };
    let is_lost = (number.is_infinite() && !may_be_infinite) || (number == 0.0 && !may_be_zero);
    if is_lost { Err(overflow(ty)) } else { Ok(Value::Double(number)) }
}

pub fn binary(operator: Arithmetic, left: &Value, right: &Value, ty: &CqlType) -> Number {
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => integers(operator, *a, *b, ty),
        (Value::Decimal(a), Value::Decimal(b)) => decimals(operator, a, b, ty).map(Value::Decimal),
        (Value::Double(a), Value::Double(b)) => floats(operator, *a, *b, ty),
        (Value::Date(a), Value::Date(b)) => integers(operator, (*a).into(), (*b).into(), ty),
        (Value::Date(day), Value::Int(days)) => match integers(operator, (*day).into(), *days, &CqlType::Int) {
            Ok(Value::Int(day)) => Ok(Value::Date(day as i32)),
            _ => Err(OUT_OF_RANGE.into()),
        },
        _ => Err(mistyped()),
    }
}

fn integers(operator: Arithmetic, a: i64, b: i64, ty: &CqlType) -> Number {
    let result = match operator {
        Arithmetic::Add => a.checked_add(b),
        Arithmetic::Subtract => a.checked_sub(b),
        Arithmetic::Multiply => a.checked_mul(b),
        Arithmetic::Divide | Arithmetic::Remainder if b == 0 => return Err(DIVISION_BY_ZERO.into()),
        Arithmetic::Divide => a.checked_div(b),
        Arithmetic::Remainder => Some(a.wrapping_rem(b)),
    };
    integer(result, ty)
}

fn decimals(operator: Arithmetic, a: &Decimal, b: &Decimal, ty: &CqlType) -> Result<Decimal, Reason> {
    match operator {
        Arithmetic::Add => a.plus(b),
        Arithmetic::Subtract => a.minus(b),
        Arithmetic::Multiply => a.times(b),
        Arithmetic::Divide if *ty == CqlType::VarInt => a.quotient(b, 0, Rounding::TowardZero),
        Arithmetic::Divide => a.divided_by(b),
        Arithmetic::Remainder => a.remainder(b),
    }
}

fn floats(operator: Arithmetic, a: f64, b: f64, ty: &CqlType) -> Number {
    let (result, may_be_zero) = match operator {
        Arithmetic::Add => (a + b, true),
        Arithmetic::Subtract => (a - b, true),
        Arithmetic::Multiply => (a * b, a == 0.0 || b == 0.0),
        Arithmetic::Divide if b == 0.0 && !a.is_nan() => return Err(DIVISION_BY_ZERO.into()),
        Arithmetic::Divide => (a / b, a == 0.0 || b.is_infinite()),
        Arithmetic::Remainder => return Err(mistyped()),
    };
    float(result, a.is_infinite() || b.is_infinite(), may_be_zero, ty)
}

pub fn negate(number: &Value, ty: &CqlType) -> Number {
    match number {
        Value::Int(number) => integer(number.checked_neg(), ty),
        Value::Decimal(number) => Decimal::from(0).minus(number).map(Value::Decimal),
        Value::Double(number) => Ok(Value::Double(-number)),
        _ => Err(mistyped()),
    }
}

pub fn abs(number: Value, ty: &CqlType) -> Number {
    let is_negative = match &number {
        Value::Int(number) => *number < 0,
        Value::Decimal(number) => number.is_negative(),
        Value::Double(number) => number.is_sign_negative(),
        _ => return Err(mistyped()),
    };
    if is_negative { negate(&number, ty) } else { Ok(number.into_owned()) }
}

pub fn round(number: &Value, scale: i64, rounding: Rounding) -> Number {
    match number {
        Value::Decimal(number) => number.round(scale, rounding).map(Value::Decimal),
        Value::Double(number) => Ok(Value::Double(match rounding {
            Rounding::Nearest => number.round_ties_even(),
            Rounding::Floor => number.floor(),
            Rounding::Ceiling => number.ceil(),
            Rounding::TowardZero => number.trunc(),
        })),
        _ => Err(mistyped()),
    }
}
