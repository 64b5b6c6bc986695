//! One life of a table's rows: from `CREATE TABLE` or a `TRUNCATE`, up to the next `TRUNCATE` or `DROP TABLE`.
//!
//! All that the state says of a table's rows is filed under the [name](Generation::name) of a generation, and so says
//! nothing of a later one. The [contract](super::contract) records the latest.
//!
//! A table that is made again has a new id. A truncation shows only as a time on each node, and nodes come and go:
//!
//! | The generation began with | The nodes now say | It has ended |
//! |---|---|---|
//! | A 10, B 11 | A 10 | no: B is down |
//! | A 10 | A 10, B 11 | no: B was down, and A would know of another truncation |
//! | A 10, B 11 | A 10, C never | no: C has replaced B |
//! | A 10, B 11 | A 50, C 51 | yes |
//! | A 10, B 11 | C 51 | only if it began before 51, by the writer's clock |

use serde::{Deserialize, Serialize};

use super::Table;
use crate::store::{Store, Truncations};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{TableShape, now};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Generation {
    pub(super) table_id: String,
    /// How many truncations have been noticed since the table got its first contract.
    pub(super) number: u64,
    /// What the nodes said when it was first seen.
    truncations: Truncations,
    /// When that was.
    seen: i64,
}

impl Generation {
    /// The table's generation now, given the one that its contract has.
    pub(super) async fn find(store: &Store, shape: &TableShape, recorded: Option<&Self>) -> Result<Self> {
        let truncations = store.truncations(&shape.id).await?;
        let number = match recorded.filter(|recorded| recorded.table_id == shape.id) {
            Some(recorded) if !recorded.has_ended(&truncations) => return Ok(recorded.clone()),
            Some(recorded) => recorded.number + 1,
            None => 0,
        };
        let seen = truncations.values().copied().fold(now(), i64::max);
        Ok(Self { table_id: shape.id.clone(), number, truncations, seen })
    }

    /// The table's id, and after a truncation `+` and a number. It has no `/` and no `:`.
    pub fn name(&self) -> String {
        match self.number {
            0 => self.table_id.clone(),
            number => format!("{}+{number}", self.table_id),
        }
    }

    fn has_ended(&self, truncations: &Truncations) -> bool {
        let known = truncations.iter().filter_map(|(node, time)| Some(time > self.truncations.get(node)?));
        known.max().unwrap_or_else(|| truncations.values().any(|time| *time > self.seen))
    }
}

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

/// The table's loss since it was opened, if any. `recorded` is the contract's generation.
pub async fn loss(store: &Store, table: &Table, recorded: Option<&Generation>) -> Result<Option<DataLoss>> {
    let ours = &table.generation;
    // One node's word is not enough to call a table gone, and the next write would tell.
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

/// An error if the table has lost rows or cells since it was opened. Whatever vouches for its rows ends with this.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn said(times: &[(&str, i64)]) -> Truncations {
        times.iter().map(|(node, time)| ((*node).to_owned(), *time)).collect()
    }

    fn ends(then: &[(&str, i64)], now: &[(&str, i64)]) -> bool {
        Generation { table_id: String::new(), number: 0, truncations: said(then), seen: 20 }.has_ended(&said(now))
    }

    #[test]
    fn nodes_that_come_and_go_or_do_not_tell_end_nothing() {
        assert!(!ends(&[("a", 10), ("b", 11)], &[("a", 10)]));
        assert!(!ends(&[("a", 10)], &[("a", 10), ("clock ahead", 30)]));
        assert!(!ends(&[("a", 10), ("b", 11)], &[("a", 0), ("new", 0)]));
        assert!(!ends(&[("a", 10)], &[]) && !ends(&[], &[("a", 10)]));
    }

    #[test]
    fn a_truncation_shows_on_any_node() {
        assert!(ends(&[("a", 0)], &[("a", 15)]));
        assert!(ends(&[("a", 10), ("b", 11)], &[("a", 10), ("b", 50)]));
        assert!(ends(&[("a", 10)], &[("new", 50)]) && ends(&[], &[("a", 50)]));
    }
}
