//! Tables: their names and their columns.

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
    /// The third part of `KEYSPACE.TABLE.SOURCE`, which names the table as one of its other sources writes it. Each
    /// source has its own state, consumer group and rejects under such a name.
    pub source: Option<String>,
}

impl TableName {
    /// Stands in the place of a source in the name under which a table's static columns have their state.
    pub const STATIC: &str = "static";

    pub fn new(keyspace: impl Into<String>, table: impl Into<String>) -> Self {
        Self { keyspace: keyspace.into(), table: table.into(), source: None }
    }

    pub fn with_source(&self, source: &str) -> Self {
        Self { source: Some(source.to_owned()), ..self.clone() }
    }

    pub fn without_source(&self) -> Self {
        Self { source: None, ..self.clone() }
    }

    /// `TABLE` or `TABLE.SOURCE`, with no quotes.
    pub fn within_keyspace(&self) -> String {
        match &self.source {
            Some(source) => format!("{}.{source}", self.table),
            None => self.table.clone(),
        }
    }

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
        let name = || match text.split('.').collect::<Vec<_>>()[..] {
            [keyspace, table] => Some(Self::new(part(keyspace)?, part(table)?)),
            [keyspace, table, source] if is_source_name(source) => {
                Some(Self::new(part(keyspace)?, part(table)?).with_source(source))
            }
            _ => None,
        };
        name().ok_or_else(|| format!("`{text}` is not a table's name; write KEYSPACE.TABLE, such as shop.person"))
    }
}

/// A source's name becomes part of the names of files and of consumer groups.
pub fn is_source_name(name: &str) -> bool {
    (1..=48).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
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
        write!(f, "{}.{}", part(&self.keyspace), part(&self.table))?;
        self.source.as_ref().map_or(Ok(()), |source| write!(f, ".{source}"))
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
        for text in ["person", "a.b.c.d", "a.b.c;", "a.", "a.b; DROP TABLE c", "a.\"b\"\"\""] {
            assert!(text.parse::<TableName>().is_err(), "{text}");
        }
        assert_eq!(quoted("a\"b"), "\"a\"\"b\"");
    }
}
