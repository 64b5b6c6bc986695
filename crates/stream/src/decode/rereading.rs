//! Rereads parts of a topic, outside any consumer group, to rebuild the ordering as a consumer left it.

use std::collections::BTreeMap;

use super::{DecodedMessage, Decoder};
use crate::kafka::{Brokers, Message, Offset, Offsets};
use crate::order::{History, Order, OrderRules, Ranker};
use lastword_core::error::Result;
use lastword_core::model::now;

/// What is to be read of one partition.
pub struct RereadRange {
    pub partition: i32,
    pub history: History,
    /// The first offset that the log still has.
    pub log_start: Offset,
    /// The order must be exact from this offset on, so reading begins at the checkpoint before it.
    pub from: Offset,
    /// Reading ends below this offset.
    pub to: Offset,
}

/// A pass over a topic that decodes and ranks its messages, but writes and commits nothing.
pub struct Rereading<'a> {
    pub brokers: &'a Brokers,
    pub topic: &'a str,
    pub rules: OrderRules,
    pub decoder: &'a mut Decoder,
}

impl Rereading<'_> {
    /// Calls `each` with every message and its version, and returns the ordering after the last. Blocks.
    pub fn run(
        self,
        ranges: Vec<RereadRange>,
        mut each: impl FnMut(&Message, DecodedMessage) -> Result<()>,
    ) -> Result<Order> {
        let (mut rankers, mut starts, mut ends) = (BTreeMap::new(), Offsets::new(), Offsets::new());
        for RereadRange { partition, history, log_start, from, to } in ranges {
            let ranker = Ranker::resume(self.rules, history, from);
            let start = ranker.next_offset().max(log_start);
            if start < to {
                starts.insert(partition, start);
            }
            ends.insert(partition, to);
            rankers.insert(partition, ranker);
        }
        let mut order = Order::new(self.rules, rankers);
        self.brokers.read(self.topic, starts, &ends, |message| {
            let mut reading = self.decoder.decode(&message, now())?;
            reading.rank(&message, &mut order);
            each(&message, reading)
        })?;
        for (partition, ranker) in order.rankers() {
            ranker.reach(ends[&partition]);
        }
        Ok(order)
    }
}
