//! Which statements share a request.
//!
//! An unlogged batch saves the server most of its work per request, as long as its partitions have
//! the same replicas. The limits are those above which Cassandra logs a warning.

use itertools::Itertools;
use lastword_core::model::{Layout, Record, Token, value};

use crate::store::{Replicas, token};
use crate::strategy::Statement;

const MAX_PARTITIONS: usize = 10;
const MAX_BYTES: usize = 5 * 1024;
/// What Cassandra counts beside the values: times and TTLs, for each cell and for each row.
const CELL_OVERHEAD: usize = 24;
const ROW_OVERHEAD: usize = 48;

/// The statements of one record, which always travel together.
pub struct Job<'a> {
    /// The record's place in its caller's list.
    pub index: usize,
    pub record: &'a Record,
    pub statements: Vec<Statement>,
    token: Token,
    bytes: usize,
}

impl<'a> Job<'a> {
    pub fn new(index: usize, record: &'a Record, statements: Vec<Statement>, layout: &Layout) -> Self {
        let data = record.cells.iter().zip(&layout.columns).skip(layout.key_len);
        let elements = data.filter_map(|(cell, column)| Some(value::cell_count(cell.value()?, &column.cql_type)));
        let strategy_cells =
            statements.iter().map(|each| usize::from(each.version.is_some()) + usize::from(each.deleted.is_some()));
        let cells = elements.sum::<usize>().max(layout.data().len()) + 2 * strategy_cells.sum::<usize>();
        let bytes = record.cells.as_bytes().len() + cells * CELL_OVERHEAD + statements.len() * ROW_OVERHEAD;
        Self { index, record, statements, token: token(layout, &record.cells), bytes }
    }
}

/// Groups the jobs into batches, each for one replica set, and interleaves the sets. Without `replicas`, each job is a
/// request of its own.
pub fn batches<'j, 'a>(jobs: &'j mut [Job<'a>], replicas: Option<&Replicas>) -> Vec<&'j [Job<'a>]> {
    let Some(replicas) = replicas else { return jobs.chunks(1).collect() };
    jobs.sort_by_cached_key(|job| (replicas.of(job.token), job.token));
    let sets = jobs.chunk_by(|a, b| replicas.of(a.token) == replicas.of(b.token));
    // Take the first batch of every replica set, then the second of every set, and so on.
    let numbered = sets.flat_map(|set| split_into_batches(set).enumerate());
    numbered.sorted_by_key(|(number, _)| *number).map(|(_, batch)| batch).collect()
}

fn split_into_batches<'j, 'a>(mut jobs: &'j [Job<'a>]) -> impl Iterator<Item = &'j [Job<'a>]> {
    std::iter::from_fn(move || {
        let (mut partitions, mut bytes) = (1, jobs.first()?.bytes);
        let fitting = jobs.windows(2).take_while(|pair| {
            partitions += usize::from(pair[0].token != pair[1].token);
            bytes += pair[1].bytes;
            partitions <= MAX_PARTITIONS && bytes <= MAX_BYTES
        });
        let length = 1 + fitting.count();
        jobs.split_off(..length)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use lastword_core::model::Cells;

    #[test]
    fn a_batch_has_one_set_of_replicas_and_the_sets_take_turns() {
        let record = Record::of_key(Cells::default(), false);
        let ring = Replicas::new([(29, vec!['a', 'b']), (49, vec!['b', 'c']), (59, vec!['b', 'a'])].into_iter());
        let job = |token| Job { index: 0, record: &record, statements: Vec::new(), token: Token::new(token), bytes: 1 };
        let mut jobs = (0..60).rev().map(job).collect_vec();
        let ends =
            batches(&mut jobs, Some(&ring)).into_iter().map(|batch| (batch[0].token.get(), batch[9].token.get()));
        assert_eq!(ends.collect_vec(), [(0, 9), (30, 39), (10, 19), (40, 49), (20, 29), (50, 59)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn batches_keep_every_job_and_the_limits(sizes in prop::collection::vec((0..40_i64, prop_oneof![1..200_usize, 1..8_000_usize]), 0..200)) {
            let record = Record::of_key(Cells::default(), false);
            let jobs = sizes.into_iter().sorted().enumerate()
                .map(|(index, (token, bytes))| Job { index, record: &record, statements: Vec::new(), token: Token::new(token), bytes })
                .collect_vec();
            let batches = split_into_batches(&jobs).collect_vec();
            prop_assert!(batches.iter().flat_map(|batch| batch.iter()).map(|job| job.index).eq(0..jobs.len()));
            for batch in batches.into_iter().filter(|batch| batch.len() > 1) {
                prop_assert!(batch.iter().map(|job| job.token).dedup().count() <= MAX_PARTITIONS);
                prop_assert!(batch.iter().map(|job| job.bytes).sum::<usize>() <= MAX_BYTES);
            }
        }
    }
}
