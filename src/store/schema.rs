//! A table's shape, as the cluster describes it.

use itertools::Itertools;
use scylla::cluster::metadata::{self, CollectionType, ColumnType, NativeType};
use uuid::Uuid;

use super::{Store, unreadable};
use crate::error::{Error, Result, suggest};
use crate::model::{Column, ColumnKind, CqlType, TableName, TableShape};

const OPTIONS: &str = "SELECT id, gc_grace_seconds, default_time_to_live FROM system_schema.tables \
                       WHERE keyspace_name = ? AND table_name = ?";
const ORDERS: &str = "SELECT column_name, clustering_order FROM system_schema.columns \
                      WHERE keyspace_name = ? AND table_name = ?";

impl Store {
    pub async fn shape(&self, name: &TableName) -> Result<TableShape> {
        self.check_partitioner().await?;
        let cluster = self.session.get_cluster_state();
        let Some(keyspace) = cluster.get_keyspace(&name.keyspace) else {
            let hint = suggest(&name.keyspace, cluster.keyspaces_iter().map(|(name, _)| name));
            return Err(no_table(name, &format!("its keyspace does not exist{hint}")));
        };
        let missing = || {
            let hint = suggest(&name.table, keyspace.tables.keys().map(String::as_str));
            no_table(name, &format!("create it first, as lastword makes none of yours{hint}"))
        };
        let table = keyspace.tables.get(&name.table).ok_or_else(missing)?;

        let key = (&name.keyspace, &name.table);
        let options = self.execute(OPTIONS, key).await?.into_rows_result().map_err(unreadable)?;
        let (id, gc_grace_seconds, default_ttl): (Uuid, i32, i32) =
            options.maybe_first_row().map_err(unreadable)?.ok_or_else(missing)?;
        let orders = self.execute(ORDERS, key).await?.into_rows_result().map_err(unreadable)?;
        let orders: Vec<(&str, &str)> = orders.rows().map_err(unreadable)?.try_collect().map_err(unreadable)?;

        let key_names = || table.partition_key.iter().chain(&table.clustering_key);
        let rest = table.columns.keys().filter(|name| !key_names().contains(name)).sorted();
        let columns = key_names().chain(rest).filter_map(|name| table.columns.get_key_value(name));
        let columns = columns.map(|(name, column)| {
            let kind = match column.kind {
                metadata::ColumnKind::PartitionKey => ColumnKind::Partition,
                metadata::ColumnKind::Clustering => {
                    ColumnKind::Clustering { descending: orders.contains(&(name.as_str(), "desc")) }
                }
                metadata::ColumnKind::Static => ColumnKind::Static,
                _ => ColumnKind::Regular,
            };
            let cql_type = cql_type(&column.typ, false)
                .ok_or_else(|| Error::Usage(format!("column `{name}` has a type that lastword does not know")))?;
            Ok::<_, Error>(Column { name: name.clone(), cql_type, kind })
        });
        Ok(TableShape {
            name: name.clone(),
            id: id.to_string(),
            columns: columns.try_collect()?,
            gc_grace_seconds,
            default_ttl,
        })
    }

    /// The server's version.
    pub async fn release(&self) -> Result<String> {
        self.local("release_version").await
    }

    async fn check_partitioner(&self) -> Result<()> {
        match self.local("partitioner").await? {
            name if name.ends_with("Murmur3Partitioner") => Ok(()),
            name => Err(Error::Usage(format!("the cluster uses {name}; lastword needs the Murmur3Partitioner"))),
        }
    }

    async fn local(&self, column: &str) -> Result<String> {
        let reply = self.execute(&format!("SELECT {column} FROM system.local WHERE key = 'local'"), ()).await?;
        Ok(reply.into_rows_result().map_err(unreadable)?.first_row::<(String,)>().map_err(unreadable)?.0)
    }
}

fn no_table(name: &TableName, remedy: &str) -> Error {
    Error::Usage(format!("Cassandra has no table {name}: {remedy}"))
}

fn cql_type(described: &ColumnType<'_>, nested: bool) -> Option<CqlType> {
    let inner = |described: &ColumnType<'_>| cql_type(described, true);
    Some(match described {
        ColumnType::Native(native) => native_type(native)?,
        ColumnType::Collection { frozen, typ } => {
            let frozen = *frozen || nested;
            match typ {
                CollectionType::List(element) => CqlType::List { element: inner(element)?.into(), frozen },
                CollectionType::Set(element) => CqlType::Set { element: inner(element)?.into(), frozen },
                CollectionType::Map(key, value) => {
                    CqlType::Map { key: inner(key)?.into(), value: inner(value)?.into(), frozen }
                }
                _ => return None,
            }
        }
        ColumnType::Vector { typ, dimensions } => {
            CqlType::Vector { element: inner(typ)?.into(), dimensions: usize::from(*dimensions) }
        }
        ColumnType::UserDefinedType { frozen, definition } => {
            let fields = definition.field_types.iter().map(|(name, typ)| Some((name.to_string(), inner(typ)?)));
            CqlType::Udt {
                name: definition.name.to_string(),
                fields: fields.collect::<Option<_>>()?,
                frozen: *frozen || nested,
            }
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
