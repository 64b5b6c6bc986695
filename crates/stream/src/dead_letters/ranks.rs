//! The rank that a dead letter would have had.
//!
//! A message whose key and date could be read was given a rank, which is in its headers. For any other, the source
//! topic is [ranked again](super::rerank).

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use tokio::task::block_in_place;

use super::rerank::Reranking;
use super::slot::{DeadLetterInfo, ReplaySlot};
use crate::kafka::Brokers;
use crate::order::OrderRules;
use crate::subscription::{Subscription, TopicBands};
use lastword_cassandra::replay::Replay;
use lastword_core::error::Result;

/// Finds the slot of every writable dead letter, by id, and moves later changes out of the way.
pub async fn find_slots(
    replay: &Replay<'_>,
    brokers: &Brokers,
    sources: &[String],
    rules: OrderRules,
    infos: &[DeadLetterInfo],
) -> Result<HashMap<u64, ReplaySlot>> {
    let (mut slots, uncertain) = slots_from_headers(infos);
    let bands = TopicBands::read(replay.store, replay.table).await?;
    for (index, source) in sources.iter().enumerate() {
        let is_from_source = |dead_letter: &&DeadLetterInfo| dead_letter.source == Some(index);
        let of_source = infos.iter().filter(is_from_source).collect_vec();
        let uncertain = uncertain.iter().copied().filter(is_from_source).collect();
        let rules = OrderRules { band: bands.band_of(source), ..rules };
        rank_again(replay, brokers, source, rules, &of_source, uncertain, &mut slots).await?;
    }
    Ok(slots)
}

/// Updates the slots of those dead letters of one source topic whose ranks are uncertain.
async fn rank_again<'i>(
    replay: &Replay<'_>,
    brokers: &Brokers,
    source: &str,
    rules: OrderRules,
    infos: &[&'i DeadLetterInfo],
    mut uncertain: Vec<&'i DeadLetterInfo>,
    slots: &mut HashMap<u64, ReplaySlot>,
) -> Result<()> {
    let subscription = Subscription::current(replay.store, replay.table, source).await?;
    let positions = match &subscription {
        Some(subscription) => subscription.positions(replay.store, replay.table).await?,
        None => BTreeMap::new(),
    };
    // Release 0.1.0 did not keep the later events of a change log above a dead letter's rank.
    let is_inherited = |dead_letter: &DeadLetterInfo| {
        positions.get(&dead_letter.partition).is_none_or(|read| dead_letter.offset < read.inherited_below)
    };
    let in_source = || infos.iter().copied();
    uncertain.extend(
        in_source().filter(|dead_letter| rules.change_log && dead_letter.writable && is_inherited(dead_letter)),
    );
    if uncertain.is_empty() {
        return Ok(());
    }

    let Some((starts, ends)) = block_in_place(|| brokers.extent(source))? else { return Ok(()) };
    for (partition, uncertain) in uncertain.into_iter().into_group_map_by(|dead_letter| dead_letter.partition) {
        let (Some(start), Some(end)) = (starts.get(&partition), ends.get(&partition)) else { continue };
        let read_by = subscription.as_ref().zip(positions.get(&partition));
        let dead_letters = in_source().filter(|dead_letter| dead_letter.partition == partition).collect_vec();
        let reranking = Reranking { replay, brokers, topic: source, rules, partition, held: *start..*end, read_by };
        reranking.run(&dead_letters, &uncertain.iter().map(|dead_letter| dead_letter.offset).collect(), slots).await?;
    }
    Ok(())
}

/// Returns the slots that the headers give, and the dead letters whose slots must be checked against the source topic.
fn slots_from_headers(infos: &[DeadLetterInfo]) -> (HashMap<u64, ReplaySlot>, Vec<&DeadLetterInfo>) {
    let (mut slots, mut uncertain) = (HashMap::new(), Vec::new());
    let readable = infos.iter().filter(|dead_letter| dead_letter.tie.is_some());
    let readable = readable
        .sorted_by_key(|dead_letter| (dead_letter.tie, dead_letter.source, dead_letter.partition, dead_letter.offset))
        .collect_vec();
    for ties in readable.chunk_by(|a, b| a.tie == b.tie) {
        let mut shifted = false;
        for dead_letter in ties {
            // A dead letter without a rank now needs one, which shifts the ranks of those after it.
            shifted |= dead_letter.rank.is_none();
            if dead_letter.writable {
                let unranked = if ties.len() == 1 { ReplaySlot::Lowest } else { ReplaySlot::Unknown };
                slots.insert(dead_letter.id, dead_letter.rank.map_or(unranked, ReplaySlot::Rank));
                if shifted && dead_letter.source.is_some() {
                    uncertain.push(*dead_letter);
                }
            }
        }
    }
    (slots, uncertain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::Offset;
    use lastword_core::model::Rank;

    #[test]
    fn a_rank_in_a_header_holds_until_an_unranked_letter_comes_before_it() {
        let dead_letters = [(5, Some(1)), (5, None), (5, Some(2)), (6, Some(4)), (7, None)];
        let info = |(offset, (tie, rank)): (i64, (u64, Option<i64>))| DeadLetterInfo {
            id: offset as u64,
            partition: 0,
            offset: Offset::new(offset),
            source: Some(0),
            tie: Some(tie),
            rank: rank.map(Rank::new),
            pending: true,
            writable: true,
        };
        let infos = (0..).zip(dead_letters).map(info).collect_vec();
        let (slots, uncertain) = slots_from_headers(&infos);
        assert_eq!(uncertain.iter().map(|dead_letter| dead_letter.offset.get()).collect_vec(), [1, 2, 4]);
        let expected = [
            ReplaySlot::Rank(Rank::new(1)),
            ReplaySlot::Unknown,
            ReplaySlot::Rank(Rank::new(2)),
            ReplaySlot::Rank(Rank::new(4)),
            ReplaySlot::Lowest,
        ];
        assert_eq!([0, 1, 2, 3, 4].map(|id| slots[&id]), expected);
    }
}
