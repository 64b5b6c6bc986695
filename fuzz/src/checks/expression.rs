//! Expressions. The input is a column's type, the expression, a line break, and the text of every field.

use chrono_tz::Tz;

use super::{choose, seed};
use lastword_core::expression::{Expression, FieldType, Scope, Sql};
use lastword_core::model::value::to_json;
use lastword_core::model::{CqlType, Datum, ValueOptions};

const TYPES: [CqlType; 5] = [CqlType::Text, CqlType::Int, CqlType::Decimal, CqlType::Double, CqlType::Date];

struct OneSlot;

impl Scope for OneSlot {
    fn timezone(&self) -> Option<Tz> {
        Some(Tz::America__Havana)
    }

    fn type_of(&self, _: &str) -> Result<FieldType, String> {
        Ok(FieldType::Open)
    }

    fn bind(&mut self, _: &str, _: &CqlType) -> (usize, ValueOptions) {
        (0, ValueOptions::default())
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        "CASE WHEN a IN (1, 2) OR a IS NULL THEN round(a * 1.5, 1) ELSE -a / 2 END\n7",
        "lpad(split_part(trim(a), ',', -1), 5, '0') || (a ILIKE '_%b' ESCAPE '!')\na,b",
        "to_char(date_trunc('week', a) + INTERVAL '1 month', 'YYYY-MM-DD')\n2024-03-10T05:00Z",
        "bucket($key.\"id\"::decimal(5, 2), 16) + extract(dow FROM to_timestamp(a))\n1.5",
    ];
    texts.iter().flat_map(|text| (0..TYPES.len()).map(move |choice| seed(&[choice], text))).collect()
}

pub fn check(mut input: &[u8]) {
    let ty = choose(&mut input, &TYPES).clone();
    let Some((text, field)) = str::from_utf8(input).ok().and_then(|input| input.split_once('\n')) else { return };
    let Ok(sql) = Sql::try_from(text.to_owned()) else { return };
    assert_eq!(Sql::try_from(sql.to_string()).as_ref(), Ok(&sql), "{text}");
    let Ok(expression) = Expression::value(&sql, &ty, &ValueOptions::default(), &mut OneSlot) else { return };
    let mut out = Vec::new();
    match expression.encode(&[Some(Datum::Text(field.into()))], &mut out) {
        Ok(true) => drop(to_json(&out, &ty).unwrap()),
        Ok(false) => assert!(out.is_empty()),
        Err(reject) => assert!(!reject.to_string().contains("a bug in lastword"), "{text}"),
    }
}
