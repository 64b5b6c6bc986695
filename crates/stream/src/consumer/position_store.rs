//! Keeps the positions of one assignment's partitions. Each is saved in Cassandra before its offset is committed to
//! Kafka.

use std::collections::BTreeMap;

use futures::future::try_join_all;

use super::metadata;
use super::sink::{ExpectedTopic, Sink};
use super::starting_point::StartingPoint;
use super::timeouts::block_on_cassandra;
use crate::kafka::{Message, MetadataTexts, Offset};
use crate::order::{Checkpoint, Order, OrderAtCommit};
use crate::subscription::{MappingSettings, MessageFingerprint, Position, StoredSettings, Subscription};
use lastword_cassandra::table::Table;
use lastword_core::error::Result;
use lastword_core::model::now;

const CHECKPOINTS_AT_ONCE: usize = 256;

/// The positions and checkpoints of an assignment, on their way to `lastword_state`.
pub struct PositionStore {
    pub subscription: Subscription,
    positions: BTreeMap<i32, Position>,
    /// The checkpoints that are still to be saved, by partition and offset.
    unsaved: BTreeMap<(i32, Offset), Checkpoint>,
}

impl PositionStore {
    /// Saves the starting positions and the mapping settings that they are read with. Blocks.
    pub fn open(
        sink: &Sink,
        table: &Table,
        subscription: Subscription,
        starting_points: &[StartingPoint],
        order: Option<&mut Order>,
    ) -> Result<Self> {
        let positions = starting_points
            .iter()
            .map(|starting_point| (starting_point.position.partition, starting_point.position.clone()))
            .collect();
        let mut position_store = Self { subscription, positions, unsaved: BTreeMap::new() };
        if let Some(order) = order {
            let snapshots = order
                .rankers()
                .map(|(partition, ranker)| (partition, ranker.snapshot(position_store.positions[&partition].offset)));
            position_store.set_snapshots(snapshots.collect());
            position_store.keep_checkpoints(order);
        }
        let (terms, partitions) =
            (MappingSettings::of(table), Vec::from_iter(position_store.positions.keys().copied()));
        block_on_cassandra(sink.store.state(&table.name).put(&terms.name(), &terms, now()))?;
        block_on_cassandra(StoredSettings::save(&sink.store, table))?;
        block_on_cassandra(position_store.save(sink, &partitions))?;
        position_store.publish_to_monitor(sink);
        Ok(position_store)
    }

    /// Updates the partition's timeline and fingerprint with a message that is about to be written.
    pub fn see(&mut self, sink: &Sink, message: &Message) {
        let Some(position) = self.positions.get_mut(&message.partition) else { return };
        if let Some(published) = message.timestamp_micros() {
            position.timeline.see(message.offset, published);
        }
        if position.fingerprint.is_none() {
            position.fingerprint = Some(MessageFingerprint::of(message));
            self.publish_to_monitor(sink);
        }
    }

    fn publish_to_monitor(&self, sink: &Sink) {
        let fingerprint =
            self.positions.values().find_map(|position| Some((position.partition, position.fingerprint?)));
        *sink.expected_topic.lock() = Some(ExpectedTopic { subscription: self.subscription.clone(), fingerprint });
    }

    /// Sets the snapshots to be saved with the finished offsets.
    pub fn set_snapshots(&mut self, snapshots: BTreeMap<i32, OrderAtCommit>) {
        for (partition, snapshot) in snapshots {
            self.positions.entry(partition).and_modify(|position| position.snapshot = Some(snapshot));
        }
    }

    /// Takes the order's new checkpoints, to be stored with the next positions.
    pub fn keep_checkpoints(&mut self, order: &mut Order) {
        for (partition, ranker) in order.rankers() {
            self.unsaved.extend(ranker.take_checkpoints().into_iter().map(|one| ((partition, one.offset), one)));
        }
    }

    /// Raises the write time of later saves to `time`. A commit that Kafka accepted proves that we owned the partitions
    /// then, so our positions must win over any that a former owner wrote before, unaware that it had lost them.
    pub fn was_owner_at(&mut self, time: i64) {
        self.positions.values_mut().for_each(|position| position.serial = position.serial.max(time));
    }

    pub fn position(&mut self, partition: i32) -> Option<&mut Position> {
        self.positions.get_mut(&partition)
    }

    /// Saves the new checkpoints and then the positions of `partitions`. Returns the metadata for their commits.
    pub async fn save(&mut self, Sink { store, table, .. }: &Sink, partitions: &[i32]) -> Result<MetadataTexts> {
        let subscription = &self.subscription;
        for some in Vec::from_iter(&self.unsaved).chunks(CHECKPOINTS_AT_ONCE) {
            let saves =
                some.iter().map(|((partition, _), one)| subscription.save_checkpoint(store, table, *partition, one));
            try_join_all(saves).await?;
        }
        self.unsaved.clear();

        let mut chosen: Vec<&Position> = Vec::new();
        for position in self.positions.values_mut() {
            if partitions.contains(&position.partition) {
                position.serial += 1;
                position.reached = position.reached.max(position.offset);
                position.restating_to.take_if(|end| *end <= position.offset);
                chosen.push(position);
            }
        }
        try_join_all(chosen.iter().map(|position| subscription.save_position(store, table, position))).await?;
        Ok(chosen.iter().map(|position| (position.partition, metadata::print(&position.metadata))).collect())
    }
}
