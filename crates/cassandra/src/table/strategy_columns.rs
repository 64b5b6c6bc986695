//! The columns that a strategy keeps for itself, and the CQL that gives them to a table.

use itertools::Itertools;
use lastword_core::config::TableSettings;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Column, ColumnKind, CqlType, OwnColumns, TableName, TableShape, quoted};

use crate::strategy::Needs;

/// The statement that gives a table the columns that its strategy needs.
pub enum SchemaChange {
    /// An `ALTER TABLE` that adds regular columns.
    AddColumns(String),
    /// A `CREATE TABLE` for a replacement, because a primary key column is missing.
    NewTable(String),
}

impl SchemaChange {
    pub fn cql(&self) -> &str {
        match self {
            Self::AddColumns(cql) | Self::NewTable(cql) => cql,
        }
    }
}

/// The names of the columns that a strategy with these needs keeps for itself.
pub fn names(settings: &TableSettings, needs: Needs) -> OwnColumns {
    OwnColumns {
        version: needs.version_columns.then(|| settings.version_column.clone()),
        deleted: needs.version_columns.then(|| settings.deleted_column.clone()),
        channel: needs.channel_column.then(|| settings.channel_column.clone()),
    }
}

/// The schema change that the user must still make, if any. Fails if an existing column has the name but does not fit.
pub fn required_change(shape: &TableShape, reserved: &OwnColumns) -> Result<Option<SchemaChange>> {
    if !reserved.iter().all_unique() {
        return Err(Error::new(Code::Schema, "version-column, deleted-column and channel-column must be three names"));
    }
    let last_clustering = shape.columns.iter().rfind(|column| matches!(column.kind, ColumnKind::Clustering { .. }));
    let wanted = [
        (&reserved.channel, "channel-column", CqlType::Text, ColumnKind::Clustering { descending: false }),
        (&reserved.version, "version-column", CqlType::BigInt, ColumnKind::Regular),
        (&reserved.deleted, "deleted-column", CqlType::Boolean, ColumnKind::Regular),
    ];
    let mut missing = Vec::new();
    for (name, setting, cql_type, kind) in wanted {
        let Some(name) = name.clone() else { continue };
        let Some(column) = shape.columns.iter().find(|column| column.name == name) else {
            missing.push(Column { name, cql_type, kind });
            continue;
        };
        let (placed, place) = match kind {
            ColumnKind::Regular => (column.kind == kind, "a plain"),
            _ => (Some(column) == last_clustering, "the last clustering"),
        };
        if !placed || column.cql_type != cql_type {
            return Err(Error::new(
                Code::Schema,
                format!(
                    "the strategy needs `{name}` to be {place} column of type {cql_type}, and it is not; \
                 if that column is yours, give lastword another name with `{setting}`"
                ),
            ));
        }
    }
    Ok(match missing.first() {
        None => None,
        // A primary key cannot be altered.
        Some(first) if first.is_key() => Some(SchemaChange::NewTable(create_table(shape, missing))),
        Some(_) => {
            let columns = missing.iter().map(declare).join(", ");
            Some(SchemaChange::AddColumns(format!("ALTER TABLE {} ADD ({columns});", shape.name.cql())))
        }
    })
}

fn declare(column: &Column) -> String {
    let shared = if column.kind == ColumnKind::Static { " STATIC" } else { "" };
    format!("{} {}{shared}", quoted(&column.name), column.cql_type)
}

/// The CQL for a copy of the table with the `added` columns. It keeps only the default TTL and `gc_grace_seconds` of
/// the options.
fn create_table(shape: &TableShape, added: Vec<Column>) -> String {
    let columns = shape.columns.iter().chain(&added).collect_vec();
    let partition = columns.iter().filter(|column| column.kind == ColumnKind::Partition);
    let partition = partition.map(|column| quoted(&column.name)).join(", ");
    let clustering = columns.iter().filter_map(|column| match column.kind {
        ColumnKind::Clustering { descending } => Some((quoted(&column.name), if descending { "DESC" } else { "ASC" })),
        _ => None,
    });
    let name = TableName { table: format!("{}_split", shape.name.table), ..shape.name.clone() };
    format!(
        "CREATE TABLE {} ({}, PRIMARY KEY (({partition}), {})) WITH CLUSTERING ORDER BY ({}) \
         AND default_time_to_live = {} AND gc_grace_seconds = {};",
        name.cql(),
        columns.iter().copied().map(declare).join(", "),
        clustering.clone().map(|(name, _)| name).join(", "),
        clustering.map(|(name, order)| format!("{name} {order}")).join(", "),
        shape.default_ttl,
        shape.gc_grace_seconds,
    )
}
