//! A table's columns and values, in the terms of the SSTable format.

use std::borrow::Cow;

use itertools::Itertools;
use lastword_core::error::{Error, Result};
use lastword_core::model::{ColumnKind, CqlType, Part, value};
use lastword_sstable::{ClusteringColumn, Column, Content, Element, Schema, Type};

use crate::table::Table;

/// The files have the mapped columns, followed by the strategy's version and deleted columns.
pub fn schema_of(table: &Table) -> Result<Schema> {
    let (layout, keyspace) = (&table.layout, &table.name.keyspace);
    let mut schema =
        Schema { partition_key: Vec::new(), clustering: Vec::new(), statics: Vec::new(), regulars: Vec::new() };
    for column in &table.shape.columns {
        match column.kind {
            ColumnKind::Partition => schema.partition_key.push(type_of(&column.cql_type, keyspace)?),
            ColumnKind::Clustering { descending } => {
                schema.clustering.push(ClusteringColumn { kind: type_of(&column.cql_type, keyspace)?, descending });
            }
            ColumnKind::Regular | ColumnKind::Static => {}
        }
    }
    let mut columns = Vec::new();
    for column in layout.data() {
        columns.push(Column { name: column.name.clone(), kind: type_of(&column.cql_type, keyspace)? });
    }
    columns.extend(layout.own.version.clone().map(|name| Column { name, kind: Type::BigInt }));
    columns.extend(layout.own.deleted.clone().map(|name| Column { name, kind: Type::Boolean }));
    Ok(match layout.part {
        Part::Statics => Schema { statics: columns, ..schema },
        _ => Schema { regulars: columns, ..schema },
    })
}

fn type_of(cql_type: &CqlType, keyspace: &str) -> Result<Type> {
    let inner = |cql_type: &CqlType| type_of(cql_type, keyspace);
    Ok(match cql_type {
        CqlType::Ascii => Type::Ascii,
        CqlType::BigInt => Type::BigInt,
        CqlType::Blob => Type::Blob,
        CqlType::Boolean => Type::Boolean,
        CqlType::Counter => return Err(Error::internal("a counter cannot be loaded")),
        CqlType::Date => Type::Date,
        CqlType::Decimal => Type::Decimal,
        CqlType::Double => Type::Double,
        CqlType::Duration => Type::Duration,
        CqlType::Float => Type::Float,
        CqlType::Inet => Type::Inet,
        CqlType::Int => Type::Int,
        CqlType::SmallInt => Type::SmallInt,
        CqlType::Text => Type::Text,
        CqlType::Time => Type::Time,
        CqlType::Timestamp => Type::Timestamp,
        CqlType::TimeUuid => Type::TimeUuid,
        CqlType::TinyInt => Type::TinyInt,
        CqlType::Uuid => Type::Uuid,
        CqlType::VarInt => Type::VarInt,
        CqlType::List { element, frozen } => Type::List { element: inner(element)?.into(), frozen: *frozen },
        CqlType::Set { element, frozen } => Type::Set { element: inner(element)?.into(), frozen: *frozen },
        CqlType::Map { key, value, frozen } => {
            Type::Map { key: inner(key)?.into(), value: inner(value)?.into(), frozen: *frozen }
        }
        CqlType::Tuple(parts) => Type::Tuple(parts.iter().map(inner).try_collect()?),
        CqlType::Udt { name, fields, frozen } => {
            let fields = fields.iter().map(|(name, field)| Ok::<_, Error>((name.clone(), inner(field)?)));
            Type::Udt { keyspace: keyspace.into(), name: name.clone(), fields: fields.try_collect()?, frozen: *frozen }
        }
        CqlType::Vector { element, dimensions } => {
            Type::Vector { element: inner(element)?.into(), dimensions: *dimensions }
        }
    })
}

/// A non-frozen collection or user type is stored as a cell for each element. A record has them in Cassandra's order.
pub fn content_of<'a>(bytes: &'a [u8], cql_type: &'a CqlType) -> Result<Content<'a>> {
    if !cql_type.is_multi_cell() {
        return Ok(Content::Value(bytes));
    }
    let parts = value::parts(bytes, cql_type).ok_or_else(|| Error::internal("a staged collection is damaged"))?;
    let at = |path: &'a [u8], value| Element { path: Cow::Borrowed(path), value };
    let parts = parts.into_iter();
    Ok(Content::Elements(match cql_type {
        CqlType::Set { .. } => parts.flatten().map(|element| at(element, &[])).collect(),
        CqlType::Map { .. } => parts.flatten().tuples().map(|(key, value)| at(key, value)).collect(),
        CqlType::Udt { .. } => {
            let field = |(place, value): (u16, Option<&'a [u8]>)| {
                Some(Element { path: place.to_be_bytes().to_vec().into(), value: value? })
            };
            (0..).zip(parts).filter_map(field).collect()
        }
        _ => return Err(Error::internal("a non-frozen list cannot be loaded")),
    }))
}
