//! Text to a CQL value. The input is a type, a notation, a column's settings, and the text.

use std::sync::LazyLock;

use bigdecimal::BigDecimal;
use itertools::{Itertools, iproduct};
use serde_json::json;

use super::types::{TYPES, list, map};
use super::{choose, seed};
use lastword_core::model::value::{encode, to_json};
use lastword_core::model::{
    CqlType, Datum, DecimalMark, Dialect, Encoding, Notation, NullElements, NumberMarks, TimeFormat, Unit, ValueOptions,
};

const NOTATIONS: [Notation; 8] = [
    Notation { dialect: Dialect::Standard, marks: NumberMarks::Plain },
    Notation { dialect: Dialect::Postgres, marks: NumberMarks::Plain },
    Notation { dialect: Dialect::Cqlsh, marks: NumberMarks::Plain },
    Notation { dialect: Dialect::Standard, marks: NumberMarks::Ambiguous },
    Notation { dialect: Dialect::Standard, marks: NumberMarks::Evident },
    Notation { dialect: Dialect::Standard, marks: NumberMarks::Stated(DecimalMark::Comma) },
    Notation { dialect: Dialect::Standard, marks: NumberMarks::Stated(DecimalMark::Point) },
    Notation { dialect: Dialect::Dsbulk, marks: NumberMarks::Plain },
];

static OPTIONS: LazyLock<[ValueOptions; 4]> = LazyLock::new(|| {
    let time = TimeFormat { unit: Some(Unit::S), timezone: Some(chrono_tz::Pacific::Apia), ..Default::default() };
    [
        ValueOptions { null_elements: NullElements::Drop, ..Default::default() },
        ValueOptions { scale: Some(2), encoding: Some(Encoding::Base64), ..Default::default() },
        ValueOptions { scale: Some(-3), time, ..Default::default() },
        ValueOptions { encoding: Some(Encoding::Hex), ..Default::default() },
    ]
});

pub fn seeds() -> Vec<Vec<u8>> {
    let all = iproduct!(TYPES.iter().enumerate(), 0..4, 0..2);
    all.map(|((ty, (_, text)), notation, options)| seed(&[ty, notation, options], text)).collect()
}

/// The wire form of a text, by the first notation and settings that give one.
pub(super) fn example(text: &str, ty: &CqlType) -> Vec<u8> {
    let mut tries = iproduct!(&*OPTIONS, NOTATIONS);
    tries.find_map(|(options, notation)| wire(&Datum::Field(text, notation), ty, options).ok()?).expect(text)
}

pub fn check(mut input: &[u8]) {
    let (ty, _) = choose(&mut input, &TYPES);
    let (notation, options) = (*choose(&mut input, &NOTATIONS), choose(&mut input, &*OPTIONS));
    let Ok(text) = str::from_utf8(input) else { return };
    if *ty == CqlType::Ascii {
        literals_read_back(&text.split('|').collect_vec());
    }
    let Ok(Some(bytes)) = wire(&Datum::Field(text, notation), ty, options) else { return };
    let json = to_json(&bytes, ty).unwrap();
    if let Some(again) = reloaded(&bytes, ty) {
        assert_eq!(again, bytes, "{text:?} as {ty} is printed as {json}");
    }
    use CqlType::{BigInt, Decimal, Int, SmallInt, TinyInt, VarInt};
    if matches!(ty, TinyInt | SmallInt | Int | BigInt | VarInt | Decimal) && options.scale.is_none() {
        is_the_number_written(text.trim(), notation.marks, &json.get().parse().unwrap());
    }
}

fn wire(datum: &Datum<'_>, ty: &CqlType, options: &ValueOptions) -> Result<Option<Vec<u8>>, String> {
    const EARLIER: &[u8] = b"earlier cells";
    let mut out = EARLIER.to_vec();
    let written = encode(datum, ty, options, &mut out).map_err(|reason| reason.with_values().to_owned());
    let value = out.strip_prefix(EARLIER).expect("earlier cells were changed");
    assert!(written == Ok(true) || value.is_empty(), "bytes were left behind");
    if let Err(reason) = &written {
        assert!(reason.len() < 2000 && !reason.contains(['\n', '\r']), "a reason is one short line: {reason}");
    }
    Ok(written?.then(|| value.to_vec()))
}

/// A value, printed and read again. `None` for what the manual says does not load as it is printed.
fn reloaded(bytes: &[u8], ty: &CqlType) -> Option<Vec<u8>> {
    let json = to_json(bytes, ty).unwrap();
    match wire(&Datum::from_json(&json).unwrap(), ty, &ValueOptions::default()) {
        Err(reason) if reason.contains("with no unit") || reason.contains("past the limit") => None,
        again => Some(again.unwrap().expect("a value has become null")),
    }
}

/// Another parser gives the same number, once the marks are taken to mean one thing or the other.
fn is_the_number_written(text: &str, marks: NumberMarks, stored: &BigDecimal) {
    let points: &[char] = match marks {
        NumberMarks::Plain | NumberMarks::Stated(DecimalMark::Point) => &['.'],
        NumberMarks::Stated(DecimalMark::Comma) => &[','],
        NumberMarks::Evident | NumberMarks::Ambiguous => &['.', ','],
    };
    let is_grouping = |c: char| ".,'’".contains(c) || c.is_whitespace();
    let reading = |point: char| {
        let (digits, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
        let digits = digits.replace(|c| c != point && is_grouping(c), "").replace(point, ".");
        (digits + exponent).replace('−', "-").parse::<BigDecimal>()
    };
    assert!(points.iter().any(|point| reading(*point).as_ref() == Ok(stored)), "{text:?} is stored as {stored}");
}

/// Texts that are written as PostgreSQL and cqlsh write them are read as they were.
fn literals_read_back(texts: &[&str]) {
    let escaped = |text: &str| text.replace('\\', r"\\");
    let postgres = |text: &&str| format!("\"{}\"", escaped(text).replace('"', "\\\""));
    let in_row = |text: &&str| format!("\"{}\"", escaped(text).replace('"', "\"\""));
    let cqlsh = |text: &&str| format!("'{}'", escaped(text).replace('\n', r"\n").replace('\'', "''"));
    let (first, last) = (&texts[0], &texts[texts.len() - 1]);
    let (texts_type, pair_type) = (list(CqlType::Text), map(CqlType::Text, CqlType::Text));
    let row_type = CqlType::Tuple(vec![CqlType::Text; texts.len()]);
    let (array, pair) = (json!(texts), json!({*first: last}));
    for (dialect, literal, ty, expected) in [
        (Dialect::Postgres, format!("{{{}}}", texts.iter().map(postgres).join(",")), &texts_type, &array),
        (Dialect::Postgres, format!("({})", texts.iter().map(in_row).join(",")), &row_type, &array),
        (Dialect::Postgres, format!("{}=>{}", postgres(first), postgres(last)), &pair_type, &pair),
        (Dialect::Cqlsh, format!("[{}]", texts.iter().map(cqlsh).join(", ")), &texts_type, &array),
        (Dialect::Cqlsh, format!("{{{}: {}}}", cqlsh(first), cqlsh(last)), &pair_type, &pair),
    ] {
        let field = Datum::Field(&literal, Notation { dialect, marks: NumberMarks::Plain });
        let bytes = wire(&field, ty, &ValueOptions::default()).unwrap().unwrap();
        assert_eq!(to_json(&bytes, ty).unwrap().get(), expected.to_string(), "{literal}");
    }
}
