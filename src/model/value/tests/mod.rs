mod cassandra;
mod examples;
mod notations;
mod privacy;
mod properties;
mod samples;

use serde_json::value::RawValue;

use super::encode;
use crate::model::{CqlType, Datum, Reason, ValueOptions};

fn encoded(datum: &Datum, ty: &CqlType, options: &ValueOptions) -> Result<Option<Vec<u8>>, String> {
    const EARLIER: &[u8] = b"earlier cells";
    let mut out = EARLIER.to_vec();
    let written = encode(datum, ty, options, &mut out);
    let value = out.strip_prefix(EARLIER).expect("earlier bytes were changed");
    assert!(written == Ok(true) || value.is_empty(), "bytes were left behind");
    let with_values = |reason: Reason| reason.with_values().to_owned();
    Ok(written.map_err(with_values)?.then(|| value.to_vec()))
}

fn from_json(json: &str, ty: &CqlType) -> Result<Option<Vec<u8>>, String> {
    let raw: &RawValue = serde_json::from_str(json).unwrap();
    encoded(&Datum::from_json(raw).unwrap(), ty, &ValueOptions::default())
}

fn list(element: CqlType) -> CqlType {
    CqlType::List { element: element.into(), frozen: true }
}

fn set(element: CqlType) -> CqlType {
    CqlType::Set { element: element.into(), frozen: true }
}

fn map(key: CqlType, value: CqlType) -> CqlType {
    CqlType::Map { key: key.into(), value: value.into(), frozen: true }
}

fn vector(element: CqlType, dimensions: usize) -> CqlType {
    CqlType::Vector { element: element.into(), dimensions }
}

fn address() -> CqlType {
    let fields = vec![("city".into(), CqlType::Text), ("zip".into(), CqlType::Int)];
    CqlType::Udt { name: "address".into(), fields, frozen: true }
}
