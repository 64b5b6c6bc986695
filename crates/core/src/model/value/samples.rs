//! Random types, and random values as JSON that Cassandra's `fromJson` reads too.

use std::net::{Ipv4Addr, Ipv6Addr};

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::string::string_regex;
use serde_json::json;
use serde_json::value::RawValue;

use super::encode;
use crate::model::CqlType::{self, *};
use crate::model::{Datum, Reason, ValueOptions};

pub const SCALARS: [CqlType; 19] = [
    Ascii, BigInt, Blob, Boolean, Date, Decimal, Double, Duration, Float, Inet, Int, SmallInt, Text, Time, Timestamp,
    TimeUuid, TinyInt, Uuid, VarInt,
];

pub fn any_type() -> impl Strategy<Value = CqlType> {
    prop_oneof![9 => select(SCALARS.to_vec()), 1 => Just(address())].prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(list),
            inner.clone().prop_map(set),
            (inner.clone(), inner.clone()).prop_map(|(key, value)| map(key, value)),
            vec(inner.clone(), 1..4).prop_map(Tuple),
            (inner, 1..4_usize).prop_map(|(element, dimensions)| vector(element, dimensions)),
        ]
    })
}

pub fn json_of(ty: &CqlType) -> BoxedStrategy<String> {
    let array = |items: Vec<String>| format!("[{}]", items.join(","));
    let nullable = |ty| prop_oneof![1 => Just("null".to_owned()), 3 => json_of(ty)];
    match ty {
        List { element, .. } | Set { element, .. } => vec(json_of(element), 0..4).prop_map(array).boxed(),
        Vector { element, dimensions } => vec(json_of(element), *dimensions).prop_map(array).boxed(),
        Tuple(parts) => parts.iter().map(nullable).collect_vec().prop_map(array).boxed(),
        Map { key, value, .. } => {
            let name = json_of(key).prop_map(|key| if key.starts_with('"') { key } else { json!(key).to_string() });
            vec((name, json_of(value)), 0..4).prop_map(object).boxed()
        }
        Udt { fields, .. } => {
            let members = fields.iter().map(|(name, ty)| (Just(json!(name).to_string()), nullable(ty)));
            members.collect_vec().prop_shuffle().prop_map(object).boxed()
        }
        Boolean => any::<bool>().prop_map(|value| value.to_string()).boxed(),
        scalar => text_of(scalar).prop_map(|text| json!(text).to_string()).boxed(),
    }
}

fn object(members: Vec<(String, String)>) -> String {
    format!("{{{}}}", members.iter().map(|(name, value)| format!("{name}:{value}")).join(","))
}

/// Bytes from around the places where a sign changes, so that values often share a beginning.
fn edgy_bytes<const N: usize>() -> impl Strategy<Value = [u8; N]> {
    prop::array::uniform(select(vec![0x00, 0x01, 0x7f, 0x80, 0xff]))
}

fn text_of(ty: &CqlType) -> BoxedStrategy<String> {
    const DAY: &str = "(19|20)[0-9]{2}-(0[1-9]|1[0-2])-(0[1-9]|2[0-8])";
    const CLOCK: &str = "([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]";
    let like = |pattern: &str| string_regex(pattern).unwrap().boxed();
    let integer = |bits: u32| {
        let wide = prop_oneof![edgy_bytes().prop_map(i64::from_be_bytes), any::<i64>()];
        wide.prop_map(move |wide| (wide >> (64 - bits)).to_string()).boxed()
    };
    let uuid = |versions: Vec<u8>| {
        let head = prop_oneof![Just([0; 8]), edgy_bytes()];
        (head, edgy_bytes(), select(versions)).prop_map(|(mut head, tail, version)| {
            head[6] = head[6] & 0x0f | version << 4;
            uuid::Uuid::from_u64_pair(u64::from_be_bytes(head), u64::from_be_bytes(tail)).to_string()
        })
    };
    match ty {
        Ascii => like("[ -~]{0,3}"),
        Text => like("[aZ\"\\\\é\u{ffee}😀\n ]{0,3}|x{120,140}"),
        Blob => like("0x(00|7f|80|ff){0,3}"),
        TinyInt => integer(8),
        SmallInt => integer(16),
        Int => integer(32),
        BigInt => integer(64),
        VarInt => like("-?(0|12[789]|25[56]|3276[789]|[1-9][0-9]{0,60})"),
        Decimal => like("-?(0|1|10|[1-9][0-9]{0,45})(\\.(0{1,3}|[0-9]{1,9}))?(e-?[0-9]{1,2})?"),
        Float | Double => like("NaN|-?(Infinity|0\\.0|[0-9]\\.[0-9]{1,18}(e-?[12]?[0-9])?)"),
        Uuid => uuid(vec![0, 1, 1, 4, 7, 15]).boxed(),
        TimeUuid => uuid(vec![1]).boxed(),
        Inet => prop_oneof![
            edgy_bytes::<4>().prop_map(|bytes| Ipv4Addr::from(bytes).to_string()),
            edgy_bytes::<16>().prop_map(|bytes| Ipv6Addr::from(bytes).to_string()),
            Just("::ffff:1.2.3.4".to_owned()),
        ]
        .boxed(),
        Date => like(DAY),
        Time => like(&format!("{CLOCK}(\\.[0-9]{{1,9}})?")),
        Timestamp => like(&format!("{DAY}[T ]{CLOCK}(\\.[0-9]{{3}})?(Z|[+-]0[0-9](:?30)?)")),
        Duration => like(
            "-?(([0-9]{1,3}y)?([0-9]mo)?([0-9]w)?([0-9]{1,8}d)?([0-9]{1,6}h)?([0-9]m)?([0-9]ms)?[0-9]{1,9}ns\
             |P[0-9]Y[0-9]M[0-9]DT[0-9]H[0-9]M[0-9]{1,3}S|P[0-9]W|P000[0-9]-0[0-9]-0[0-9]T0[0-9]:0[0-9]:0[0-9])",
        ),
        other => panic!("{other} is not written as text"),
    }
}

pub fn encoded(datum: &Datum, ty: &CqlType, options: &ValueOptions) -> Result<Option<Vec<u8>>, String> {
    const EARLIER: &[u8] = b"earlier cells";
    let mut out = EARLIER.to_vec();
    let written = encode(datum, ty, options, &mut out);
    let value = out.strip_prefix(EARLIER).expect("earlier bytes were changed");
    assert!(written == Ok(true) || value.is_empty(), "bytes were left behind");
    let with_values = |reason: Reason| reason.with_values().to_owned();
    Ok(written.map_err(with_values)?.then(|| value.to_vec()))
}

pub fn from_json(json: &str, ty: &CqlType) -> Result<Option<Vec<u8>>, String> {
    let raw: &RawValue = serde_json::from_str(json).unwrap();
    encoded(&Datum::from_json(raw).unwrap(), ty, &ValueOptions::default())
}

pub fn list(element: CqlType) -> CqlType {
    CqlType::List { element: element.into(), frozen: true }
}

pub fn set(element: CqlType) -> CqlType {
    CqlType::Set { element: element.into(), frozen: true }
}

pub fn map(key: CqlType, value: CqlType) -> CqlType {
    CqlType::Map { key: key.into(), value: value.into(), frozen: true }
}

pub fn vector(element: CqlType, dimensions: usize) -> CqlType {
    CqlType::Vector { element: element.into(), dimensions }
}

pub fn address() -> CqlType {
    let fields = vec![("city".into(), CqlType::Text), ("zip".into(), CqlType::Int)];
    CqlType::Udt { name: "address".into(), fields, frozen: true }
}
