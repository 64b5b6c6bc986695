//! The rank that a dead letter would have had.
//!
//! A message whose key and date could be read took its rank, and its letter has it. For any other the source topic is
//! [ranked again](super::rerank).

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use tokio::task::block_in_place;

use super::rerank::Reranking;
use crate::kafka::Brokers;
use crate::order::Rules;
use crate::subscription::Subscription;
use lastword_cassandra::replay::{Corrected, Replay, no_arrival};
use lastword_core::error::Result;
use lastword_core::model::{Cause, Precision, Rank, Record, Reject, Version};

/// What is remembered of a letter between two readings of the dead-letter topic.
pub struct Sighting {
    pub id: u64,
    pub partition: i32,
    pub offset: i64,
    /// Whether it came from the topic that the table reads now.
    pub in_source: bool,
    /// Its key and tick, if it is sound now.
    pub tie: Option<u64>,
    /// The rank that it took with this key and tick.
    pub rank: Option<Rank>,
    /// No replay has dealt with it yet.
    pub pending: bool,
    /// It is pending, and may be written.
    pub due: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Rank(Rank),
    /// A rank that later changes have been moved up from.
    Vacated(Rank),
    /// The topic no longer has the message. The lowest rank outranks no other message.
    Lowest,
    /// A later change cannot be moved up.
    Blocked,
    /// Its order among other letters is not known.
    Unknown,
    /// The last write wins, and this was its moment.
    Arrival(Option<i64>),
}

impl Place {
    /// Adds the rank to a record that stands at its bare tick, and whose version must lie `above` some other.
    pub fn give(self, record: Record, above: Version, replay: &Replay<'_>) -> Result<Corrected, Reject> {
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
                "a later change of this key must be written again first, and these settings or \
                 Cassandra reject that one; mend that, or load a fresh export with --as-of",
            )),
            Self::Unknown => Err(replay.conflict()),
            Self::Arrival(moment) => {
                moment.map(Version::from_micros).map(at).map(Corrected::new).ok_or_else(no_arrival)
            }
        }
    }
}

/// Finds the place of every letter that is due and sound, and moves later changes out of the way.
pub async fn place(
    replay: &Replay<'_>,
    brokers: &Brokers,
    source: &str,
    rules: Rules,
    sightings: &[Sighting],
) -> Result<HashMap<u64, Place>> {
    let (mut places, mut doubtful) = by_headers(sightings);
    let subscription = Subscription::current(replay.store, replay.table).await?;
    let positions = match &subscription {
        Some(subscription) => subscription.positions(replay.store, replay.table).await?,
        None => BTreeMap::new(),
    };
    // Release 0.1.0 did not put the later events of a change log above a letter's rank.
    let is_inherited =
        |letter: &Sighting| positions.get(&letter.partition).is_none_or(|read| letter.offset < read.inherited_below);
    let in_source = || sightings.iter().filter(|letter| letter.in_source);
    doubtful.extend(in_source().filter(|letter| rules.change_log && letter.due && is_inherited(letter)));
    if doubtful.is_empty() {
        return Ok(places);
    }

    let Some((starts, ends)) = block_in_place(|| brokers.extent(source))? else { return Ok(places) };
    for (partition, doubtful) in doubtful.into_iter().into_group_map_by(|letter| letter.partition) {
        let (Some(start), Some(end)) = (starts.get(&partition), ends.get(&partition)) else { continue };
        let read_by = subscription.as_ref().zip(positions.get(&partition));
        let letters = in_source().filter(|letter| letter.partition == partition).collect_vec();
        let reranking = Reranking { replay, brokers, topic: source, rules, partition, held: *start..*end, read_by };
        reranking.run(&letters, &doubtful.iter().map(|letter| letter.offset).collect(), &mut places).await?;
    }
    Ok(places)
}

/// The places as far as the letters alone tell them, and the letters that the topic can say more of.
fn by_headers(sightings: &[Sighting]) -> (HashMap<u64, Place>, Vec<&Sighting>) {
    let (mut places, mut doubtful) = (HashMap::new(), Vec::new());
    let sound = sightings.iter().filter(|letter| letter.tie.is_some());
    let sound = sound.sorted_by_key(|letter| (letter.tie, letter.partition, letter.offset)).collect_vec();
    for ties in sound.chunk_by(|a, b| a.tie == b.tie) {
        let mut shifted = false;
        for letter in ties {
            // A letter that took no rank has shifted those after it.
            shifted |= letter.rank.is_none();
            if letter.due {
                let unranked = if ties.len() == 1 { Place::Lowest } else { Place::Unknown };
                places.insert(letter.id, letter.rank.map_or(unranked, Place::Rank));
                doubtful.extend((shifted && letter.in_source).then_some(*letter));
            }
        }
    }
    (places, doubtful)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_in_a_header_holds_until_an_unranked_letter_comes_before_it() {
        let letters = [(5, Some(1)), (5, None), (5, Some(2)), (6, Some(4)), (7, None)];
        let sighting = |(offset, (tie, rank)): (i64, (u64, Option<i64>))| Sighting {
            id: offset as u64,
            partition: 0,
            offset,
            in_source: true,
            tie: Some(tie),
            rank: rank.map(Rank::new),
            pending: true,
            due: true,
        };
        let sightings = (0..).zip(letters).map(sighting).collect_vec();
        let (places, doubtful) = by_headers(&sightings);
        assert_eq!(doubtful.iter().map(|letter| letter.offset).collect_vec(), [1, 2, 4]);
        let expected = [
            Place::Rank(Rank::new(1)),
            Place::Unknown,
            Place::Rank(Rank::new(2)),
            Place::Rank(Rank::new(4)),
            Place::Lowest,
        ];
        assert_eq!([0, 1, 2, 3, 4].map(|id| places[&id]), expected);
    }
}
