//! The positions of one assignment's partitions. Each goes to Cassandra before its offset goes to Kafka.

use std::collections::BTreeMap;

use futures::future::try_join_all;

use super::drift::Watched;
use super::place::Place;
use super::sink::Sink;
use super::{ask_cassandra, note};
use crate::kafka::{CommitNotes, Message};
use crate::order::{Checkpoint, Order, Seal};
use crate::subscription::{Position, Subscription, Terms, Witness};
use lastword_cassandra::table::Table;
use lastword_core::error::Result;
use lastword_core::model::now;

const CHECKPOINTS_AT_ONCE: usize = 256;

pub struct Ledger {
    pub subscription: Subscription,
    positions: BTreeMap<i32, Position>,
    /// By partition and offset.
    unsaved: BTreeMap<(i32, i64), Checkpoint>,
}

impl Ledger {
    /// Stores where the partitions begin, and under which terms. Blocks.
    pub fn open(
        sink: &Sink,
        table: &Table,
        subscription: Subscription,
        places: &[Place],
        order: Option<&mut Order>,
    ) -> Result<Self> {
        let positions = places.iter().map(|place| (place.position.partition, place.position.clone())).collect();
        let mut ledger = Self { subscription, positions, unsaved: BTreeMap::new() };
        if let Some(order) = order {
            let seals = order
                .rankers()
                .map(|(partition, ranker)| (partition, ranker.seal(ledger.positions[&partition].offset)));
            ledger.seal(seals.collect());
            ledger.keep_checkpoints(order);
        }
        let (terms, partitions) = (Terms::of(table), Vec::from_iter(ledger.positions.keys().copied()));
        ask_cassandra(sink.store.state(&table.name).put(&terms.name(), &terms, now()))?;
        ask_cassandra(ledger.save(sink, &partitions))?;
        ledger.show_to_watch(sink);
        Ok(ledger)
    }

    /// Takes note of a message that is about to be written.
    pub fn see(&mut self, sink: &Sink, message: &Message) {
        let Some(position) = self.positions.get_mut(&message.partition) else { return };
        if let Some(published) = message.timestamp_micros() {
            position.timeline.see(message.offset, published);
        }
        if position.witness.is_none() {
            position.witness = Some(Witness::of(message));
            self.show_to_watch(sink);
        }
    }

    fn show_to_watch(&self, sink: &Sink) {
        let witness = self.positions.values().find_map(|position| Some((position.partition, position.witness?)));
        *sink.watched.lock() = Some(Watched { subscription: self.subscription.clone(), witness });
    }

    /// Takes the seals of offsets that are finished.
    pub fn seal(&mut self, seals: BTreeMap<i32, Seal>) {
        for (partition, seal) in seals {
            self.positions.entry(partition).and_modify(|position| position.seal = Some(seal));
        }
    }

    /// Takes the order's new checkpoints, to be stored with the next positions.
    pub fn keep_checkpoints(&mut self, order: &mut Order) {
        for (partition, ranker) in order.rankers() {
            self.unsaved.extend(ranker.take_checkpoints().into_iter().map(|one| ((partition, one.offset), one)));
        }
    }

    /// A commit that Kafka has taken proves that the partitions were ours. So the next positions outdo any that a
    /// member wrote before then, in the belief that it still had them.
    pub fn was_owner_at(&mut self, time: i64) {
        self.positions.values_mut().for_each(|position| position.serial = position.serial.max(time));
    }

    pub fn position(&mut self, partition: i32) -> Option<&mut Position> {
        self.positions.get_mut(&partition)
    }

    /// Stores the positions of some partitions, and gives the notes for their commits.
    pub async fn save(&mut self, Sink { store, table, .. }: &Sink, partitions: &[i32]) -> Result<CommitNotes> {
        let subscription = &self.subscription;
        for some in Vec::from_iter(&self.unsaved).chunks(CHECKPOINTS_AT_ONCE) {
            let saves =
                some.iter().map(|((partition, _), one)| subscription.save_checkpoint(store, table, *partition, one));
            try_join_all(saves).await?;
        }
        self.unsaved.clear();

        let chosen = self.positions.values_mut().filter(|position| partitions.contains(&position.partition));
        let chosen: Vec<&Position> = chosen
            .map(|position| {
                position.serial += 1;
                position.reached = position.reached.max(position.offset);
                &*position
            })
            .collect();
        try_join_all(chosen.iter().map(|position| subscription.save_position(store, table, position))).await?;
        Ok(chosen.iter().map(|position| (position.partition, note::print(&position.note))).collect())
    }
}
