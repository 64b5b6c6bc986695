//! Which of a table's columns records fill, and the tables that a strategy cannot serve.

use crate::config::{ColumnSetting, TableSettings};
use crate::error::{Error, Result, suggest};
use crate::model::{Column, ColumnKind, CqlType, Layout, OwnColumns, TableShape};
use crate::strategy::{Strategies, Strategy};

pub fn bind(
    shape: &TableShape,
    settings: &TableSettings,
    strategy: &dyn Strategy,
    others: &Strategies,
) -> Result<Layout> {
    if shape.columns.iter().any(|column| column.cql_type == CqlType::Counter) {
        return Err(Error::Usage(
            "a counter cannot be set or written twice safely; keep the total in a bigint column of another table"
                .into(),
        ));
    }
    let channels: Vec<_> = settings.channels().map(|channel| settings.channel(channel).columns).collect();
    for (name, setting) in channels.iter().flatten() {
        check_setting(shape, name, setting)?;
    }
    let unmapped = |column: &Column| channels.iter().all(|set| set.get(&column.name) == Some(&ColumnSetting::Unmapped));
    let columns: Vec<Column> = shape.columns.iter().filter(|column| !unmapped(column)).cloned().collect();
    for column in &columns {
        check_mapped(column, strategy, others)?;
    }
    Ok(Layout::new(shape.name.clone(), columns, OwnColumns::default()))
}

fn check_setting(shape: &TableShape, name: &str, setting: &ColumnSetting) -> Result<()> {
    match shape.columns.iter().find(|column| column.name == name) {
        None => {
            let hint = suggest(name, shape.columns.iter().map(|column| column.name.as_str()));
            Err(Error::Usage(format!("`columns` names `{name}`, but the table has no such column{hint}")))
        }
        Some(column) if column.is_key() && *setting == ColumnSetting::Unmapped => {
            Err(Error::Usage(format!("`{name}` is part of the primary key, so it cannot be set to false in `columns`")))
        }
        Some(_) => Ok(()),
    }
}

fn check_mapped(column: &Column, strategy: &dyn Strategy, others: &Strategies) -> Result<()> {
    let Column { name, cql_type, kind } = column;
    let unmap = format!("leave it out with `{name} = false` in `columns`");
    if *kind == ColumnKind::Static {
        return Err(Error::Usage(format!(
            "the static column `{name}` belongs to no one row, and outlives their deletes; {unmap}, or keep it in a table of its own"
        )));
    }
    if strategy.needs().commutes && matches!(cql_type, CqlType::List { frozen: false, .. }) {
        let (strategy, others) = (strategy.name(), others.names_where(|needs| !needs.commutes));
        return Err(Error::Usage(format!(
            "under `{strategy}` the non-frozen list `{name}` would double whenever a record is written twice; \
             freeze it (frozen<{cql_type}>), {unmap}, or use the strategy {others}"
        )));
    }
    Ok(())
}
