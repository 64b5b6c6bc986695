//! A writer's schema, with the attributes that the Avro library drops.

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::error::Details;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::util::{max_allocation_bytes, max_decode_recursion_depth};
use serde_json::Value as Json;

/// The most that a block, or one decoded value, may take.
pub const LARGEST: usize = 128 << 20;

/// The most levels of a value; a union and a type's name each count as one. Unoptimised, the library takes 35 KiB of
/// a thread's 2 MiB of stack for each.
const DEEPEST: usize = 40;

#[derive(Debug)]
pub struct AvroSchema {
    pub(super) parsed: Schema,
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
        let mut types = Types::default();
        types.add(&written, "");
        Ok(Self { parsed: Schema::parse(written).map_err(|error| invalid(&error))?, types: types.list })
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
            "it is cut short".into()
        }
        _ => error.to_string(),
    }
}

#[derive(Default)]
struct Types {
    list: Vec<Type>,
    by_full_name: HashMap<String, usize>,
}

impl Types {
    /// The number of the type that is `written`.
    fn add(&mut self, written: &Json, namespace: &str) -> usize {
        let kind = written.get("type").unwrap_or(written);
        if let Some(number) = kind.as_str().and_then(|name| self.by_full_name.get(&full_name(name, namespace))) {
            return *number;
        }
        if written.get("type").is_some() && !kind.is_string() {
            let number = self.add(kind, namespace);
            // Some writers put a decimal's attributes around its type, not in it.
            if let Some(scale) = written["scale"].as_i64() {
                self.list[number].scale = scale;
            }
            return number;
        }
        let number = self.list.len();
        self.list.push(Type {
            parts: Vec::new(),
            scale: written["scale"].as_i64().unwrap_or(0),
            connect_name: written["connect.name"].as_str().map(str::to_owned),
        });
        let own = written["name"].as_str().filter(|_| matches!(kind.as_str(), Some("record" | "enum" | "fixed")));
        let own = own.map(|name| full_name(name, written["namespace"].as_str().unwrap_or(namespace)));
        let inner = own.as_ref().map_or(namespace, |own| own.rsplit_once('.').map_or("", |(namespace, _)| namespace));
        self.by_full_name.extend(own.clone().map(|own| (own, number)));
        let parts: Vec<&Json> = match kind.as_str() {
            Some("record") => written["fields"].as_array().into_iter().flatten().map(|field| &field["type"]).collect(),
            Some("array") => vec![&written["items"]],
            Some("map") => vec![&written["values"]],
            _ => written.as_array().into_iter().flatten().collect(),
        };
        self.list[number].parts = parts.into_iter().map(|part| self.add(part, inner)).collect();
        number
    }
}

/// Drops what decoding does not need and the library is strict about: defaults, of which writers let wrong ones
/// through, and the mark on a UUID's text, so that one bad value costs its row and not the block.
fn loosen(written: &mut Json) {
    match written {
        Json::Array(parts) => parts.iter_mut().for_each(loosen),
        Json::Object(members) => {
            members.remove("default");
            let has = |name: &str, value: &str| members.get(name).is_some_and(|found| found == value);
            if has("type", "string") && has("logicalType", "uuid") {
                members.remove("logicalType");
            }
            members.values_mut().for_each(loosen);
        }
        _ => {}
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    let full = if name.contains('.') { name.to_owned() } else { format!("{namespace}.{name}") };
    full.trim_start_matches('.').to_owned()
}
