//! What staging learns about the input.

use std::collections::BTreeMap;

use lastword_cassandra::merge::DateSummary;

use super::entry::Place;
use super::presence::ColumnPresence;

/// What staging has learned of the rows.
#[derive(Debug, Default)]
pub struct StageCounts {
    pub read: u64,
    /// The number of rows that `--expect-rows` gave.
    pub expected: Option<u64>,
    /// The rows of other shards.
    pub(super) of_other_shards: u64,
    /// The rows that `only` has left out.
    pub filtered: u64,
    /// The rows whose keys are erased.
    pub erased: u64,
    /// The rejected rows whose key cannot be read.
    pub keyless: u64,
    /// A hash of the input's bytes.
    pub fingerprint: u128,
    /// The range of dates among the staged rows.
    pub dates: Option<DateSummary>,
    /// How many of the staged rows have expired.
    pub expired: u64,
    /// The fingerprints of the first few records that remove their row.
    pub deletes: Vec<u64>,
    /// Which columns the rows give, over all shards. It is only filled if the mapping tracks that.
    pub presence: ColumnPresence,
    /// Each file's name, by the number of its first row.
    pub(super) files: BTreeMap<u64, String>,
}

impl StageCounts {
    /// The rows that are this shard's to write or to reject.
    pub fn own(&self) -> u64 {
        self.read - self.of_other_shards - self.filtered - self.erased
    }

    pub(super) fn absorb(&mut self, mut other: Self) {
        self.read += other.read;
        self.of_other_shards += other.of_other_shards;
        self.keyless += other.keyless;
        self.filtered += other.filtered;
        self.erased += other.erased;
        self.dates = self.dates.into_iter().chain(other.dates).reduce(DateSummary::and);
        self.expired += other.expired;
        self.deletes.append(&mut other.deletes);
        self.files.append(&mut other.files);
        self.presence.absorb(other.presence);
    }

    /// The file that a row came from.
    pub fn file(&self, place: Place) -> &str {
        self.files.range(..=place.row).next_back().map_or("", |(_, name)| name)
    }
}
