//! Proposes the table for a follower that does not exist. Its key is a guess from its name, such as `orders_by_status`.

use itertools::Itertools;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_core::config::{Config, TableSettings, ValueSource};
use lastword_core::error::{Code, Error, Result};
use lastword_core::expression::{Expression, FieldType, Scope};
use lastword_core::follow::LeaderScope;
use lastword_core::model::{Channel, CqlType, Layout, TableName, quoted};

/// A `CREATE TABLE` for each missing follower of a table.
pub async fn of_missing(
    store: &Store,
    config: &Config,
    strategies: &Strategies,
    name: &TableName,
) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for follower in &config.table(name)?.followers {
        if !store.has_table(follower).await? {
            let leader = Table::open_alone(store, config, strategies, name).await?;
            let proposed = propose(follower, config.table(follower)?, &leader.layout);
            all.push(proposed.map_err(|cause| Error::new(Code::Config, format!("table {follower}: {cause}")))?);
        }
    }
    Ok(all)
}

fn propose(name: &TableName, settings: &TableSettings, leader: &Layout) -> Result<String, String> {
    let columns = columns(settings, leader)?;
    let leader_key = leader.key().iter().map(|column| &column.name).collect_vec();
    let added = columns
        .iter()
        .map(|(name, _)| name)
        .filter(|name| leader.columns.iter().all(|it| it.name != **name))
        .collect_vec();
    let query = format!("_{}_", name.table.rsplit_once("_by_").map_or("", |(_, query)| query));
    let place_in_name = |column: &String| query.find(&format!("_{}_", column.strip_suffix("_id").unwrap_or(column)));
    let mut partition = columns
        .iter()
        .map(|(name, _)| name)
        .filter(|name| place_in_name(name).is_some())
        .sorted_by_key(|name| place_in_name(name))
        .collect_vec();
    if settings.for_each.is_none() || partition.is_empty() {
        partition.extend(added.iter().take(if settings.for_each.is_some() { 1 } else { usize::MAX }));
    }
    let partition = partition.into_iter().unique().collect_vec();
    if partition.is_empty() {
        return Err(
            "it does not exist; create it, or name it after its query, as in `orders_by_status`, to have it proposed"
                .into(),
        );
    }
    let element =
        added.first().filter(|_| settings.for_each.is_some() && !added.iter().any(|name| partition.contains(name)));
    let clustering = leader_key
        .into_iter()
        .filter(|_| !settings.unique)
        .chain(element.copied())
        .filter(|name| !partition.contains(name));
    let key = [format!("({})", partition.iter().map(|name| quoted(name)).join(", "))]
        .into_iter()
        .chain(clustering.map(|name| quoted(name)))
        .join(", ");
    let columns = columns.iter().map(|(name, cql_type)| format!("{} {}", quoted(name), frozen(cql_type))).join(", ");
    Ok(format!("CREATE TABLE {} ({columns}, PRIMARY KEY ({key}));", name.cql()))
}

/// The leader's columns, and those that the follower's settings add.
fn columns(settings: &TableSettings, leader: &Layout) -> Result<Vec<(String, CqlType)>, String> {
    let own = settings.channel(Channel::Batch);
    let mut scope = LeaderScope::new(leader, settings.for_each.as_deref(), own.timezone)?;
    let inherited =
        leader.columns.iter().map(|column| &column.name).filter(|name| Some(*name) != settings.for_each.as_ref());
    let mut columns = Vec::new();
    for name in inherited.chain(own.columns.keys()).unique() {
        let cql_type = match own.source_of(name).map(|(source, _)| source) {
            None => continue,
            Some(ValueSource::Computed(sql)) => Expression::type_of(sql, &mut scope),
            Some(ValueSource::Field(path)) => scope.type_of(&path).map(|found| match found {
                FieldType::Fixed(cql_type) | FieldType::Usual(cql_type) => Some(cql_type),
                FieldType::Open => None,
            }),
        };
        columns.push((
            name.clone(),
            cql_type.map_err(|cause| format!("column `{name}`: {cause}"))?.unwrap_or(CqlType::Text),
        ));
    }
    Ok(columns)
}

/// A follower's row is always written whole, so it has no use for a cell for each element.
fn frozen(cql_type: &CqlType) -> String {
    if cql_type.is_multi_cell() { format!("frozen<{cql_type}>") } else { cql_type.to_string() }
}
