//! Which of a table's columns records fill, and the tables that a strategy cannot serve.

use std::sync::Arc;

use lastword_core::config::{ColumnSetting, FieldSetting, TableSettings};
use lastword_core::error::{Code, Error, Result, suggest};
use lastword_core::model::{
    Channel, Column, ColumnKind, CqlType, Encoding, Layout, OwnColumns, Part, TableName, TableShape, quoted,
};

use super::strategy_columns::{self, SchemaChange};
use crate::strategy::{Content, Stamp, Statement, Step, Strategies, Strategy, Write};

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
    let is_written = |column: &&Column| match settings.owns.is_empty() {
        true => !settings.sources.values().any(|source| source.owns.contains(&column.name)),
        false => column.is_key() || settings.owns.contains(&column.name),
    };
    let mapped = shape.columns.iter().filter(|column| !is_strategy_column(&column.name) && !unmapped(column));
    let (statics, columns): (Vec<_>, Vec<_>) =
        mapped.filter(is_written).cloned().partition(|column| column.kind == ColumnKind::Static);
    for column in columns.iter().chain(&statics) {
        if settings.follows.is_some() && matches!(column.cql_type, CqlType::List { frozen: false, .. }) {
            let cause = format!("the non-frozen list `{}` would double whenever a row is written twice", column.name);
            return Err(Error::new(
                Code::Schema,
                format!("{cause}; make it frozen, as a follower's row is always written whole"),
            ));
        }
        check_mapped(shape, column, strategy, others)?;
    }
    let layout = Layout { all_columns: shape.columns.clone(), ..Layout::new(shape.name.clone(), columns, reserved) };
    if statics.is_empty() {
        return Ok(layout);
    }
    if settings.expires_row_by_row() {
        let name = &statics[0].name;
        return Err(Error::new(
            Code::Schema,
            format!(
                "each row has its own `ttl`, so the static column `{name}` could expire before its partition's other rows; \
 give all rows one length of time, or leave it out with `{name} = false` in `columns`"
            ),
        ));
    }
    let columns = layout.columns[..layout.partition_len].iter().cloned().chain(statics).collect();
    let statics = Layout::new(shape.name.with_source(TableName::STATIC), columns, OwnColumns::default());
    Ok(Layout { statics: Some(Arc::new(Layout { part: Part::Statics, ..statics })), ..layout })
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
        // Beside an expression the settings are about its fields, whose types may be others.
        Some(column) => match setting.field_setting().filter(|field| field.sql.is_none()) {
            Some(field) => check_field_setting(column, field),
            None => Ok(()),
        },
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

fn check_mapped(shape: &TableShape, column: &Column, strategy: &dyn Strategy, others: &Strategies) -> Result<()> {
    let Column { name, cql_type, kind } = column;
    let unmap = format!("leave it out with `{name} = false` in `columns`");
    let name_of = strategy.name();
    if *kind == ColumnKind::Static && !writes_by_version(strategy) {
        return Err(Error::new(
            Code::Schema,
            format!(
                "the static column `{name}` needs a version of its own, which `{name_of}` cannot give it; {unmap}, \
                 or use the default strategy"
            ),
        ));
    }
    if strategy.needs().commutes && matches!(cql_type, CqlType::List { frozen: false, .. }) {
        let others = others.names_where(|needs| !needs.commutes && needs.dates);
        let (table, frozen) = (shape.name.cql(), quoted(&format!("{name}_frozen")));
        return Err(Error::new(
            Code::Schema,
            format!(
                "under `{name_of}` the non-frozen list `{name}` would double whenever a record is written twice. To \
                 keep the column as it is, use the strategy {others}. Or run `ALTER TABLE {table} ADD {frozen} \
                 frozen<{cql_type}>`, set {frozen} = \"{name}\" and {name} = false in `columns`, load a snapshot, and \
                 move the readers to the new column"
            ),
        ));
    }
    Ok(())
}

/// Whether a strategy does no more than to write or delete a record at its version, as `timestamp` does. Static columns
/// and several sources depend on that.
pub(super) fn writes_by_version(strategy: &dyn Strategy) -> bool {
    let write = Write::new(1, Channel::Batch);
    let sends =
        |write: &Write, content| strategy.step(write, None) == Step::Send(vec![Statement::new(content, Stamp::At(1))]);
    strategy.needs().commutes
        && sends(&write, Content::Record)
        && sends(&Write { removes: true, ..write }, Content::Delete)
}
