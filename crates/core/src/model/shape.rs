//! Tables: their names, their columns, and the part of them that lastword writes.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::CqlType;
use super::identifier::quoted;

/// `KEYSPACE.TABLE`. As in CQL, a part is folded to lower case unless it is in double quotes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct TableName {
    pub keyspace: String,
    pub table: String,
}

impl TableName {
    /// The name as it goes into a statement.
    pub fn cql(&self) -> String {
        format!("{}.{}", quoted(&self.keyspace), quoted(&self.table))
    }
}

impl FromStr for TableName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let part = |part: &str| {
            let inner = part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            let name = inner.map_or_else(|| part.to_ascii_lowercase(), str::to_owned);
            let legal = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            legal.then_some(name)
        };
        text.split_once('.')
            .and_then(|(keyspace, table)| Some(Self { keyspace: part(keyspace)?, table: part(table)? }))
            .ok_or_else(|| format!("`{text}` is not a table's name; write KEYSPACE.TABLE, such as shop.person"))
    }
}

impl TryFrom<String> for TableName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |name: &str| if name == name.to_ascii_lowercase() { name.to_owned() } else { quoted(name) };
        write!(f, "{}.{}", part(&self.keyspace), part(&self.table))
    }
}

/// A column's part in its table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnKind {
    Partition,
    Clustering { descending: bool },
    Regular,
    Static,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub cql_type: CqlType,
    pub kind: ColumnKind,
}

impl Column {
    pub fn is_key(&self) -> bool {
        matches!(self.kind, ColumnKind::Partition | ColumnKind::Clustering { .. })
    }
}

/// A table as the cluster describes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableShape {
    pub name: TableName,
    /// Changes when the table is dropped and made again. State goes by the table's generation, not by this.
    pub id: String,
    /// The partition key, then the clustering columns, then the rest by name.
    pub columns: Vec<Column>,
    pub gc_grace_seconds: i32,
    pub default_ttl: i32,
    /// The columns that were dropped and added again, each with the write time up to which Cassandra hides its cells.
    pub readded: BTreeMap<String, i64>,
}

/// The names of the columns that a strategy keeps for itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OwnColumns {
    pub version: Option<String>,
    pub deleted: Option<String>,
    pub channel: Option<String>,
}

impl OwnColumns {
    pub fn iter(&self) -> impl Iterator<Item = &String> {
        [&self.version, &self.deleted, &self.channel].into_iter().flatten()
    }
}

/// The columns that records fill, in the order of a record's cells.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub name: TableName,
    /// The partition key, then the clustering columns, then the other mapped columns.
    pub columns: Vec<Column>,
    /// Every column of the table, mapped or not, in the order of [`TableShape::columns`].
    pub all_columns: Vec<Column>,
    /// How many of the columns make the partition key.
    pub partition_len: usize,
    /// How many of the columns make a record's key.
    pub key_len: usize,
    pub own: OwnColumns,
}

impl Layout {
    pub fn new(name: TableName, columns: Vec<Column>, own: OwnColumns) -> Self {
        let partition_len = columns.iter().filter(|column| column.kind == ColumnKind::Partition).count();
        let key_len = columns.iter().filter(|column| column.is_key()).count();
        Self { name, all_columns: columns.clone(), columns, partition_len, key_len, own }
    }

    pub fn key(&self) -> &[Column] {
        &self.columns[..self.key_len]
    }

    /// The mapped columns that are not part of the key.
    pub fn data(&self) -> &[Column] {
        &self.columns[self.key_len..]
    }

    /// Whether its rows have columns that only other clients write.
    pub fn is_shared(&self) -> bool {
        self.unmapped().next().is_some()
    }

    /// The columns of a row that only other clients write.
    pub fn unmapped(&self) -> impl Iterator<Item = &Column> + Clone {
        self.all_columns.iter().filter(|column| {
            let is_ours = self.columns.contains(column) || self.own.iter().any(|name| *name == column.name);
            column.kind == ColumnKind::Regular && !is_ours
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fold_unless_quoted() {
        let name: TableName = "Shop.\"Person\"".parse().unwrap();
        assert_eq!((name.keyspace.as_str(), name.table.as_str()), ("shop", "Person"));
        assert_eq!(name.to_string().parse(), Ok(name));
    }

    #[test]
    fn a_name_cannot_carry_cql() {
        for text in ["person", "a.b.c", "a.", "a.b; DROP TABLE c", "a.\"b\"\"\""] {
            assert!(text.parse::<TableName>().is_err(), "{text}");
        }
        assert_eq!(quoted("a\"b"), "\"a\"\"b\"");
    }
}
