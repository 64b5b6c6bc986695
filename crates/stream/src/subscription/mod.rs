//! Which table a topic's offsets count for, and how far each partition has come.
//!
//! Kafka keeps a group's offsets by name alone, and forgets them after a week. So the offsets that count are the
//! [positions](Position) in `lastword_state`, beside the table that they describe. They belong to a *subscription*: one
//! generation of a table, reading one topic. If the table is truncated, or either is recreated, a new one begins.

mod bands;
mod mapping;
mod position;
mod restatement;
mod spans;
mod timeline;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::bands::TopicBands;
pub use self::mapping::MappingSettings;
use self::mapping::mapped_columns;
pub use self::position::{CommitMetadata, MessageFingerprint, Position};
pub use self::restatement::{RestatedPartition, Restatement};
pub use self::spans::{ReplayedSpan, SettingsSpan, SettingsSpans, StoredSettings};
pub use self::timeline::Timeline;
use crate::kafka::{Offset, Offsets};
use crate::order::{Checkpoint, History, Summary, WriteAheadSummary};
use lastword_cassandra::store::{StateDocument, Store, names_under};
use lastword_cassandra::table::Table;
use lastword_cassandra::table::lease::new_name;
use lastword_core::error::Result;
use lastword_core::model::now;

/// How many earlier subscriptions, and requests to read again, are remembered.
const KEPT: usize = 16;

/// The stored record that one generation of a table reads one topic.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    /// A unique name, which the metadata of every commit carries.
    pub id: String,
    /// The ids of earlier subscriptions. Their commits are ignored, and not mistaken for those of another cluster.
    pub earlier: Vec<String>,
    /// The name of the table's generation.
    pub table_id: String,
    /// The number of partitions. One that is added counts only once its order has been linked to that of the others.
    pub partitions: usize,
    /// How many it had at the beginning. Format 1 does not say.
    #[serde(default)]
    pub first_partitions: usize,
    /// Where each partition is first read from, if not from offset 0.
    pub starts: Offsets,
    /// The mapped columns at the beginning. Any other was added later.
    pub columns: Vec<String>,
    /// The summary of what the table's subscriptions to other topics had written when this one began.
    pub inherited: Summary,
    /// Requests to write some offsets again, as their versions have risen. Each has a number, the latest the highest.
    pub redos: Vec<(u64, Offsets)>,
    /// The restates that still decide some message's version, the latest last.
    #[serde(default)]
    pub restatements: Vec<Restatement>,
}

impl StateDocument for Subscription {
    const KIND: &'static str = "subscription";
    const FORMAT: u64 = 2;
}

impl StateDocument for Checkpoint {
    const KIND: &'static str = "order";
    const FORMAT: u64 = 1;
}

impl StateDocument for WriteAheadSummary {
    const KIND: &'static str = "ahead";
    const FORMAT: u64 = 1;
}

impl Subscription {
    /// The topic's subscription as it is stored, even if that is for a table that has since been dropped or truncated.
    pub async fn stored(store: &Store, table: &Table, topic: &str) -> Result<Option<Self>> {
        let state = store.state(&table.name);
        if state.exists().await? { state.get(topic).await } else { Ok(None) }
    }

    /// The topic's subscription for the table as it is now, if the topic has been read.
    pub async fn current(store: &Store, table: &Table, topic: &str) -> Result<Option<Self>> {
        Ok(Self::stored(store, table, topic).await?.filter(|stored| stored.table_id == table.generation.name()))
    }

    /// The summary of what has been committed from any topic for the table as it is now.
    async fn summary_of_all(store: &Store, table: &Table) -> Result<Summary> {
        let mut summary = Summary::default();
        for (_, subscription) in store.state(&table.name).all::<Self>().await? {
            if subscription.table_id == table.generation.name() {
                summary.merge(&subscription.summary(store, table).await?);
            }
        }
        Ok(summary)
    }

    /// The summary of what its partitions have committed.
    async fn summary(&self, store: &Store, table: &Table) -> Result<Summary> {
        let mut summary = Summary::default();
        for snapshot in self.positions(store, table).await?.into_values().filter_map(|position| position.snapshot) {
            summary.merge(&snapshot.summary);
        }
        Ok(summary)
    }

    /// Begins a subscription to a topic whose partitions have these `starts`. If another consumer has just done that,
    /// its subscription counts. One that replaces an `old` one needs every message, from offset 0.
    pub async fn begin(
        store: &Store,
        table: &Table,
        topic: &str,
        old: Option<&Self>,
        starts: &Offsets,
        inherited: Summary,
    ) -> Result<Self> {
        let state = store.state(&table.name);
        let mut new = Self {
            id: new_name(),
            earlier: old.map(|old| old.earlier.clone()).unwrap_or_default(),
            table_id: table.generation.name(),
            partitions: starts.len(),
            first_partitions: starts.len(),
            starts: if old.is_some() { Offsets::new() } else { starts.clone() },
            columns: mapped_columns(table),
            inherited,
            redos: Vec::new(),
            restatements: Vec::new(),
        };
        if let Some(old) = old {
            new.disregard(&old.id);
        }

        let is_old = |stored: Option<&Self>| stored.map(|stored| &stored.id) == old.map(|old| &old.id);
        let begun = state.update(topic, |stored| Ok(is_old(stored).then(|| new.clone()))).await?;
        if let Some(names) = old.map(|old| names_under(&old.id)) {
            state.remove::<Position>(&names).await?;
            state.remove::<Checkpoint>(&names).await?;
            state.remove::<WriteAheadSummary>(&names).await?;
        }
        Ok(begun.unwrap_or(new))
    }

    /// Applies `edit` to the stored subscription, unless another has replaced it, and updates `self` from the store.
    pub async fn change(&mut self, store: &Store, table: &Table, topic: &str, edit: impl Fn(&mut Self)) -> Result<()> {
        let edited = |stored: Option<&Self>| {
            let Some(stored) = stored.filter(|stored| stored.id == self.id) else { return Ok(None) };
            let mut edited = stored.clone();
            edit(&mut edited);
            Ok((edited != *stored).then_some(edited))
        };
        if let Some(stored) = store.state(&table.name).update(topic, edited).await? {
            *self = stored;
        }
        Ok(())
    }

    pub fn start_of(&self, partition: i32) -> Offset {
        self.starts.get(&partition).copied().unwrap_or(Offset::ZERO)
    }

    /// From now on, commits that carry `id` are ignored.
    pub fn disregard(&mut self, id: &str) {
        self.earlier.retain(|earlier| earlier != id);
        self.earlier.insert(0, id.to_owned());
        self.earlier.truncate(KEPT);
    }

    /// The number of the latest request to write again.
    pub fn redos(&self) -> u64 {
        self.redos.last().map_or(0, |(number, _)| *number)
    }

    /// Asks the consumers to write some partitions again from these offsets on.
    pub fn ask_redo(&mut self, from: &Offsets) {
        self.redos.push((self.redos() + 1, from.clone()));
        if self.redos.len() > KEPT {
            let (_, oldest) = self.redos.remove(0);
            for (partition, offset) in oldest {
                let kept = self.redos[0].1.entry(partition).or_insert(offset);
                *kept = offset.min(*kept);
            }
        }
    }

    /// Where a partition must be written again from, if it has carried out the requests up to `redone`.
    pub fn redo_from(&self, partition: i32, redone: u64) -> Option<Offset> {
        let open = self.redos.iter().filter(|(number, _)| *number > redone);
        open.filter_map(|(_, from)| from.get(&partition).copied()).min()
    }

    pub async fn positions(&self, store: &Store, table: &Table) -> Result<BTreeMap<i32, Position>> {
        let found = store.state(&table.name).range::<Position>(&names_under(&self.id)).await?;
        Ok(found.into_iter().map(|(_, position)| (position.partition, position)).collect())
    }

    pub async fn save_position(&self, store: &Store, table: &Table, position: &Position) -> Result<()> {
        store.state(&table.name).put(&self.name_of(position.partition), position, position.serial).await
    }

    /// Loads the checkpoints and summaries that a partition's ranker needs to resume at the offset `at`.
    pub async fn history(&self, store: &Store, table: &Table, position: &Position, at: Offset) -> Result<History> {
        let (state, partition) = (store.state(&table.name), position.partition);
        let name = |offset| self.checkpoint_name(partition, offset);
        let first =
            state.last_in::<Checkpoint>(&(name(Offset::ZERO)..=name(at))).await?.map(|(_, checkpoint)| checkpoint);
        let first = first.unwrap_or_else(|| Checkpoint { offset: Offset::ZERO, summary: self.inherited.clone() });
        let later = state.range::<Checkpoint>(&(name(at.next())..=name(Offset::MAX))).await?;
        Ok(History {
            checkpoints: [first].into_iter().chain(later.into_iter().map(|(_, checkpoint)| checkpoint)).collect(),
            reached: position.reached,
            snapshot: position.snapshot.clone(),
            ahead: state.get::<WriteAheadSummary>(&self.name_of(partition)).await?.unwrap_or_default(),
            boost: position.boost.clone(),
            floors: self.floors(partition),
        })
    }

    pub async fn save_checkpoint(&self, store: &Store, table: &Table, partition: i32, one: &Checkpoint) -> Result<()> {
        store.state(&table.name).put(&self.checkpoint_name(partition, one.offset), one, now()).await
    }

    pub async fn save_ahead(
        &self,
        store: &Store,
        table: &Table,
        partition: i32,
        ahead: &WriteAheadSummary,
    ) -> Result<()> {
        store.state(&table.name).put(&self.name_of(partition), ahead, ahead.stamp).await
    }

    /// Deletes the checkpoints that no message of a log that begins at `start` needs.
    pub async fn prune(&self, store: &Store, table: &Table, partition: i32, start: Offset) -> Result<()> {
        let (state, name) = (store.state(&table.name), |offset| self.checkpoint_name(partition, offset));
        let needed = state.last_in::<Checkpoint>(&(name(Offset::ZERO)..=name(start))).await?;
        let Some((_, needed)) = needed.filter(|(_, needed)| needed.offset > Offset::ZERO) else { return Ok(()) };
        let needless = name(Offset::ZERO)..=name(needed.offset.previous());
        if state.last_in::<Checkpoint>(&needless).await?.is_some() {
            state.remove::<Checkpoint>(&needless).await?;
        }
        Ok(())
    }

    fn name_of(&self, partition: i32) -> String {
        format!("{}/{partition:05}", self.id)
    }

    fn checkpoint_name(&self, partition: i32, offset: Offset) -> String {
        format!("{}/{offset:019}", self.name_of(partition))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_to_write_again_is_never_forgotten() {
        let mut subscription = Subscription::default();
        subscription.ask_redo(&[(0, Offset::new(5)), (1, Offset::new(7))].into());
        (0..40).for_each(|later| subscription.ask_redo(&[(0, Offset::new(100 + later))].into()));
        assert_eq!(subscription.redos.len(), KEPT);
        assert_eq!(
            [0, 1, 2].map(|partition| subscription.redo_from(partition, 0).map(Offset::get)),
            [Some(5), Some(7), None]
        );
        assert_eq!([40, 41].map(|redone| subscription.redo_from(0, redone).map(Offset::get)), [Some(139), None]);
    }
}
