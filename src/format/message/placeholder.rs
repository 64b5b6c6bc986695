//! What Debezium sends in place of a large value that an update left unchanged, in each type that it can take.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::value::RawValue;

use crate::format::projection::Projection;
use crate::model::Datum;

const TEXT: &str = "__debezium_unavailable_value";
const BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
const HEX: &str = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565";

/// The name-based UUID of the text.
const UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

/// No spelling is longer, so a larger value is not parsed.
const LONGEST: usize = 8 << 10;

pub fn is(datum: &Datum<'_>) -> bool {
    match datum {
        Datum::Text(text) => is_scalar(text) || is_map(text),
        Datum::Json(raw) => is_array(raw.get()) || is_map(raw.get()),
        Datum::Null | Datum::Bool(_) | Datum::Number(_) | Datum::Field(..) | Datum::Wire(_) | Datum::Instant(_) => {
            false
        }
    }
}

/// The slots that are fed from inside an `hstore` of the row that has only the placeholder.
pub fn slots_inside(row: &str, projection: &Projection) -> Vec<usize> {
    if !row.contains(TEXT) {
        return Vec::new();
    }
    let members = serde_json::from_str::<HashMap<String, &RawValue>>(row).unwrap_or_default();
    let routes = members.iter().filter(|(_, raw)| is_map(raw.get())).filter_map(|(name, _)| projection.find(name));
    routes.flat_map(|route| &projection.route(route).inside).map(|(slot, _)| *slot).collect()
}

fn is_scalar(text: &str) -> bool {
    let unmarked = text.strip_prefix("0x").or_else(|| text.strip_prefix("\\x")).unwrap_or(text);
    text == TEXT || text == BASE64 || unmarked.eq_ignore_ascii_case(HEX)
}

/// An `hstore`, as an object or as its text.
fn is_map(json: &str) -> bool {
    let only_entry = |map: HashMap<&str, &str>| map.len() == 1 && map.get(TEXT) == Some(&TEXT);
    json.starts_with('{') && json.len() < LONGEST && serde_json::from_str(json).is_ok_and(only_entry)
}

fn is_array(json: &str) -> bool {
    if !json.starts_with('[') || json.len() > LONGEST {
        return false;
    }
    // Most arrays have neither one element nor one for each byte, and need no parsing.
    if ![0, TEXT.len() - 1].contains(&memchr::memchr_iter(b',', json.as_bytes()).count()) && !json.contains('{') {
        return false;
    }
    match &serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default()[..] {
        [only] => matches!(Datum::from_json(only), Ok(Datum::Text(text)) if is_scalar(&text) || text == UUID),
        items => items.len() == TEXT.len() && spells_the_bytes(items),
    }
}

/// An array of numbers has an element for each byte of the text. Where the numbers stand for dates, times or packed
/// decimals, they are known by repeating exactly where the 28 bytes do.
fn spells_the_bytes(items: &[&RawValue]) -> bool {
    let pairs = || items.iter().map(|item| item.get()).zip(TEXT.bytes());
    pairs().all(|(item, byte)| item.parse::<f64>().ok().is_none_or(|number| number == f64::from(byte)))
        && pairs().cartesian_product(pairs()).all(|(a, b)| (a.0 == b.0) == (a.1 == b.1))
}
