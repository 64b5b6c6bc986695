//! Which of a table's columns records fill, and the tables that a strategy cannot serve.

use lastword_core::config::{ColumnSetting, FieldSetting, TableSettings};
use lastword_core::error::{Code, Error, Result, suggest};
use lastword_core::model::{Column, ColumnKind, CqlType, Encoding, Layout, TableShape};

use super::strategy_columns::{self, SchemaChange};
use crate::strategy::{Strategies, Strategy};

/// Works out which columns the records fill. Fails if the strategy cannot serve the table, and then may suggest one of
/// `others`.
pub fn bind(
    shape: &TableShape,
    settings: &TableSettings,
    strategy: &dyn Strategy,
    others: &Strategies,
) -> Result<Layout> {
    if shape.columns.iter().any(|column| column.cql_type == CqlType::Counter) {
        return Err(Error::new(
            Code::Schema,
            "a counter cannot be set or written twice safely; keep the total in a bigint column of another table",
        ));
    }
    let reserved = strategy_columns::names(settings, strategy.needs());
    if let Some(change) = strategy_columns::required_change(shape, &reserved)? {
        let how = match change {
            SchemaChange::AddColumns(_) => "add them with",
            SchemaChange::NewTable(_) => "a primary key cannot be changed, so load a new table",
        };
        let cql = change.cql();
        return Err(Error::new(
            Code::Schema,
            format!("the strategy `{}` needs columns that the table lacks; {how}: {cql}", strategy.name()),
        ));
    }
    let is_strategy_column = |name: &String| reserved.iter().any(|column| column == name);
    let channels: Vec<_> = settings.channels().map(|channel| settings.channel(channel).columns).collect();
    for (name, setting) in channels.iter().flatten() {
        if is_strategy_column(name) {
            return Err(Error::new(
                Code::Schema,
                format!("`{name}` is the strategy's own column; take it out of `columns`"),
            ));
        }
        check_setting(shape, name, setting)?;
    }
    let unmapped = |column: &Column| channels.iter().all(|set| set.get(&column.name) == Some(&ColumnSetting::Unmapped));
    let columns: Vec<Column> =
        shape.columns.iter().filter(|column| !is_strategy_column(&column.name) && !unmapped(column)).cloned().collect();
    for column in &columns {
        check_mapped(column, strategy, others)?;
    }
    Ok(Layout { all_columns: shape.columns.clone(), ..Layout::new(shape.name.clone(), columns, reserved) })
}

fn check_setting(shape: &TableShape, name: &str, setting: &ColumnSetting) -> Result<()> {
    match shape.columns.iter().find(|column| column.name == name) {
        None => {
            let hint = suggest(name, shape.columns.iter().map(|column| column.name.as_str()));
            Err(Error::new(Code::Schema, format!("`columns` names `{name}`, but the table has no such column{hint}")))
        }
        Some(column) if column.is_key() && *setting == ColumnSetting::Unmapped => Err(Error::new(
            Code::Schema,
            format!("`{name}` is part of the primary key, so it cannot be set to false in `columns`"),
        )),
        Some(column) => setting.field_setting().map_or(Ok(()), |field| check_field_setting(column, field)),
    }
}

/// Refuses a setting that has no effect on the column's type, as it shows a mistake about the one or the other.
fn check_field_setting(Column { name, cql_type, .. }: &Column, field: &FieldSetting) -> Result<()> {
    let times = [CqlType::Timestamp, CqlType::Date, CqlType::Time];
    let takes_bits =
        [CqlType::Blob, CqlType::TinyInt, CqlType::SmallInt, CqlType::Int, CqlType::BigInt, CqlType::VarInt];
    let is_bits = field.encoding == Some(Encoding::Bits);
    let uses: [(&str, bool, &[CqlType]); 10] = [
        ("fixed-length", field.fixed_length, &[CqlType::Duration]),
        ("encoding", is_bits, &takes_bits),
        ("unit", field.unit.is_some(), &times),
        ("zoneless", field.zoneless, &times),
        ("format", field.format.is_some(), &times),
        ("pivot", field.pivot.is_some(), &times),
        ("as-json", field.as_json, &[CqlType::Text, CqlType::Ascii]),
        ("timezone", field.timezone.is_some(), &times),
        ("scale", field.scale.is_some(), &[CqlType::Decimal]),
        (
            "encoding",
            field.encoding.is_some() && !is_bits,
            &[CqlType::Blob, CqlType::Decimal, CqlType::Uuid, CqlType::TimeUuid],
        ),
    ];
    uses.into_iter().find(|(_, set, types)| *set && !cql_type.has(types)).map_or(Ok(()), |(setting, ..)| {
        Err(Error::new(
            Code::Schema,
            format!("`{setting}` means nothing for the column `{name}`, which is {cql_type}; remove it"),
        ))
    })
}

fn check_mapped(column: &Column, strategy: &dyn Strategy, others: &Strategies) -> Result<()> {
    let Column { name, cql_type, kind } = column;
    let unmap = format!("leave it out with `{name} = false` in `columns`");
    if *kind == ColumnKind::Static {
        return Err(Error::new(
            Code::Schema,
            format!(
                "the static column `{name}` belongs to no one row, and outlives their deletes; {unmap}, or keep it in a table of its own"
            ),
        ));
    }
    if strategy.needs().commutes && matches!(cql_type, CqlType::List { frozen: false, .. }) {
        let (strategy, others) = (strategy.name(), others.names_where(|needs| !needs.commutes));
        return Err(Error::new(
            Code::Schema,
            format!(
                "under `{strategy}` the non-frozen list `{name}` would double whenever a record is written twice; \
             freeze it (frozen<{cql_type}>), {unmap}, or use the strategy {others}"
            ),
        ));
    }
    Ok(())
}
