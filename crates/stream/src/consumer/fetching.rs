//! Chooses the size of a consumer's fetches, before it joins its group.
//!
//! Small fetches bound memory, but in a backlog they may drain one partition before the next. That matters only for
//! messages with no key and with dates in whole seconds, whose ties [must be found](super::safeguards) among the latest
//! changes of all partitions.

use lastword_core::error::Result;
use lastword_core::model::now;

use super::safeguards::has_fine_date;
use super::sink::Sink;
use crate::decode::{AddedColumns, Decoder};
use crate::kafka::Fetches;

const MESSAGES_SAMPLED: usize = 16;

/// Goes by the topic's newest messages. If those cannot be read now, the consumer will meet and report the same error.
/// Blocks.
pub fn fetches_for(sink: &Sink) -> Fetches {
    match needs_partitions_in_step(sink) {
        Ok(true) => {
            tracing::info!(
                "{}: the messages have no key, so larger fetches keep the partitions in step",
                sink.table.name
            );
            Fetches::OfEveryPartition
        }
        Ok(false) | Err(_) => Fetches::Small { partitions: sink.partitions },
    }
}

fn needs_partitions_in_step(Sink { table, brokers, topic, partitions, .. }: &Sink) -> Result<bool> {
    let is_by_row = table.settings.stream.as_ref().is_some_and(|stream| stream.partitioned_by_row);
    if *partitions == 1 || is_by_row || !table.mode.uses_dates() {
        return Ok(false);
    }
    let sample = brokers.newest(topic, MESSAGES_SAMPLED)?;
    if sample.iter().all(|message| message.key.is_some()) {
        return Ok(false);
    }
    let mut decoder = Decoder::of(table, brokers, AddedColumns::default())?;
    for message in &sample {
        if has_fine_date(&decoder.decode(message, now())?) {
            return Ok(false);
        }
    }
    Ok(true)
}
