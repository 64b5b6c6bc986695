//! Reads stretches of a topic again, outside any group, to bring their order to where a consumer left it.

use std::collections::BTreeMap;

use super::{Decoder, Reading};
use crate::kafka::{Brokers, Message, Offsets};
use crate::order::{History, Order, Ranker, Rules};
use lastword_core::error::Result;
use lastword_core::model::now;

/// What is to be read of one partition.
pub struct Stretch {
    pub partition: i32,
    pub history: History,
    /// The first offset that the log still has.
    pub log_start: i64,
    /// The order must be exact from this offset on, so reading begins at the checkpoint before it.
    pub from: i64,
    /// Reading ends below this offset.
    pub to: i64,
}

pub struct Rereading<'a> {
    pub brokers: &'a Brokers,
    pub topic: &'a str,
    pub rules: Rules,
    pub decoder: &'a mut Decoder,
}

impl Rereading<'_> {
    /// Hands over each message with its version, and gives the order as it then stands. Blocks.
    pub fn run(self, stretches: Vec<Stretch>, mut each: impl FnMut(&Message, Reading) -> Result<()>) -> Result<Order> {
        let (mut rankers, mut starts, mut ends) = (BTreeMap::new(), Offsets::new(), Offsets::new());
        for Stretch { partition, history, log_start, from, to } in stretches {
            let ranker = Ranker::resume(self.rules, history, from);
            let start = ranker.next_offset().max(log_start);
            starts.extend((start < to).then_some((partition, start)));
            ends.insert(partition, to);
            rankers.insert(partition, ranker);
        }
        let mut order = Order::new(self.rules, rankers);
        self.brokers.read(self.topic, starts, &ends, |message| {
            let mut reading = self.decoder.decode(&message, now())?;
            reading.rank(&message, &mut order);
            each(&message, reading)
        })?;
        order.rankers().for_each(|(partition, ranker)| ranker.reach(ends[&partition]));
        Ok(order)
    }
}
