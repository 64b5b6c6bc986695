//! A table's columns and their types, as the caller describes them.

/// A CQL type. A collection or user type inside another type, or in a key, is always frozen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Ascii,
    BigInt,
    Blob,
    Boolean,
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
    List { element: Box<Type>, frozen: bool },
    Set { element: Box<Type>, frozen: bool },
    Map { key: Box<Type>, value: Box<Type>, frozen: bool },
    Tuple(Vec<Type>),
    Udt { keyspace: String, name: String, fields: Vec<(String, Type)>, frozen: bool },
    Vector { element: Box<Type>, dimensions: usize },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: Type,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusteringColumn {
    pub kind: Type,
    pub descending: bool,
}

/// The keys are in the table's order. The other columns may be any of the table's, in any order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    pub partition_key: Vec<Type>,
    pub clustering: Vec<ClusteringColumn>,
    pub statics: Vec<Column>,
    pub regulars: Vec<Column>,
}

impl Type {
    /// The length of every value, if the format stores the values without their lengths.
    ///
    /// It does store a length for `tinyint`, `smallint`, `date` and `time`, although theirs never vary.
    pub(crate) fn fixed_length(&self) -> Option<usize> {
        match self {
            Type::Boolean => Some(1),
            Type::Float | Type::Int => Some(4),
            Type::BigInt | Type::Double | Type::Timestamp => Some(8),
            Type::TimeUuid | Type::Uuid => Some(16),
            Type::Vector { element, dimensions } => Some(element.fixed_length()?.saturating_mul(*dimensions)),
            _ => None,
        }
    }

    /// Whether this is a collection or a user type that is frozen. `None` for the types that cannot be either way.
    pub(crate) fn frozen(&self) -> Option<bool> {
        match self {
            Type::List { frozen, .. }
            | Type::Set { frozen, .. }
            | Type::Map { frozen, .. }
            | Type::Udt { frozen, .. } => Some(*frozen),
            _ => None,
        }
    }

    /// Whether a column of this type has a cell for each element.
    pub(crate) fn is_multi_cell(&self) -> bool {
        self.frozen() == Some(false)
    }
}
