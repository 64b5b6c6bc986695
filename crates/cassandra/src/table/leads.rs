//! Tracks where the stream has written records at versions above their dates.
//!
//! An event dated 01:59 that follows a Debezium snapshot row dated 02:01 is written at 02:01. To an export of 02:00 it
//! then looks newer, although the export includes it. So the consumer records each such range before it writes. If a
//! range spans a snapshot's cutoff, the snapshot does not take a version inside it as proof of a newer change.

use std::time::Duration;

use futures::future::try_join_all;
use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::model::{Version, now};
use serde::{Deserialize, Serialize};

use super::Table;
use crate::store::{StateDocument, Store, names_under};

const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

/// Says that some records dated from `date` on were written at versions up to `version`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lead {
    /// The lowest version that its first record could have had.
    pub date: Version,
    pub version: Version,
}

impl StateDocument for Lead {
    const KIND: &'static str = "lead";
    const FORMAT: u64 = 1;
}

impl Lead {
    pub async fn save_all(store: &Store, table: &Table, leads: &[Self]) -> Result<()> {
        let state = store.state(&table.name);
        let save = async |lead: Self| {
            let name = format!("{}/{}", name_from(table, lead.version), lead.date.micros());
            state.put_for(&name, &lead, now(), KEPT).await
        };
        try_join_all(joined(leads).map(save)).await.map(drop)
    }

    /// The highest version that a record dated up to `cut` may have.
    pub async fn reach(store: &Store, table: &Table, cut: Version) -> Result<Version> {
        let later = name_from(table, cut.max(Version::UNDATED))..=names_under(&table.generation.name()).into_inner().1;
        let state = store.state(&table.name);
        let leads = if state.exists().await? { state.range::<Self>(&later).await? } else { Vec::new() };
        Ok(leads.iter().filter(|(_, lead)| lead.date <= cut).map(|(_, lead)| lead.version).fold(cut, Version::max))
    }
}

fn name_from(table: &Table, version: Version) -> String {
    format!("{}/{:019}", table.generation.name(), version.micros())
}

/// Merges the ranges that overlap.
fn joined(leads: &[Lead]) -> impl Iterator<Item = Lead> {
    leads.iter().copied().sorted().coalesce(|first, next| match next.date <= first.version {
        true => Ok(Lead { version: first.version.max(next.version), ..first }),
        false => Err((first, next)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_leads_that_overlap_are_joined() {
        let lead = |(date, version)| Lead { date: Version::from_micros(date), version: Version::from_micros(version) };
        let leads = [(30, 40), (10, 20), (12, 15), (20, 25)].map(lead);
        assert_eq!(joined(&leads).collect_vec(), [(10, 25), (30, 40)].map(lead));
    }
}
