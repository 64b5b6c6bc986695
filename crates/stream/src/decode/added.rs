//! Columns that were added to a table whose records must be whole rows.
//!
//! The table is altered first, and the producer follows. Until a partition's first message with the new field, a row
//! without it is whole. From that offset on it is not.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::kafka::{Message, Offset};
use crate::subscription::{Position, Subscription};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_core::config::Absent;
use lastword_core::error::Result;
use lastword_core::mapping::{Mapping, NEEDS_WHOLE_ROWS};
use lastword_core::model::{Cause, Cell, Record, Reject};

/// The columns that were added since the subscription began, and where their fields first appeared.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AddedColumns {
    /// Each column's index among a record's cells, and its name.
    columns: Vec<(usize, String)>,
    /// By partition and column, the offset at which the field first came.
    arrivals: BTreeMap<i32, BTreeMap<String, Offset>>,
}

impl AddedColumns {
    pub fn new<'a>(table: &Table, subscription: &Subscription, positions: impl Iterator<Item = &'a Position>) -> Self {
        let rejects_gaps = table.whole_rows() && table.settings.absent != Absent::Null;
        let columns = table.layout.columns.iter().map(|column| column.name.clone()).enumerate();
        Self {
            columns: columns.filter(|(_, name)| rejects_gaps && !subscription.columns.contains(name)).collect(),
            arrivals: positions.map(|position| (position.partition, position.arrivals.clone())).collect(),
        }
    }

    /// Loads them from the positions that the consumers have saved.
    pub async fn read(store: &Store, table: &Table, topic: &str) -> Result<Self> {
        let Some(subscription) = Subscription::current(store, table, topic).await? else { return Ok(Self::default()) };
        Ok(Self::new(table, &subscription, subscription.positions(store, table).await?.values()))
    }

    /// The stream's mapping, in which these columns may be left out.
    pub fn mapping(&self, table: &Table) -> Result<Arc<Mapping>> {
        table.stream_mapping(&Vec::from_iter(self.columns.iter().map(|(_, name)| name.clone())))
    }

    pub fn arrivals(&self, partition: i32) -> BTreeMap<String, Offset> {
        self.arrivals.get(&partition).cloned().unwrap_or_default()
    }

    /// Notes the fields that have arrived, and fails if the record lacks one that had arrived before.
    pub(super) fn check(&mut self, message: &Message, record: &Record) -> Result<(), Reject> {
        for (index, name) in self.columns.iter().filter(|_| !record.delete) {
            let arrivals = self.arrivals.entry(message.partition).or_default();
            let has_arrived = arrivals.get(name).is_some_and(|first| *first <= message.offset);
            match record.cells.iter().nth(*index) {
                Some(Cell::Unset) if has_arrived => {
                    let message = format!(
                        "it is missing, but earlier messages had it, and {NEEDS_WHOLE_ROWS}; send it, or set \
                         absent = \"null\""
                    );
                    return Err(Reject::in_field(Cause::Incomplete, name, message));
                }
                Some(Cell::Value(_) | Cell::Null) if !has_arrived => {
                    arrivals.insert(name.clone(), message.offset);
                }
                _ => {}
            }
        }
        Ok(())
    }
}
