//! The types that a CQL column can have.

use std::fmt;

use itertools::Itertools;

/// A CQL type. Whatever is nested in a frozen type, a collection or a tuple is frozen too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CqlType {
    Ascii,
    BigInt,
    Blob,
    Boolean,
    Counter,
    Date,
    Decimal,
    Double,
    Duration,
    Float,
    Inet,
    Int,
    SmallInt,
    Text,
    Time,
    Timestamp,
    TimeUuid,
    TinyInt,
    Uuid,
    VarInt,
    List { element: Box<Self>, frozen: bool },
    Set { element: Box<Self>, frozen: bool },
    Map { key: Box<Self>, value: Box<Self>, frozen: bool },
    Tuple(Vec<Self>),
    Udt { name: String, fields: Vec<(String, Self)>, frozen: bool },
    Vector { element: Box<Self>, dimensions: usize },
}

impl CqlType {
    /// Whether the type is one of `wanted`, or has one among its parts.
    pub fn has(&self, wanted: &[Self]) -> bool {
        match self {
            Self::List { element, .. } | Self::Set { element, .. } | Self::Vector { element, .. } => {
                element.has(wanted)
            }
            Self::Map { key, value, .. } => key.has(wanted) || value.has(wanted),
            Self::Tuple(parts) => parts.iter().any(|part| part.has(wanted)),
            Self::Udt { fields, .. } => fields.iter().any(|(_, field)| field.has(wanted)),
            native => wanted.contains(native),
        }
    }

    /// Whether Cassandra stores each element as a cell with its own write time.
    pub fn is_multi_cell(&self) -> bool {
        matches!(
            self,
            Self::List { frozen: false, .. }
                | Self::Set { frozen: false, .. }
                | Self::Map { frozen: false, .. }
                | Self::Udt { frozen: false, .. }
        )
    }
}

impl fmt::Display for CqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (text, frozen) = match self {
            Self::List { element, frozen } => (format!("list<{element}>"), *frozen),
            Self::Set { element, frozen } => (format!("set<{element}>"), *frozen),
            Self::Map { key, value, frozen } => (format!("map<{key}, {value}>"), *frozen),
            Self::Udt { name, frozen, .. } => (super::quoted(name), *frozen),
            Self::Tuple(parts) => (format!("tuple<{}>", parts.iter().join(", ")), false),
            Self::Vector { element, dimensions } => (format!("vector<{element}, {dimensions}>"), false),
            native => (format!("{native:?}").to_lowercase(), false),
        };
        if frozen { write!(f, "frozen<{text}>") } else { f.write_str(&text) }
    }
}
