//! Whatever is wrong with a value, and wherever in it, the public reason has none of it.

use super::*;
use crate::model::value::encode;
use crate::model::{CqlType, Datum, ValueOptions};

const SECRET: &str = "4111x2222";

#[test]
fn only_the_private_reason_quotes_the_value() {
    use CqlType::*;
    let scalars = [Int, BigInt, VarInt, Decimal, Double, Boolean, Uuid, Inet, Blob, Timestamp, Date, Time, Duration];
    let composites = [
        ("[1, \"?\"]", list(Int)),
        ("[?", set(Int)),
        ("{\"?\": 1}", map(Int, Int)),
        ("{\"?\": \"a\"}", map(Text, Int)),
        ("{\"?\": 1, \"?\": 2}", map(Text, Int)),
        ("{\"?\": 1}", address()),
        ("[{\"zip\": \"?\"}]", list(address())),
        ("[\"?\"]", Tuple(vec![Text, Text])),
        ("{\"a\": \"?\"}", Tuple(vec![Text])),
        ("[\"?\\ud800\"]", list(Text)),
    ];
    for (text, ty) in scalars.map(|ty| ("?", ty)).into_iter().chain(composites) {
        let datum = Datum::Text(text.replace('?', SECRET).into());
        let reason = encode(&datum, &ty, &ValueOptions::default(), &mut Vec::new()).unwrap_err();
        assert!(reason.with_values().contains(SECRET), "{text} as {ty}: {}", reason.with_values());
        assert!(!format!("{reason} {reason:?}").contains("4111"), "{text} as {ty}: {reason}");
    }
}
