//! Detects that a table was dropped or truncated, or lost a column, after it was opened.

use lastword_core::error::{Code, Error, Result};

use super::generation::Generation;
use crate::store::Store;
use crate::table::Table;

/// What has taken rows or cells from a table. It displays as the words after "it has".
#[derive(Debug, thiserror::Error)]
pub enum DataLoss {
    #[error("been dropped and made again")]
    Dropped,
    #[error("been truncated")]
    Truncated,
    #[error("had its column `{0}` dropped and added again")]
    Column(String),
}

/// How the table has lost data since it was opened, if it has. `recorded` is the contract's generation.
pub async fn loss(store: &Store, table: &Table, recorded: Option<&Generation>) -> Result<Option<DataLoss>> {
    let ours = &table.generation;
    // One node that lacks the table does not prove that it was dropped. If it was, the next write fails anyway.
    let Some((id, columns)) = store.outline(&table.name).await? else { return Ok(None) };
    if id != ours.table_id {
        return Ok(Some(DataLoss::Dropped));
    }
    let truncations = store.truncations(&ours.table_id).await?;
    let recorded = recorded.filter(|it| it.table_id == ours.table_id && it.number >= ours.number);
    if ours.has_ended(&truncations) || recorded.is_some_and(|it| it.number > ours.number || it.has_ended(&truncations))
    {
        return Ok(Some(DataLoss::Truncated));
    }
    let readded = store.readded(&table.name, &columns).await?;
    let mut written = table.layout.data().iter().map(|column| &column.name).chain(table.layout.own.iter());
    let emptied = written.find(|name| readded.get(*name) > table.shape.readded.get(*name));
    Ok(emptied.cloned().map(DataLoss::Column))
}

/// Fails if the table has lost rows or cells since it was opened. A load or a verification calls this before it reports
/// success.
pub async fn check(store: &Store, table: &Table) -> Result<()> {
    loss(store, table, None).await?.map_or(Ok(()), |loss| Err(lost(table, &loss)))
}

pub(super) fn lost(table: &Table, loss: &DataLoss) -> Error {
    Error::new(
        Code::TableReplaced,
        format!(
            "table {} has {loss} since it was opened, and lacks what was written before; load a whole export, and start \
         again",
            table.name
        ),
    )
}
