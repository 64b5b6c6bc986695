//! Connects to Cassandra, and opens the tables that a command names.

use std::sync::Arc;

use futures::future::try_join_all;
use itertools::Itertools;
use lastword_batch::follow::Leader;
use lastword_batch::stage::SortLimits;
use lastword_cassandra::read;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

/// Checks the configuration of the tables, and then connects. That way a mistake in it is reported even if the cluster
/// is down.
pub async fn connect(config: &Config, strategies: &Strategies, names: &[&TableName]) -> Result<Arc<Store>> {
    names.iter().try_for_each(|name| Table::strategy_of(config, strategies, name).map(drop))?;
    Store::connect(&config.cassandra).await
}

/// Returns the named tables, or all configured tables if none is named, after checking their configuration.
pub fn table_names(config: &Config, strategies: &Strategies, named: &[TableName]) -> Result<Vec<TableName>> {
    let names = if named.is_empty() { config.tables.keys().collect_vec() } else { named.iter().unique().collect() };
    if names.is_empty() {
        return Err(Error::new(Code::Config, "no table is configured; add a section such as [tables.\"shop.person\"]"));
    }
    names.into_iter().map(|name| Table::strategy_of(config, strategies, name).map(|_| name.clone())).collect()
}

/// The same, each followed by its other sources. A follower stands for its leader.
pub fn writer_names(config: &Config, strategies: &Strategies, named: &[TableName]) -> Result<Vec<TableName>> {
    let tables = table_names(config, strategies, named)?;
    let with_sources = |name: &TableName| {
        let name = config.tables.get(name).and_then(|table| table.follows.as_ref()).unwrap_or(name);
        let of_table = config.writers().map(|(writer, _)| writer);
        of_table.filter(|writer| writer == name || writer.without_source() == *name).collect_vec()
    };
    Ok(tables.iter().flat_map(with_sources).unique().collect())
}

/// Those writers, and then the followers that are named or whose leader is.
pub fn status_names(config: &Config, strategies: &Strategies, named: &[TableName]) -> Result<Vec<TableName>> {
    let (tables, writers) = (table_names(config, strategies, named)?, writer_names(config, strategies, named)?);
    let followers = config.tables.iter().filter_map(|(name, table)| Some((name, table.follows.as_ref()?)));
    let followers = followers.filter(|(name, leader)| tables.contains(name) || tables.contains(leader));
    Ok(writers.into_iter().chain(followers.map(|(name, _)| name.clone())).collect())
}

pub async fn tables(
    store: &Store,
    config: &Config,
    strategies: &Strategies,
    names: &[&TableName],
) -> Result<Vec<Arc<Table>>> {
    try_join_all(names.iter().map(|name| Table::open(store, config, strategies, name))).await
}

/// Opens tables for a command that compares stored rows with records, and so must see unmasked values.
pub async fn for_comparing(
    config: &Config,
    strategies: &Strategies,
    names: &[TableName],
) -> Result<(Arc<Store>, Vec<Arc<Table>>)> {
    let names = names.iter().collect_vec();
    let store = connect(config, strategies, &names).await?;
    let tables = tables(&store, config, strategies, &names).await?;
    let with_followers = tables.iter().flat_map(|table| [table].into_iter().chain(&table.follower_tables));
    for part in with_followers.flat_map(Table::parts).collect_vec() {
        store.check_unmasked(&part.layout).await?;
    }
    Ok((store, tables))
}

/// Opens a table that takes records, followed by its other sources.
pub async fn with_sources(
    config: &Config,
    strategies: &Strategies,
    name: &TableName,
) -> Result<(Arc<Store>, Vec<Arc<Table>>)> {
    let name = name.without_source();
    if let Some(leader) = &config.table(&name)?.follows {
        let message = format!("table {name} follows {leader}; name that table, which keeps this one right");
        return Err(Error::new(Code::Config, message));
    }
    for_comparing(config, strategies, &writer_names(config, strategies, &[name])?).await
}

/// Opens the leader of a follower, or a leader itself, to compare the tables.
pub async fn leader(
    config: &Config,
    strategies: &Strategies,
    name: &TableName,
    limits: &SortLimits,
) -> Result<Arc<Leader>> {
    let leader = config.table(name)?.follows.as_ref().unwrap_or(name);
    let (store, tables) = for_comparing(config, strategies, std::slice::from_ref(leader)).await?;
    Leader::new(&store, &tables[0], limits)
}

pub async fn for_reading(
    config: &Config,
    strategies: &Strategies,
    name: &TableName,
) -> Result<(Arc<Store>, Arc<Table>)> {
    let store = connect(config, strategies, &[name]).await?;
    let table = read::open(&store, config, strategies, name).await?;
    Ok((store, table))
}
