//! Tracks where the stream has written records at versions above their dates.
//!
//! An event dated 01:59 that follows a Debezium snapshot row dated 02:01 is written at 02:01. To an export of 02:00 it
//! then looks newer, although the export includes it. So the consumer records each such range before it writes. If a
//! range spans a snapshot's cutoff, the snapshot does not take a version inside it as proof of a newer change.

use std::time::Duration;

use futures::future::try_join_all;
use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::model::{Part, Version, now};
use serde::{Deserialize, Serialize};

use super::Table;
use crate::store::{StateDocument, Store, names_under};

const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

/// Says that some records dated from `date` on were written at versions up to `version`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RaisedVersions {
    /// The lowest version that its first record could have had.
    pub date: Version,
    pub version: Version,
}

impl StateDocument for RaisedVersions {
    const KIND: &'static str = "lead";
    const FORMAT: u64 = 1;
}

impl RaisedVersions {
    pub async fn save_all(store: &Store, table: &Table, ranges: &[Self]) -> Result<()> {
        let state = store.state(&table.name);
        let save = async |range: Self| {
            let name = format!("{}/{}", name_from(table, range.version), range.date.micros());
            state.put_for(&name, &range, now(), KEPT).await
        };
        try_join_all(joined(ranges).map(save)).await.map(drop)
    }

    /// The highest version that a record dated up to `cutoff` may have.
    pub async fn highest_up_to(store: &Store, table: &Table, cutoff: Version) -> Result<Version> {
        let end_of_generation = names_under(&table.generation.name()).end().clone();
        let later = name_from(table, cutoff.max(Version::UNDATED))..=end_of_generation;
        // The stream keeps one record for a table's rows and its static columns.
        let name = if table.layout.part == Part::Statics { table.name.without_source() } else { table.name.clone() };
        let state = store.state(&name);
        let ranges = if state.exists().await? { state.range::<Self>(&later).await? } else { Vec::new() };
        let spanning_cutoff = ranges.iter().filter(|(_, range)| range.date <= cutoff);
        Ok(spanning_cutoff.map(|(_, range)| range.version).fold(cutoff, Version::max))
    }
}

fn name_from(table: &Table, version: Version) -> String {
    format!("{}/{:019}", table.generation.name(), version.micros())
}

/// Merges the ranges that overlap.
fn joined(ranges: &[RaisedVersions]) -> impl Iterator<Item = RaisedVersions> {
    ranges.iter().copied().sorted().coalesce(|first, next| match next.date <= first.version {
        true => Ok(RaisedVersions { version: first.version.max(next.version), ..first }),
        false => Err((first, next)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ranges_that_overlap_are_joined() {
        let range = |(date, version)| RaisedVersions {
            date: Version::from_micros(date),
            version: Version::from_micros(version),
        };
        let ranges = [(30, 40), (10, 20), (12, 15), (20, 25)].map(range);
        assert_eq!(joined(&ranges).collect_vec(), [(10, 25), (30, 40)].map(range));
    }
}
