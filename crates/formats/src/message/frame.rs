//! Where a serializer puts the id of the schema that wrote a key or a value.
//!
//! | Serializer | Place | Id |
//! |---|---|---|
//! | Confluent's | before the Avro | a zero, and four bytes |
//! | Confluent's | the header `__value_schema_id` | the same, or a one and the 16 bytes of a GUID |
//! | Apicurio's | the header `apicurio.value.contentId` or `apicurio.value.globalId` | four or eight bytes |

use std::fmt;

use serde::de::IgnoredAny;
use uuid::Uuid;

use lastword_core::model::{Cause, Reject};

pub type Headers<'a> = [(&'a str, Option<&'a [u8]>)];

/// How a registry knows a schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SchemaId {
    /// Also Apicurio's content id, which is what its Confluent-compatible API goes by.
    Number(u64),
    Guid(Uuid),
    /// Apicurio's global id, which only its own API knows.
    Global(u64),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(id) | Self::Global(id) => id.fmt(f),
            Self::Guid(guid) => guid.fmt(f),
        }
    }
}

/// The names of Confluent's header, and of Apicurio's for the content id and the global id.
pub struct Side([&'static str; 3]);

pub const KEY: Side = Side(["__key_schema_id", "apicurio.key.contentId", "apicurio.key.globalId"]);
pub const VALUE: Side = Side(["__value_schema_id", "apicurio.value.contentId", "apicurio.value.globalId"]);

/// Avro, and the id of its schema.
pub struct Frame<'a> {
    pub id: SchemaId,
    pub body: &'a [u8],
}

/// No JSON and no sensible text starts this way.
pub fn has_prefix(bytes: &[u8]) -> bool {
    bytes.first() == Some(&0)
}

impl Side {
    /// `None` if nothing says that the bytes are Avro.
    pub fn frame<'a>(&self, bytes: &'a [u8], headers: &Headers<'_>) -> Result<Option<Frame<'a>>, Reject> {
        let header = |place: usize| Some((place, headers.iter().rfind(|(name, _)| *name == self.0[place])?.1?));
        // The serializers of JSON Schema use the same headers.
        let is_json = || bytes.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
        if let Some((place, id)) = (0..3).find_map(header).filter(|_| !is_json()) {
            let id = match (place, id) {
                (0, [0, id @ ..]) => number(id).map(SchemaId::Number),
                (0, [1, guid @ ..]) => Uuid::from_slice(guid).ok().map(SchemaId::Guid),
                (0, _) => None,
                (1, id) => number(id).map(SchemaId::Number),
                (_, id) => number(id).map(SchemaId::Global),
            };
            let fault = || format!("its header `{}` is not a schema's id; check its producer", self.0[place]);
            return Ok(Some(Frame { id: id.ok_or_else(|| Reject::new(Cause::Syntax, fault()))?, body: bytes }));
        }
        match bytes.split_first_chunk::<5>() {
            Some(([0, id @ ..], body)) => {
                Ok(Some(Frame { id: SchemaId::Number(u32::from_be_bytes(*id).into()), body }))
            }
            _ if has_prefix(bytes) => Err(missing()),
            _ => Ok(None),
        }
    }
}

pub fn missing() -> Reject {
    let fault = "it does not start with a zero byte and a schema's id, as Avro from a registry's serializer does, and \
                 no header has the id; check `format` and its producer";
    Reject::new(Cause::Syntax, fault)
}

fn number(bytes: &[u8]) -> Option<u64> {
    matches!(bytes.len(), 4 | 8).then(|| bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
}
