//! What a message's schema says of the source's columns, beyond how their values are written.

use std::collections::HashMap;

use serde_json::Value;

use super::blanks::Defaults;
use super::logical::BITS;
use lastword_core::mapping::projection::fold;

/// The parameter that the connector's `column.propagate.source.type` adds.
const SOURCE_TYPE: &str = "__debezium.source.column.type";

/// The types whose values need a second look.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// 64 bits, with no word on whether the source has a sign.
    Long,
    Unsigned,
    /// With their number, if that is fixed.
    Bits(Option<usize>),
    /// A length of time into which months and days have been counted.
    Interval,
    /// An array of those. Like [`Self::Unmarked`], it is sent as null if it is large and unchanged.
    Intervals,
    /// A large value that an update leaves alone is sent as null.
    Unmarked,
    /// An array of text, or of something else that is sent as text.
    Texts,
}

#[derive(Debug)]
pub struct SourceColumns {
    /// By the folded name.
    kinds: HashMap<String, Kind>,
    pub defaults: Defaults,
}

/// One type, in the words of Kafka Connect.
struct Type<'a> {
    base: &'a str,
    name: &'a str,
    parameters: &'a Value,
    items: &'a Value,
}

impl SourceColumns {
    /// From the schema of an envelope or of a bare row, as Kafka Connect's JSON has it.
    pub fn of_connect(schema: &Value) -> Self {
        let row = fields(schema).find(|field| is_row(&field["field"]) && field["type"] == "struct");
        let columns = fields(row.unwrap_or(schema)).map(|field| (&field["field"], field, field["optional"] == true));
        Self::of(columns, |field| field)
    }

    /// The same from Avro, where a value that may be null has a union.
    pub fn of_avro(schema: &Value) -> Self {
        let mut rows = fields(schema).filter(|field| is_row(&field["name"])).map(|field| not_null(&field["type"]));
        let row = rows.find(|row| row["type"] == "record");
        let columns = fields(row.unwrap_or(schema)).map(|field| (&field["name"], field, field["type"].is_array()));
        Self::of(columns, |field| &field["type"])
    }

    /// Each column has its name, its field, and whether it may be null.
    fn of<'a>(columns: impl Iterator<Item = (&'a Value, &'a Value, bool)>, type_of: fn(&Value) -> &Value) -> Self {
        let (mut kinds, mut defaults) = (HashMap::new(), Defaults::default());
        for (name, field, optional) in columns {
            let name = name.as_str().unwrap_or_default();
            kinds.extend(Type::of(type_of(field)).kind().map(|kind| (fold(name), kind)));
            defaults.add(name, field, optional);
        }
        Self { kinds, defaults }
    }

    pub fn kind(&self, folded: &str) -> Option<Kind> {
        self.kinds.get(folded).copied()
    }
}

impl<'a> Type<'a> {
    fn of(schema: &'a Value) -> Self {
        let schema = not_null(schema);
        let either = |avro: &str, json: &str| schema.get(avro).unwrap_or(&schema[json]);
        let base = match schema.as_str().or(schema["type"].as_str()).unwrap_or_default() {
            "long" => "int64",
            "int" => schema["connect.type"].as_str().unwrap_or("int32"),
            base => base,
        };
        let name = either("connect.name", "name").as_str().unwrap_or_default();
        Self { base, name, parameters: either("connect.parameters", "parameters"), items: &schema["items"] }
    }

    fn kind(&self) -> Option<Kind> {
        let source_type = self.parameters[SOURCE_TYPE].as_str().map(str::to_ascii_uppercase);
        Some(match (self.base, self.name.strip_prefix("io.debezium.").unwrap_or(self.name)) {
            ("int64", "") => match source_type {
                Some(name) if name.contains("UNSIGNED") || name == "SERIAL" => Kind::Unsigned,
                Some(_) => return None,
                None => Kind::Long,
            },
            _ if self.name == BITS => {
                let length = self.parameters["length"].as_str().and_then(|length| length.parse().ok());
                // Without a limit, PostgreSQL's `varbit` has the largest length that Java can count.
                Kind::Bits(length.filter(|length| *length < 1 << 24 && source_type.as_deref() != Some("VARBIT")))
            }
            (_, "time.MicroDuration" | "time.NanoDuration") => Kind::Interval,
            (_, "data.geometry.Geometry" | "data.geometry.Geography") => Kind::Unmarked,
            (_, name) if name.starts_with("data.") && name.ends_with("Vector") => Kind::Unmarked,
            ("array", _) => match Self::of(self.items) {
                Self { base: "string", name: "", .. } => Kind::Texts,
                Self { base: "int32" | "int64" | "bytes", name: "", .. }
                | Self { name: "io.debezium.data.Json" | "io.debezium.data.Uuid" | "io.debezium.time.Date", .. } => {
                    return None;
                }
                items if items.kind() == Some(Kind::Interval) => Kind::Intervals,
                _ => Kind::Unmarked,
            },
            _ => return None,
        })
    }
}

fn is_row(name: &Value) -> bool {
    name == "before" || name == "after"
}

fn fields(record: &Value) -> impl Iterator<Item = &Value> {
    record["fields"].as_array().into_iter().flatten()
}

fn not_null(schema: &Value) -> &Value {
    schema.as_array().and_then(|union| union.iter().find(|branch| *branch != "null")).unwrap_or(schema)
}
