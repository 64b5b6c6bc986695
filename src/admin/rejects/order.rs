//! The rank that a dead letter would have had.
//!
//! A message whose key and date could be read took its rank, and its letter has it. Any other took none, and the
//! later changes of its key and tick closed the gap. With all three in one tick:
//!
//! | Offset | At first | Stored at | Once the cause is mended |
//! |---|---|---|---|
//! | 7 | written | rank 1 | rank 1 |
//! | 8 | its date cannot be read | | rank 2 |
//! | 9 | written | rank 2 | rank 3 |
//!
//! No rank lies between 1 and 2. So the topic is read around offset 8, as the consumer would read it now, and 9 is
//! written again at rank 3 before 8 gets rank 2. The table ends as if nothing had been rejected.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use itertools::Itertools;
use tokio::task::block_in_place;

use super::write::{Mended, Replay, no_arrival};
use crate::decode::{Decoded, Decoder, Rank, Ranking};
use crate::error::Result;
use crate::kafka::{Brokers, Offsets};
use crate::model::{Cause, Record, Reject};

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
    pub rank: Option<i64>,
    /// No replay has dealt with it yet.
    pub pending: bool,
    /// It is pending, and may be written.
    pub due: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Rank(i64),
    /// A rank that later changes have been moved up from.
    Vacated(i64),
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
    /// Adds the rank to a record that stands at its bare tick.
    pub fn give(self, record: Record, replay: &Replay<'_>) -> Result<Mended, Reject> {
        let tick = if matches!(self, Self::Arrival(_)) { 0 } else { record.version };
        let at = |rank: i64| Record { version: tick.saturating_add(rank), ..record };
        match self {
            Self::Vacated(rank) if replay.options.dry_run => Ok(Mended { record: at(rank), rivals: None }),
            Self::Rank(rank) | Self::Vacated(rank) => Ok(Mended::new(at(rank))),
            Self::Lowest => {
                let last = replay.table.settings.ticks().last(tick).max(tick + 1);
                Ok(Mended { record: at(1), rivals: Some(tick + 1..=last) })
            }
            Self::Blocked => Err(Reject::new(
                Cause::Date,
                "a later change of this key in the same tick must be written again first, and these settings or \
                 Cassandra reject that one; mend that, or load a fresh export with --as-of",
            )),
            Self::Unknown => Err(replay.conflict()),
            Self::Arrival(moment) => moment.map(at).map(Mended::new).ok_or_else(no_arrival),
        }
    }
}

/// Finds the place of every letter that is due and sound, and moves later changes out of the way.
pub async fn place(
    replay: &Replay<'_>,
    brokers: &Brokers,
    source: &str,
    window: i64,
    sightings: &[Sighting],
) -> Result<HashMap<u64, Place>> {
    let (mut places, doubtful) = by_headers(sightings);
    if doubtful.is_empty() {
        return Ok(places);
    }
    let Some((starts, ends)) = block_in_place(|| brokers.extent(source))? else { return Ok(places) };
    let pending = sightings.iter().filter(|letter| letter.pending && letter.in_source);
    let pending: HashSet<(i32, i64)> = pending.map(|letter| (letter.partition, letter.offset)).collect();

    for (partition, letters) in doubtful.into_iter().into_group_map_by(|letter| letter.partition) {
        let (Some(start), Some(end)) = (starts.get(&partition), ends.get(&partition)) else { continue };
        let letters: HashMap<i64, &Sighting> = letters.into_iter().map(|letter| (letter.offset, letter)).collect();
        for span in spans(letters.keys().copied(), window, *start..*end) {
            let mut decoder = Decoder::of(replay.table, Ranking::Ties { window })?;
            let mut runs: HashMap<u64, Run> = HashMap::new();
            let (from, to) = (Offsets::from([(partition, span.start)]), Offsets::from([(partition, span.end)]));
            block_in_place(|| {
                brokers.read(source, from, &to, |message| {
                    let decoded = decoder.decode(&message, replay.now)?;
                    let Some(Rank { tie, rank }) = decoder.last_rank() else { return Ok(()) };
                    if let Some(letter) = letters.get(&message.offset).filter(|letter| letter.tie == Some(tie)) {
                        runs.entry(tie).or_default().letters.push((letter.id, rank.max(letter.rank.unwrap_or(0))));
                    } else if let Some(run) = runs.get_mut(&tie)
                        && !pending.contains(&(partition, message.offset))
                    {
                        match decoded {
                            Decoded::Record(record) => run.later.push(record),
                            Decoded::Rejected(_) | Decoded::Skipped => run.blocked = true,
                        }
                    }
                    Ok(())
                })
            })?;
            move_up(replay, runs.into_values().collect(), &mut places).await?;
        }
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

/// The stretches of `held` that lie within `window` of some offsets.
fn spans(offsets: impl Iterator<Item = i64>, window: i64, held: Range<i64>) -> Vec<Range<i64>> {
    let around = |offset: i64| (offset - window).max(held.start)..(offset + window + 1).min(held.end);
    let spans = offsets.filter(|offset| held.contains(offset)).sorted().map(around);
    spans.coalesce(|a, b| if b.start <= a.end { Ok(a.start..b.end) } else { Err((a, b)) }).collect()
}

/// The changes of one key in one tick, from its first letter on.
#[derive(Default)]
struct Run {
    /// Each letter's id and rank.
    letters: Vec<(u64, i64)>,
    later: Vec<Record>,
    blocked: bool,
}

/// Writes each run's later changes at their new ranks, the last first, so that no two ever share a version.
async fn move_up(replay: &Replay<'_>, mut runs: Vec<Run>, places: &mut HashMap<u64, Place>) -> Result<()> {
    for run in &runs {
        let place = if run.later.is_empty() { Place::Rank } else { Place::Vacated };
        places.extend(run.letters.iter().map(|(id, rank)| (*id, place(*rank))));
    }
    while !runs.is_empty() {
        for run in runs.extract_if(.., |run| run.blocked) {
            places.extend(run.letters.iter().map(|(id, _)| (*id, Place::Blocked)));
        }
        runs.retain(|run| !run.later.is_empty());
        let round = runs.iter_mut().filter_map(|run| run.later.pop()).map(|record| Mended { record, rivals: None });
        let fates = replay.write(round.collect()).await?;
        runs.iter_mut().zip(fates).for_each(|(run, fate)| run.blocked = fate.is_err());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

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
            rank,
            pending: true,
            due: true,
        };
        let sightings = (0..).zip(letters).map(sighting).collect_vec();
        let (places, doubtful) = by_headers(&sightings);
        assert_eq!(doubtful.iter().map(|letter| letter.offset).collect_vec(), [1, 2, 4]);
        let expected = [Place::Rank(1), Place::Unknown, Place::Rank(2), Place::Rank(4), Place::Lowest];
        assert_eq!([0, 1, 2, 3, 4].map(|id| places[&id]), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn spans_hold_every_window_once(offsets in prop::collection::vec(0..100_i64, 0..8), window in 1..12_i64) {
            let near = |at: &i64| offsets.iter().any(|offset| (20..80).contains(offset) && (offset - at).abs() <= window);
            let read = spans(offsets.iter().copied(), window, 20..80).into_iter().flatten().collect_vec();
            prop_assert_eq!(read, (20..80).filter(near).collect_vec());
        }
    }
}
