//! Reads a table's contract from `lastword_state`. Nothing here writes.

use super::leadership::check_leader;
use lastword_core::error::Result;
use lastword_core::model::{TableName, TableShape};

use super::terms::Contract;
use crate::store::Store;
use crate::table::Table;
use crate::table::generation::Generation;

/// Reads the contract that is stored under the table's name. It may belong to an earlier generation.
pub(super) async fn under_name(store: &Store, name: &TableName) -> Result<Option<Contract>> {
    let state = store.state(name);
    if state.exists().await? { state.get("").await } else { Ok(None) }
}

/// The generation of a table that is being opened. Writes nothing.
pub(in crate::table) async fn generation(store: &Store, shape: &TableShape) -> Result<Generation> {
    let recorded = under_name(store, &shape.name).await?.and_then(|found| found.generation);
    Generation::find(store, shape, recorded.as_ref()).await
}

/// Reads the table's contract without comparing it with the settings. The contract of a dropped or truncated table is
/// ignored.
pub async fn stored(store: &Store, table: &Table) -> Result<Option<Contract>> {
    let Some(found) = under_name(store, &table.name).await? else { return Ok(None) };
    // A reader may have opened the table before it was truncated or made again.
    let counts = match &found.generation {
        None => true,
        Some(its) if its.table_id == table.shape.id => its.number >= table.generation.number,
        Some(its) => store.outline(&table.name).await?.is_some_and(|(present, _)| present == its.table_id),
    };
    Ok(counts.then_some(found))
}

/// The recorded contract, if there is one; an error if the table's settings differ. Writes nothing.
pub async fn recorded(store: &Store, table: &Table) -> Result<Option<Contract>> {
    let recorded = stored(store, table).await?;
    if recorded.as_ref().is_some_and(|recorded| recorded.follows.is_some()) {
        return Box::pin(check_leader(store, table, recorded.as_ref())).await.map(|()| None);
    }
    if let Some(recorded) = &recorded {
        recorded.followers.iter().try_for_each(|list| list.check(table, false))?;
        Contract::of(table).with_names_of(recorded).check(recorded, table)?;
    }
    Ok(recorded)
}

/// Fails if a reader with these settings would misread what the writers store. Their date settings are not compared.
pub async fn check_reader(store: &Store, table: &Table) -> Result<()> {
    let Some(recorded) = stored(store, table).await? else { return Ok(()) };
    Contract::of_reader(table, &recorded).check(&recorded, table)
}
