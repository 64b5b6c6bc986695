//! Two static columns of one Cassandra partition, whose rows come through the two partitions of a topic.

use itertools::Itertools;
use lastword_core::model::{Tick, Version};
use rand::prelude::*;

use super::table::{Row, Table};
use super::{LOGS, failures};
use crate::kafka::Offset;
use crate::order::{Band, Change, History, OrderRules, Placement, Ranker, StaticChange};

const PARTITIONS: i32 = 2;

/// Each message is a partition of the topic, a tick and the values. A `stride` of 1 lets two consumers share a version.
fn play(seed: u64, stride: i64) -> Result<(), String> {
    let random = &mut StdRng::seed_from_u64(seed);
    let message = |random: &mut StdRng| {
        let values: Row = [[1, 9], [9, 1], [5, 5]].choose(random).unwrap().map(Some);
        (random.random_range(0..PARTITIONS), random.random_range(10..13) * 1_000, values)
    };
    let log = (0..random.random_range(2..12)).map(|_| message(random)).collect_vec();
    let rules = OrderRules { window: random.random_range(1..9), change_log: false, band: Band::WHOLE };

    // Each partition has a consumer of its own, and a second one that reads some of it again.
    let mut writes: Vec<(Row, Version)> = Vec::new();
    for (partition, count) in (0..PARTITIONS).cartesian_product([log.len(), random.random_range(0..log.len())]) {
        let mut ranker = Ranker::resume(rules, History::default(), Offset::ZERO);
        for (&(_, tick, values), offset) in log[..count].iter().filter(|message| message.0 == partition).zip(0..) {
            let (offset, tick) = (Offset::new(offset), Tick::from_micros(tick));
            let statics = Some(StaticChange { content: values[0].unwrap().into(), stride });
            let above = tick.first_version();
            ranker.on_message(offset);
            let change = Change { partition, offset, published: None, key: 0, tick, above, whole: true, statics };
            if let Placement::At(version) = ranker.place(change) {
                writes.push((values, version));
            }
        }
    }
    writes.shuffle(random);
    let mut table = Table::default();
    writes.into_iter().for_each(|(values, version)| table.write(0, Some(values), version));

    let newest = log.iter().map(|message| message.1).max().unwrap();
    let last_of = |partition| log.iter().rfind(|message| (message.0, message.1) == (partition, newest));
    let found = table.rows()[&0];
    match (0..PARTITIONS).filter_map(last_of).any(|message| message.2 == found) {
        true => Ok(()),
        false => Err(format!("seed {seed}: the static columns are {found:?}, after {log:?}")),
    }
}

#[test]
fn static_columns_are_those_of_one_newest_message() {
    assert_eq!(failures(LOGS / 4, |seed| play(seed, PARTITIONS.into())).first(), None);
}

#[test]
fn the_judge_fails_consumers_that_share_versions() {
    assert!(!failures(LOGS / 40, |seed| play(seed, 1)).is_empty());
}
