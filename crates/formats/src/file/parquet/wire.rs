//! Values that need not be written as JSON, because their type in the file is as good as their column's.
//!
//! Each gives what its JSON would have given. Where that is an error it gives `None`, and the JSON is tried.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_schema::{DataType, TimeUnit};

use lastword_core::model::{CqlType, ValueOptions};

/// Beyond these a date cannot be written as text.
const FARTHEST_DAY: u32 = 90_000_000;
const FARTHEST_MICROS: u64 = FARTHEST_DAY as u64 * 86_400_000_000;

/// Appends the wire form of an array's value at some index.
pub type Encoder<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Option<()> + 'a>;

/// The microseconds from 1970 of an array's value at some index.
pub type Clock<'a> = Box<dyn Fn(usize) -> Option<i64> + 'a>;

pub fn encoder<'a>(array: &'a dyn Array, ty: &CqlType, options: &ValueOptions) -> Option<Encoder<'a>> {
    if options.time.format.is_some() || options.scale.is_some() {
        return None;
    }
    Some(match (array.data_type(), ty) {
        (DataType::Int32, CqlType::Int) => each::<Int32Type, _>(array, |n| Some(n.to_be_bytes())),
        (DataType::Int64, CqlType::Int) => each::<Int64Type, _>(array, |n| Some(i32::try_from(n).ok()?.to_be_bytes())),
        (DataType::Int32, CqlType::BigInt) => each::<Int32Type, _>(array, |n| Some(i64::from(n).to_be_bytes())),
        (DataType::Int64, CqlType::BigInt) => each::<Int64Type, _>(array, |n| Some(n.to_be_bytes())),
        (DataType::Float32, CqlType::Float) => {
            each::<Float32Type, _>(array, |n| Some(if n.is_nan() { f32::NAN } else { n }.to_be_bytes()))
        }
        (DataType::Float64, CqlType::Double) => {
            each::<Float64Type, _>(array, |n| Some(if n.is_nan() { f64::NAN } else { n }.to_be_bytes()))
        }
        (DataType::Date32, CqlType::Date) => each::<Date32Type, _>(array, |days| {
            (days.unsigned_abs() < FARTHEST_DAY).then(|| (days ^ i32::MIN).to_be_bytes())
        }),
        (DataType::Timestamp(_, zone), CqlType::Timestamp) if zone.is_some() || options.time.timezone.is_none() => {
            let clock = clock(array)?;
            Box::new(move |at, out| clock(at).map(|micros| out.extend(micros.div_euclid(1000).to_be_bytes())))
        }
        (&DataType::Decimal128(_, scale), CqlType::Decimal) => {
            let values = array.as_primitive::<Decimal128Type>();
            Box::new(move |at, out| {
                let digits = values.value(at);
                // The shortest form keeps one bit of the sign.
                let sign_bits = digits.leading_zeros().max(digits.leading_ones()) as usize;
                out.extend(i32::from(scale).to_be_bytes());
                out.extend_from_slice(&digits.to_be_bytes()[(sign_bits - 1) / 8..]);
                Some(())
            })
        }
        _ => return None,
    })
}

/// Reads timestamps, whatever their zone.
pub fn clock(array: &dyn Array) -> Option<Clock<'_>> {
    fn of<T: ArrowTimestampType>(array: &dyn Array, to_micros: fn(i64) -> Option<i64>) -> Clock<'_> {
        let counts = array.as_primitive::<T>();
        Box::new(move |at| to_micros(counts.value(at)).filter(|micros| micros.unsigned_abs() < FARTHEST_MICROS))
    }
    let DataType::Timestamp(unit, _) = array.data_type() else { return None };
    Some(match unit {
        TimeUnit::Second => return None,
        TimeUnit::Millisecond => of::<TimestampMillisecondType>(array, |count| count.checked_mul(1000)),
        TimeUnit::Microsecond => of::<TimestampMicrosecondType>(array, Some),
        TimeUnit::Nanosecond => of::<TimestampNanosecondType>(array, |count| Some(count.div_euclid(1000))),
    })
}

fn each<'a, T: ArrowPrimitiveType, const N: usize>(
    array: &'a dyn Array,
    bytes: impl Fn(T::Native) -> Option<[u8; N]> + 'a,
) -> Encoder<'a> {
    let values = array.as_primitive::<T>();
    Box::new(move |at, out| bytes(values.value(at)).map(|bytes| out.extend_from_slice(&bytes)))
}
