//! What a replay knows of each dead letter, and the version that it may write it at.

use crate::kafka::Offset;
use lastword_cassandra::replay::{Corrected, Replay, no_arrival};
use lastword_core::error::Result;
use lastword_core::model::{Cause, Precision, Rank, Record, Reject, Version};

/// What a replay's first pass over the dead-letter topic remembers of each dead letter.
pub struct DeadLetterInfo {
    pub id: u64,
    pub partition: i32,
    pub offset: Offset,
    /// The index of its topic among those that the table reads now, if it is one of them.
    pub source: Option<usize>,
    /// The hash of its key and tick, if it now decodes to a record.
    pub tie: Option<u64>,
    /// The rank that it took with this key and tick.
    pub rank: Option<Rank>,
    /// No replay has dealt with it yet.
    pub pending: bool,
    /// It is pending, and passes the checks for being written.
    pub writable: bool,
}

/// Where a dead letter belongs among the changes of its key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReplaySlot {
    /// This rank is free for it.
    Rank(Rank),
    /// This rank has been freed by writing later changes again at higher versions.
    Vacated(Rank),
    /// The source topic no longer has the message, so it gets the lowest rank, which beats no other message.
    Lowest,
    /// A later change occupies its rank and cannot be written again.
    Blocked,
    /// Its order among other dead letters with the same key and tick is not known.
    Unknown,
    /// The last write wins, and this is the write time that the consumer reserved for it.
    Arrival(Option<i64>),
}

impl ReplaySlot {
    /// Gives its version to a record that has only its tick so far. The version must exceed `above`.
    pub fn assign_version(self, record: Record, above: Version, replay: &Replay<'_>) -> Result<Corrected, Reject> {
        let (ticks, tick) = (replay.table.ticks, record.version.as_tick());
        let at = |version: Version| Record { version, ..record };
        match self {
            Self::Vacated(rank) if replay.options.dry_run => {
                Ok(Corrected { record: at(Version::of(tick, rank)), rivals: None })
            }
            Self::Rank(rank) | Self::Vacated(rank) => Ok(Corrected::new(at(Version::of(tick, rank)))),
            // Within a day the offset alone gives the order.
            Self::Lowest | Self::Unknown if ticks.precision == Precision::Day => Ok(Corrected::new(at(above.next()))),
            Self::Lowest => Ok(Corrected {
                record: at(above.next()),
                rivals: Some(above.next()..=ticks.last(above).max(above.next())),
            }),
            Self::Blocked => Err(Reject::new(
                Cause::Date,
                "a later change of this key must be written again first, and these settings or Cassandra reject that \
                 one; fix that, or load a fresh export with --as-of",
            )),
            Self::Unknown => Err(replay.conflict()),
            Self::Arrival(moment) => {
                moment.map(Version::from_micros).map(at).map(Corrected::new).ok_or_else(no_arrival)
            }
        }
    }
}
