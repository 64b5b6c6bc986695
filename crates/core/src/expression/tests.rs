//! What PostgreSQL cannot judge: open fields, refusals, limits and the forms that must never change.

use chrono_tz::Tz;

use super::*;
use crate::model::CqlType::{Date, Decimal, Int, Text};
use crate::model::Notation;
use crate::model::value::to_json;

/// Every field is open, and lies in slot 0.
struct OneSlot;

impl Scope for OneSlot {
    fn timezone(&self) -> Option<Tz> {
        Some(Tz::Europe__Berlin)
    }

    fn type_of(&self, _: &str) -> Result<FieldType, String> {
        Ok(FieldType::Open)
    }

    fn bind(&mut self, _: &str, _: &CqlType) -> (usize, ValueOptions) {
        (0, ValueOptions::default())
    }
}

fn run(text: &str, ty: &CqlType, field: &str) -> Result<String, String> {
    let expression = Expression::value(&text.to_owned().try_into()?, ty, &ValueOptions::default(), &mut OneSlot)?;
    let mut out = Vec::new();
    expression.encode(&[Some(Datum::Field(field, Notation::default()))], &mut out).map_err(|e| e.to_string())?;
    Ok(to_json(&out, ty)?.to_string())
}

#[test]
fn a_field_takes_the_type_of_its_use() {
    let list = CqlType::List { element: Int.into(), frozen: false };
    for (text, ty, field, expected) in [
        ("a / 2", Int, "7", "3"),
        ("a / 2", Decimal, "7", "3.5000000000000000"),
        ("CAST(a AS int)", Int, "2.5", "3"),
        ("CAST(at AS date)", Date, "2024-03-01T23:30:00Z", "\"2024-03-02\""),
        ("CAST(date AS date)", Date, "2024-03-01", "\"2024-03-01\""),
        ("CASE WHEN a IS NULL THEN '[]' ELSE coalesce(a, b) END", list, "[1, 2]", "[1,2]"),
        ("a > 1 AND type = 'order'", Text, "customer", "\"false\""),
        // The MD5 of `7` starts with 8f14e45f.
        ("bucket(a::decimal, 256) + bucket(7, 256)", Int, "7.00", "190"),
    ] {
        assert_eq!(run(text, &ty, field).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn a_refusal_has_its_cause_and_no_value() {
    for (text, expected) in [
        ("1 +\n lowr(a)", "line 2, column 2: there is no function `lowr`; did you mean `lower`?"),
        ("a < b", "CAST(a AS decimal)"),
        ("a > '2024-03-01'", "CAST(a AS timestamp)"),
        ("round(a / 2)", "div(a, 2)"),
        ("now()", "the clock"),
        ("'now'::timestamp", "the clock"),
        ("a + 0.5", "field `a`: the value has a fraction"),
        ("lpad(a, 2000000000)", "16 MiB"),
        ("a * 1e9999 * 1e9999", "10000 digits"),
        (&format!("a LIKE '{}'", "%".repeat(MAX_PATTERN_BYTES + 1)), "1024 bytes"),
        (&"1".repeat(MAX_LENGTH + 1), "65536 bytes"),
        (&"1+".repeat(30_000), "64 deep"),
        (&"(".repeat(60_000), "64 deep"),
    ] {
        let message = run(text, &Int, "4111").unwrap_err();
        assert!(message.contains(expected) && !message.contains("4111"), "{message}");
    }
}

#[test]
fn what_is_within_the_limits_works() {
    assert_eq!(run(&format!("a{}", "+1".repeat(MAX_DEPTH)), &Int, "1").unwrap(), "65");
    assert_eq!(run(&format!("{}a{}", "abs(".repeat(MAX_DEPTH), ")".repeat(MAX_DEPTH)), &Int, "-1").unwrap(), "1");
    assert_eq!(run(&format!("{}a = 1", "a = 0 OR ".repeat(5000)), &Text, "1").unwrap(), "\"true\"");
    assert_eq!(run(&format!("a LIKE '{}b'", "%a".repeat(500)), &Text, &"a".repeat(5000)).unwrap(), "\"false\"");
}

#[test]
fn the_canonical_form_stays_as_it_is() {
    let text = "not $header.\"event-type\"  like 'a''%' /* why */ or SUBSTR(User.id,1)::INT4+1*-2 != year";
    let sql = Sql::try_from(text.to_owned()).unwrap();
    let canonical =
        "(NOT ($header.\"event-type\" LIKE 'a''%')) OR ((CAST(substring(User.id, 1) AS int) + (1 * -2)) <> year)";
    assert_eq!(sql.to_string(), canonical);
    assert_eq!(sql.fields(), ["$header.event-type", "User.id", "year"]);
}
