//! The types that values are tried as.

use std::sync::LazyLock;

use lastword_core::model::CqlType::{self, *};

/// Each with a value, as a CSV file of some dialect writes it.
pub static TYPES: LazyLock<Vec<(CqlType, &str)>> = LazyLock::new(|| {
    vec![
        (Text, r"a\n\x41"),
        (Ascii, "a"),
        (TinyInt, "-1.28e2"),
        (SmallInt, "1'234"),
        (Int, "1.234.567"),
        (BigInt, "-9223372036854775808"),
        (VarInt, "1234567890123456789012345678901234567890.0"),
        (Decimal, "−1 234,50"),
        (Decimal, "+y4="),
        (Float, "1.5e-3"),
        (Double, "1,234.5"),
        (Boolean, "yes"),
        (Blob, "0xcafe"),
        (Uuid, "b68a35a7-17ad-35b3-af2a-ae46edb4545a"),
        (TimeUuid, "b68a35a717ad15b3af2aae46edb4545a"),
        (Inet, "::ffff:1.2.3.4"),
        (Timestamp, "1-01-01 00:00:00.000+0000"),
        (Date, "1 March 2024"),
        (Time, "10:00:00.5"),
        (Duration, "-1y2mo3w4d5h6m7.5s8ms"),
        (Duration, "P1Y2M3DT4H5M6S"),
        (Duration, "P0001-02-03T04:05:06"),
        (Duration, "1 year 2 mons 3 days 04:05:06.5"),
        (list(Text), r#"{a,"b \"c\"",NULL}"#),
        (list(list(Int)), "[0:1]={{1,2},{3,4}}"),
        (set(Decimal), "[1.0, 1.00, -5e1, 0]"),
        (set(Double), r#"[0.0, -0.0, "NaN"]"#),
        (set(address()), r#"[{"zip": 2}, {"City": "Oz", "zip": 1}]"#),
        (map(Text, Text), r#""a"=>"1", "b"=>NULL"#),
        (map(Time, list(Text)), "{10:00:00: ['it''s', 'b']}"),
        (map(set(VarInt), Blob), r#"{"[2, 1]": "0x00", "[]": "0x"}"#),
        (Tuple(vec![Text, Int]), r#"("a ""b""",)"#),
        (Tuple(vec![Text, Int]), r#"{"_1": "a", "_2": 1}"#),
        (address(), "{city: 'Oz', field_1_: 1}"),
        (Vector { element: Float.into(), dimensions: 2 }, "[0.5, 1]"),
        (Vector { element: list(Text).into(), dimensions: 2 }, r#"[["a"], []]"#),
    ]
});

pub fn list(element: CqlType) -> CqlType {
    List { element: element.into(), frozen: true }
}

fn set(element: CqlType) -> CqlType {
    Set { element: element.into(), frozen: true }
}

pub fn map(key: CqlType, value: CqlType) -> CqlType {
    Map { key: key.into(), value: value.into(), frozen: true }
}

pub fn address() -> CqlType {
    Udt { name: "address".into(), fields: vec![("city".into(), Text), ("zip".into(), Int)], frozen: true }
}
