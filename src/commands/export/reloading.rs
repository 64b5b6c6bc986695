//! How a load would read an export: where it finds a field, and which settings would make it misread one.

use itertools::Itertools;
use lastword_cassandra::table::Table;
use lastword_core::config::{ColumnSetting, DateField, Ttl};
use lastword_core::mapping::fold;
use lastword_core::model::{Channel, Column, CqlType, Dialect};

/// The exported column in which a load would find `field`, with its position.
pub fn column_of<'a>(table: &'a Table, field: &str) -> Option<(usize, &'a Column)> {
    table.layout.columns.iter().find_position(|column| fold(&column.name) == fold(field))
}

/// Lists the table's settings for files that would make a load misread this export, if there are any.
pub fn conflicting_settings(table: &Table) -> Option<String> {
    let (batch, own) = (&table.settings.batch, table.channel(Channel::Batch));
    let changes_format = |(name, setting): &(&String, &ColumnSetting)| {
        setting.field_setting().is_some_and(|source| {
            source.field.as_ref().is_some_and(|field| !field.all().contains(name))
                || source.sql.is_some()
                || source.format.is_some()
                || source.scale.is_some()
                || source.encoding.is_some()
        })
    };
    let columns = own.columns.iter().filter(changes_format).map(|(name, _)| format!("columns.{name}"));
    let expiry = if let Some(Ttl::At(field)) = &table.settings.ttl { Some(field) } else { None };
    // A date in a text column is exported in its original format.
    let has_own_format = |date: &DateField| {
        date.format.is_some()
            && column_of(table, &date.field).is_none_or(|(_, column)| column.cql_type != CqlType::Text)
    };
    let others = [
        ("modified.format", own.modified.as_ref().is_some_and(has_own_format)),
        ("ttl.format", expiry.is_some_and(has_own_format)),
        (
            "delete-when",
            own.delete_when
                .as_ref()
                .is_some_and(|when| when.fields().iter().any(|field| column_of(table, field).is_some())),
        ),
        ("where", table.settings.condition.is_some()),
        ("only", own.only.is_some()),
        ("dialect", batch.dialect != Dialect::Standard),
        ("null", batch.null.is_some()),
        ("quotes", batch.quotes == Some(false)),
        ("escapes", batch.escapes.is_some()),
        ("line-end", batch.line_end.is_some()),
        ("delimiter", batch.delimiter.is_some()),
        ("header", batch.header.is_some()),
        ("encoding", batch.encoding.is_some()),
        ("decimal-mark", batch.decimal_mark.is_some()),
    ];
    let names = columns.chain(others.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_owned()));
    Some(names.map(|name| format!("`{name}`")).join(", ")).filter(|names| !names.is_empty())
}
