//! `md5` and `bucket`. Their results are in users' keys, so they must never change.

use chrono_tz::Tz;
use md5::{Digest, Md5};

use super::cast::to_text;
use super::value::Value;
use crate::model::{CqlType, Reason};

/// The MD5 of a blob's bytes, or of a text that is the same for equal values.
fn digest(value: Value, ty: &CqlType) -> Result<[u8; 16], Reason> {
    let text = match value {
        Value::Bytes(bytes) if *ty == CqlType::Blob => return Ok(Md5::digest(&*bytes).into()),
        Value::Decimal(number) => number.shortest().into(),
        Value::Timestamp(count) | Value::Time(count) => count.to_string().into(),
        other => to_text(other, ty, Tz::UTC)?,
    };
    Ok(Md5::digest(text.as_bytes()).into())
}

pub fn md5(value: Value, ty: &CqlType) -> Result<String, Reason> {
    digest(value, ty).map(hex::encode)
}

pub fn bucket(value: Value, ty: &CqlType, buckets: i64) -> Result<i64, Reason> {
    if buckets < 1 {
        return Err("the number of buckets is less than 1".into());
    }
    let [a, b, c, d, ..] = digest(value, ty)?;
    Ok(i64::from(u32::from_be_bytes([a, b, c, d])) % buckets)
}
