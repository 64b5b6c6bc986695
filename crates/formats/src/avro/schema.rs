//! A writer's schema, with the attributes that the Avro library drops.

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::error::Details;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{Name, NamespaceRef};
use apache_avro::util::{max_allocation_bytes, max_decode_recursion_depth};
use serde_json::Value as Json;

/// The most that a block, or one decoded value, may take.
pub const LARGEST: usize = 128 << 20;

/// The most levels of a value; a union and a type's name each count as one. Unoptimised, the library takes 35 KiB of
/// a thread's 2 MiB of stack for each.
const DEEPEST: usize = 40;

#[derive(Debug)]
pub struct AvroSchema {
    pub parsed: Schema,
    /// The first is the whole schema.
    pub(super) types: Vec<Type>,
}

/// One type in a schema.
#[derive(Debug, Default)]
pub struct Type {
    /// The numbers of the types of its fields, its branches or its elements.
    pub parts: Vec<usize>,
    pub scale: i64,
    /// What Kafka Connect calls it.
    pub connect_name: Option<String>,
}

impl AvroSchema {
    pub fn parse(text: &str) -> Result<Self, String> {
        let invalid = |error: &dyn std::error::Error| format!("the Avro schema is not valid: {error}");
        let mut written: Json = serde_json::from_str(text).map_err(|error| invalid(&error))?;
        super::names::allow_any();
        loosen(&mut written);
        let parsed = Schema::parse(written.clone()).map_err(|error| invalid(&error))?;
        let mut types = Types::default();
        types.add(&parsed, &written, None);
        Ok(Self { parsed, types: types.list })
    }

    /// A reader of values that were written with this schema. Keep it for many values, if you can.
    pub fn reader(&self) -> Result<GenericDatumReader<'_>, String> {
        max_allocation_bytes(LARGEST);
        max_decode_recursion_depth(DEEPEST);
        let reader = GenericDatumReader::builder(&self.parsed).build();
        reader.map_err(|error| format!("the Avro schema is not valid: {error}"))
    }
}

/// The library's words for its limits give advice that only a programmer can follow.
pub fn explain(error: &apache_avro::Error) -> String {
    match error.details() {
        Details::MemoryAllocation { .. } => "a block or a record is over 128 MiB, which is the limit".into(),
        Details::DecodeRecursionLimit { maximum } => format!("a record is nested past the limit of {maximum} levels"),
        Details::ReadBytes(_) | Details::ReadFixed(..) | Details::ReadVariableIntegerBytes(_) => {
            "it is truncated".into()
        }
        _ => error.to_string(),
    }
}

#[derive(Default)]
struct Types {
    list: Vec<Type>,
    by_full_name: HashMap<Name, usize>,
}

impl Types {
    /// The number of a type. The library's reading of it decides, as that is what values are decoded by.
    fn add(&mut self, parsed: &Schema, mut written: &Json, namespace: NamespaceRef<'_>) -> usize {
        let name = parsed.name().map(|name| name.fully_qualified_name(namespace));
        if let Some(number) = name.as_deref().and_then(|name| self.by_full_name.get(name)) {
            return *number;
        }
        while written["type"].is_object() || written["type"].is_array() {
            written = &written["type"];
        }
        let number = self.list.len();
        let scale = if let Schema::Decimal(decimal) = parsed { decimal.scale } else { 0 };
        self.list.push(Type {
            parts: Vec::new(),
            scale: scale.try_into().unwrap_or(i64::MAX),
            connect_name: written["connect.name"].as_str().map(str::to_owned),
        });
        self.by_full_name.extend(name.as_deref().map(|name| (name.clone(), number)));
        let parts: Vec<(&Schema, &Json)> = match parsed {
            Schema::Record(record) => {
                let fields = record.fields.iter().enumerate();
                fields.map(|(index, field)| (&field.schema, &written["fields"][index]["type"])).collect()
            }
            Schema::Array(array) => vec![(&array.items, &written["items"])],
            Schema::Map(map) => vec![(&map.types, &written["values"])],
            Schema::Union(union) => union.variants().iter().zip(written.as_array().into_iter().flatten()).collect(),
            _ => Vec::new(),
        };
        let inner = name.as_deref().map_or(namespace, Name::namespace);
        self.list[number].parts = parts.into_iter().map(|(parsed, written)| self.add(parsed, written, inner)).collect();
        number
    }
}

/// Drops what decoding does not need and the library is strict about: defaults, of which writers let wrong ones
/// through, and the mark on a UUID's text, so that one bad value costs its row and not the block.
/// Aliases go too: the library copies a type for each, so a small schema could fill the memory.
fn loosen(written: &mut Json) {
    match written {
        Json::Array(parts) => parts.iter_mut().for_each(loosen),
        Json::Object(members) => {
            members.remove("default");
            members.remove("aliases");
            let has = |name: &str, value: &str| members.get(name).is_some_and(|found| found == value);
            if has("type", "string") && has("logicalType", "uuid") {
                members.remove("logicalType");
            }
            members.values_mut().for_each(loosen);
        }
        _ => {}
    }
}
