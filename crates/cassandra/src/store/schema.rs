//! A table's shape, as the cluster describes it.

use std::collections::BTreeMap;

use itertools::Itertools;
use lastword_core::error::{Code, Error, Result, suggest};
use lastword_core::model::{Column, ColumnKind, CqlType, TableName, TableShape, quoted};
use scylla::cluster::metadata::{CollectionType, ColumnType, NativeType};
use scylla::value::CqlTimestamp;
use uuid::Uuid;

use super::{Retry, Store, unreadable};

const OPTIONS: &str = "SELECT id, gc_grace_seconds, default_time_to_live FROM system_schema.tables \
                       WHERE keyspace_name = ? AND table_name = ?";
const COLUMNS: &str = "SELECT column_name, kind, position, clustering_order, type FROM system_schema.columns \
                       WHERE keyspace_name = ? AND table_name = ?";
const DROPPED: &str = "SELECT column_name, dropped_time FROM system_schema.dropped_columns \
                       WHERE keyspace_name = ? AND table_name = ?";

/// A row of `system_schema.columns`.
#[derive(scylla::DeserializeRow)]
struct ColumnRow {
    column_name: String,
    kind: String,
    position: i32,
    clustering_order: String,
    #[scylla(rename = "type")]
    type_text: String,
}

impl ColumnRow {
    fn kind(&self) -> ColumnKind {
        match self.kind.as_str() {
            "partition_key" => ColumnKind::Partition,
            "clustering" => ColumnKind::Clustering { descending: self.clustering_order == "desc" },
            "static" => ColumnKind::Static,
            _ => ColumnKind::Regular,
        }
    }
}

impl Store {
    pub async fn shape(&self, name: &TableName) -> Result<TableShape> {
        self.check_partitioner().await?;
        let (id, gc_grace_seconds, default_ttl) = self.options(name).await?.ok_or_else(|| self.no_table(name))?;
        let mut described = self.columns(name).await?;
        described.sort_by_key(|column| (column.position < 0, column.kind() != ColumnKind::Partition, column.position));
        let names = described.iter().map(|column| column.column_name.clone()).collect_vec();
        let readded = self.readded(name, &names).await?;

        // A prepared statement has each type in full, but does not say whether it is frozen.
        let select = format!("SELECT {} FROM {}", names.iter().map(|name| quoted(name)).join(", "), name.cql());
        let select = Retry::new(self.retry_limit).run(|| self.prepare(&select)).await?;
        let specs = select.get_current_result_set_col_specs();
        let columns = described.into_iter().zip(specs.get().iter()).map(|(column, spec)| {
            let unknown = || {
                Error::new(
                    Code::Schema,
                    format!("column `{}` has a type that lastword does not know", column.column_name),
                )
            };
            let cql_type = cql_type(spec.typ(), column.type_text.starts_with("frozen<")).ok_or_else(unknown)?;
            Ok::<_, Error>(Column { kind: column.kind(), name: column.column_name, cql_type })
        });
        Ok(TableShape {
            name: name.clone(),
            id: id.to_string(),
            columns: columns.try_collect()?,
            gc_grace_seconds,
            default_ttl,
            readded,
        })
    }

    /// A table's id and column names according to one node, or `None` if that node does not have the table.
    pub async fn outline(&self, name: &TableName) -> Result<Option<(String, Vec<String>)>> {
        let Some((id, ..)) = self.options(name).await? else { return Ok(None) };
        Ok(Some((id.to_string(), self.columns(name).await?.into_iter().map(|column| column.column_name).collect())))
    }

    /// Those of a table's `present` columns that have once been dropped, as in [`TableShape::readded`].
    pub async fn readded(&self, name: &TableName, present: &[String]) -> Result<BTreeMap<String, i64>> {
        let reply = self.execute(DROPPED, (&name.keyspace, &name.table)).await?;
        let reply = reply.into_rows_result().map_err(unreadable)?;
        let dropped = reply.rows::<(String, CqlTimestamp)>().map_err(unreadable)?;
        dropped
            .filter_ok(|(name, _)| present.contains(name))
            // The schema shows milliseconds of a time that a node may hold in microseconds.
            .map_ok(|(name, CqlTimestamp(millis))| (name, millis.saturating_mul(1_000).saturating_add(999)))
            .try_collect()
            .map_err(unreadable)
    }

    async fn options(&self, name: &TableName) -> Result<Option<(Uuid, i32, i32)>> {
        let reply = self.execute(OPTIONS, (&name.keyspace, &name.table)).await?;
        reply.into_rows_result().map_err(unreadable)?.maybe_first_row().map_err(unreadable)
    }

    async fn columns(&self, name: &TableName) -> Result<Vec<ColumnRow>> {
        let reply = self.execute(COLUMNS, (&name.keyspace, &name.table)).await?;
        reply.into_rows_result().map_err(unreadable)?.rows().map_err(unreadable)?.try_collect().map_err(unreadable)
    }

    pub async fn has_table(&self, name: &TableName) -> Result<bool> {
        Ok(self.options(name).await?.is_some())
    }

    fn no_table(&self, name: &TableName) -> Error {
        let cluster = self.session.get_cluster_state();
        let (remedy, hint) = match cluster.get_keyspace(&name.keyspace) {
            None => {
                ("its keyspace does not exist", suggest(&name.keyspace, cluster.keyspaces_iter().map(|(name, _)| name)))
            }
            Some(keyspace) => (
                "create it first, as lastword makes none of yours",
                suggest(&name.table, keyspace.tables.keys().map(String::as_str)),
            ),
        };
        Error::new(Code::Schema, format!("Cassandra has no table {name}: {remedy}{hint}"))
    }

    /// The server's version.
    pub async fn release(&self) -> Result<String> {
        self.local("release_version").await
    }

    async fn check_partitioner(&self) -> Result<()> {
        match self.local("partitioner").await? {
            name if name.ends_with("Murmur3Partitioner") => Ok(()),
            name => {
                Err(Error::new(Code::Schema, format!("the cluster uses {name}; lastword needs the Murmur3Partitioner")))
            }
        }
    }

    async fn local(&self, column: &str) -> Result<String> {
        let reply = self.execute(&format!("SELECT {column} FROM system.local WHERE key = 'local'"), ()).await?;
        Ok(reply.into_rows_result().map_err(unreadable)?.first_row::<(String,)>().map_err(unreadable)?.0)
    }
}

fn cql_type(described: &ColumnType<'_>, frozen: bool) -> Option<CqlType> {
    let inner = |described: &ColumnType<'_>| cql_type(described, true);
    Some(match described {
        ColumnType::Native(native) => native_type(native)?,
        ColumnType::Collection { typ, .. } => match typ {
            CollectionType::List(element) => CqlType::List { element: inner(element)?.into(), frozen },
            CollectionType::Set(element) => CqlType::Set { element: inner(element)?.into(), frozen },
            CollectionType::Map(key, value) => {
                CqlType::Map { key: inner(key)?.into(), value: inner(value)?.into(), frozen }
            }
            _ => return None,
        },
        ColumnType::Vector { typ, dimensions } => {
            CqlType::Vector { element: inner(typ)?.into(), dimensions: usize::from(*dimensions) }
        }
        ColumnType::UserDefinedType { definition, .. } => {
            let fields = definition.field_types.iter().map(|(name, typ)| Some((name.to_string(), inner(typ)?)));
            CqlType::Udt { name: definition.name.to_string(), fields: fields.collect::<Option<_>>()?, frozen }
        }
        ColumnType::Tuple(parts) => CqlType::Tuple(parts.iter().map(inner).collect::<Option<_>>()?),
        _ => return None,
    })
}

fn native_type(native: &NativeType) -> Option<CqlType> {
    Some(match native {
        NativeType::Ascii => CqlType::Ascii,
        NativeType::BigInt => CqlType::BigInt,
        NativeType::Blob => CqlType::Blob,
        NativeType::Boolean => CqlType::Boolean,
        NativeType::Counter => CqlType::Counter,
        NativeType::Date => CqlType::Date,
        NativeType::Decimal => CqlType::Decimal,
        NativeType::Double => CqlType::Double,
        NativeType::Duration => CqlType::Duration,
        NativeType::Float => CqlType::Float,
        NativeType::Inet => CqlType::Inet,
        NativeType::Int => CqlType::Int,
        NativeType::SmallInt => CqlType::SmallInt,
        NativeType::Text => CqlType::Text,
        NativeType::Time => CqlType::Time,
        NativeType::Timestamp => CqlType::Timestamp,
        NativeType::Timeuuid => CqlType::TimeUuid,
        NativeType::TinyInt => CqlType::TinyInt,
        NativeType::Uuid => CqlType::Uuid,
        NativeType::Varint => CqlType::VarInt,
        _ => return None,
    })
}
