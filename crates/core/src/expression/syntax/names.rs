//! The words of the language. Canonical forms depend on these lists, so an entry must never change or go.

use crate::model::CqlType::{self, *};

/// A field of one of these names needs double quotes.
pub const RESERVED: [&str; 22] = [
    "and", "as", "between", "both", "case", "distinct", "else", "end", "false", "from", "ilike", "in", "is", "leading",
    "like", "not", "null", "or", "then", "trailing", "true", "when",
];

/// What SQL reads from the clock with no parentheses.
pub const CLOCK_WORDS: [&str; 6] =
    ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "sysdate"];

/// The functions of PostgreSQL, CQL and others that ask the clock or chance.
pub const UNREPEATABLE_FUNCTIONS: [&str; 18] = [
    "age",
    "clock_timestamp",
    "currentdate",
    "currenttime",
    "currenttimestamp",
    "currenttimeuuid",
    "gen_random_uuid",
    "getdate",
    "now",
    "rand",
    "random",
    "statement_timestamp",
    "timeofday",
    "transaction_timestamp",
    "uuid",
    "uuid_generate_v4",
    "uuidv4",
    "uuidv7",
];

/// `float` has 64 bits, as in PostgreSQL, so that it loses nothing for someone who means either.
pub const TYPES: [(&str, CqlType); 32] = [
    ("ascii", Ascii),
    ("bigint", BigInt),
    ("blob", Blob),
    ("bool", Boolean),
    ("boolean", Boolean),
    ("bytea", Blob),
    ("date", Date),
    ("dec", Decimal),
    ("decimal", Decimal),
    ("double", Double),
    ("duration", Duration),
    ("float", Double),
    ("float4", Float),
    ("float8", Double),
    ("inet", Inet),
    ("int", Int),
    ("int2", SmallInt),
    ("int4", Int),
    ("int8", BigInt),
    ("integer", Int),
    ("numeric", Decimal),
    ("real", Float),
    ("smallint", SmallInt),
    ("text", Text),
    ("time", Time),
    ("timestamp", Timestamp),
    ("timestamptz", Timestamp),
    ("timeuuid", TimeUuid),
    ("tinyint", TinyInt),
    ("uuid", Uuid),
    ("varchar", Text),
    ("varint", VarInt),
];

pub fn type_named(name: &str) -> Option<CqlType> {
    TYPES.iter().find(|(known, _)| *known == name).map(|(_, ty)| ty.clone())
}

/// The main name of a function that has several.
pub fn main_name(function: &str) -> &str {
    match function {
        "btrim" => "trim",
        "ceiling" => "ceil",
        "char_length" | "character_length" => "length",
        "substr" => "substring",
        other => other,
    }
}
