//! Checks a table's other sources against its schema, and works out who writes which column.

use lastword_core::config::{ColumnSetting, TableSettings};
use lastword_core::error::{Code, Error, Result, suggest};
use lastword_core::model::{Column, ColumnKind, Layout, Owners, TableShape};

use super::generation::Generation;
use super::layout::writes_by_version;
use crate::strategy::Strategy;

/// `main` is the layout of the main source. Returns `None` if there is no other.
pub fn owners(
    shape: &TableShape,
    settings: &TableSettings,
    strategy: &dyn Strategy,
    main: &Layout,
    generation: &Generation,
) -> Result<Option<Owners>> {
    if settings.sources.is_empty() {
        return Ok(None);
    }
    if !writes_by_version(strategy) {
        let cause = format!("several sources need a version for each cell, which `{}` does not keep", strategy.name());
        return Err(Error::new(Code::Config, format!("{cause}; use the default strategy, or a table for each source")));
    }
    for (name, source) in &settings.sources {
        check_columns(shape, source).map_err(|cause| Error::new(Code::Schema, format!("source `{name}`: {cause}")))?;
    }
    check_expiry(shape, settings)?;
    let is_creating = |column: &Column| {
        settings.sources.values().any(|source| source.creates_rows && source.owns.contains(&column.name))
    };
    let (creating, dependent) = main.unmapped().cloned().partition(is_creating);
    Ok(Some(Owners { main: main.data().to_vec(), creating, dependent, generation: generation.name() }))
}

fn check_columns(shape: &TableShape, source: &TableSettings) -> Result<(), String> {
    let find = |name: &String| shape.columns.iter().find(|column| column.name == *name);
    for name in &source.owns {
        let hint = || suggest(name, shape.columns.iter().map(|column| column.name.as_str()));
        let column =
            find(name).ok_or_else(|| format!("it owns `{name}`, but the table has no such column{}", hint()))?;
        if column.kind != ColumnKind::Regular {
            return Err(format!(
                "`{name}` is a key column or a static one, which only the main source writes; take it out of `owns`"
            ));
        }
    }
    for (name, setting) in source.channels().flat_map(|channel| source.channel(channel).columns) {
        let is_others = find(&name).is_some_and(|column| !column.is_key()) && !source.owns.contains(&name);
        if is_others && setting != ColumnSetting::Unmapped {
            return Err(format!(
                "its `columns` fill `{name}`, which it does not own; add that to `owns`, or remove it"
            ));
        }
    }
    let is_mapped = |name: &String| source.channels().any(|channel| source.channel(channel).source_of(name).is_some());
    match source.owns.iter().find(|name| !is_mapped(name)) {
        Some(name) => Err(format!("it owns `{name}`, but sets that to false in `columns`; take it out of `owns`")),
        None => Ok(()),
    }
}

/// Nothing tells lastword of an expiry, so it could not remove the other sources' values from that row.
fn check_expiry(shape: &TableShape, settings: &TableSettings) -> Result<()> {
    let expires = |source: &TableSettings| source.creates_rows && source.ttl.is_some();
    let rows_expire = shape.default_ttl > 0 || settings.ttl.is_some() || settings.sources.values().any(expires);
    let Some((name, _)) = settings.sources.iter().find(|(_, source)| rows_expire && !source.creates_rows) else {
        return Ok(());
    };
    Err(Error::new(
        Code::Config,
        format!(
            "its rows expire, and the values of the source `{name}` would outlive them; if a row is to live while any \
             source has it, set creates-rows = true for the source, or else give the source a table of its own"
        ),
    ))
}
