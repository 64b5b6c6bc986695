//! Stops a table at a message that could leave a wrong row if it were written. No I/O.

use super::errors::RELOAD_ADVICE;
use super::starting_point::StartingPoint;
use crate::decode::{Decoded, DecodedMessage};
use crate::kafka::{Message, Offsets};
use crate::order::Order;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::deletes::PurgeableDeletes;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{MICROS_PER_SECOND, Version, show_date};

/// What the checks need to know about the table, the topic and the messages so far.
pub struct Safeguards {
    forgotten: PurgeableDeletes,
    /// Whether another topic writes to the table, or has written to it beside this one.
    has_other_topics: bool,
    /// Below these offsets the messages have been written before.
    reached: Offsets,
    /// Whether messages with no key may put one row into several partitions.
    rows_may_scatter: bool,
    holds_every_partition: bool,
    /// Whether the stream's order is all that the strategy goes by.
    goes_by_order: bool,
    /// Whether any date has had a fraction of a second, so that two changes of a row seldom share one.
    has_fine_dates: bool,
}

/// Whether a message's record is dated with a fraction of a second.
pub fn has_fine_date(reading: &DecodedMessage) -> bool {
    let is_record = matches!(reading.decoded, Decoded::Record(_));
    is_record && reading.change.is_some_and(|change| change.tick.micros() % MICROS_PER_SECOND != 0)
}

impl Safeguards {
    /// `partitions` is the number that the topic has.
    pub fn new(
        table: &Table,
        starting_points: &[StartingPoint],
        partitions: usize,
        forgotten: PurgeableDeletes,
        has_other_topics: bool,
    ) -> Self {
        let is_by_row = table.settings.stream.as_ref().is_some_and(|stream| stream.partitioned_by_row);
        Self {
            forgotten,
            has_other_topics,
            reached: starting_points
                .iter()
                .map(|starting_point| (starting_point.position.partition, starting_point.position.reached))
                .collect(),
            rows_may_scatter: partitions > 1 && !is_by_row,
            holds_every_partition: starting_points.len() == partitions,
            goes_by_order: table.mode.holds_stream(),
            has_fine_dates: false,
        }
    }

    /// Notes the precision of a message's date. Messages that are only reread count too.
    pub fn observe(&mut self, reading: &DecodedMessage) {
        self.has_fine_dates |= has_fine_date(reading);
    }

    /// Fails if the message is unsafe to write. It must be called before the message is ranked.
    pub fn check(&mut self, message: &Message, reading: &DecodedMessage, order: Option<&Order>) -> Result<()> {
        self.observe(reading);
        let cause = (reading.hazard.clone())
            .or_else(|| self.order_unknown(message, reading, order))
            .or_else(|| self.could_revive(message, reading));
        let Message { partition, offset, .. } = message;
        cause.map_or(Ok(()), |cause| {
            Err(Error::new(Code::UnsafeMessage, format!("offset {offset} of partition {partition}: {cause}")))
        })
    }

    /// Explains why the message cannot be ordered, if it has no key and its row may also be in other partitions.
    fn order_unknown(&self, message: &Message, reading: &DecodedMessage, order: Option<&Order>) -> Option<String> {
        if message.key.is_some() || !self.rows_may_scatter || !matches!(reading.decoded, Decoded::Record(_)) {
            return None;
        }
        let (cause, or_else) = match order.zip(reading.change) {
            None if self.goes_by_order => ("the strategy goes by their order", ""),
            None => return None,
            Some(_) if self.has_fine_dates => return None,
            Some(_) if !self.holds_every_partition => {
                ("the dates are whole seconds, so two changes of a row may share one", ", or run one consumer alone")
            }
            Some((order, change)) if order.may_miss_a_tie(&change) => (
                "the dates are whole seconds, and another partition had this one more than `tie-window` messages ago",
                ", or raise `tie-window`",
            ),
            Some(_) => return None,
        };
        Some(format!(
            "the message has no key, so nothing orders the changes of its row across the topic's partitions, and \
             {cause}. Have the producer send the row's key{or_else}; if it already keeps each row in one partition, \
             set partitioned-by-row = true in the stream section"
        ))
    }

    /// Explains why the message could bring back a row whose tombstone Cassandra may have purged, if it could.
    ///
    /// On a first reading only a load's deletes matter, as the stream's own follow later in the log. Another topic's
    /// do not, so those matter too. When offsets are read again, anyone's deletes do.
    fn could_revive(&self, message: &Message, reading: &DecodedMessage) -> Option<String> {
        let (Decoded::Record(record), Some(change)) = (&reading.decoded, reading.change) else { return None };
        let is_later = |deleted: &Version| message.timestamp_micros() <= Some(deleted.micros());
        let forgotten = if self.reached.get(&message.partition).is_some_and(|reached| message.offset < *reached) {
            self.forgotten.by_anyone().max(self.forgotten.untracked_before.map(Version::from_micros).filter(is_later))
        } else if self.has_other_topics {
            let PurgeableDeletes { by_loads, by_stream, untracked_before, .. } = self.forgotten;
            [by_loads, by_stream, untracked_before.map(Version::from_micros)]
                .into_iter()
                .flatten()
                .filter(is_later)
                .max()
        } else {
            self.forgotten.by_loads.filter(is_later)
        };
        let deleted = forgotten.filter(|deleted| !record.delete && change.above < *deleted)?;
        Some(format!(
            "the message is older than deletes that Cassandra may have forgotten by now (gc_grace_seconds), so it could \
             bring a deleted row back. Give --from a time after {}; or {RELOAD_ADVICE}; or accept that with --allow-old",
            show_date(deleted.micros())
        ))
    }
}
