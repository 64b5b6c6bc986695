//! Works out what has become of a table's loads, and which of them still count.
//!
//! A load *stands* until others have taken its place: loads that began after it had stopped, that have stopped too, and
//! that cover its shard between them. Only a snapshot that is as new takes the place of a snapshot. A load of no rows
//! clears no trouble, and nor does one without a sweep clear that of a sweep.
//!
//! | Loads, oldest first | Standing |
//! |---|---|
//! | 0/2 failed, 1/2 done | both |
//! | 0/2 failed, the whole ring done | the second |
//! | failed, running | both |
//! | killed, done | the second |

use chrono::{DateTime, Utc};
use lastword_cassandra::ring::{Slices, TokenRanges};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::history::{LoadOutcome, LoadRecord};
use lastword_cassandra::table::pulse::{LONGEST_SILENCE, Pulse};
use lastword_core::error::Result;
use lastword_core::model::TableName;
use serde::Serialize;

use super::Health;

const LOADS_SHOWN: usize = 10;
const FIRST_READ: i32 = 64;

/// What a load's record and its pulse say together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LoadState {
    Running,
    Done,
    /// It is done, but its input had no rows.
    Empty,
    /// It is done, but has rejected every row.
    Rejected,
    /// It is done, but has rejected some rows.
    Partial,
    Conflicts,
    Refused,
    Failed,
    /// It has not ended, and has fallen silent.
    Killed,
}

impl LoadState {
    fn of(load: &LoadRecord, is_silent: bool) -> Self {
        let of_other_shards = if load.shard == "0/1" { 0 } else { load.count("skipped") };
        let own_rows = load.count("read").saturating_sub(of_other_shards + load.count("filtered"));
        match load.outcome {
            LoadOutcome::Unfinished if is_silent => Self::Killed,
            LoadOutcome::Unfinished => Self::Running,
            LoadOutcome::Done if load.count("read") == 0 => Self::Empty,
            LoadOutcome::Done if own_rows > 0 && load.count("rejected") == own_rows => Self::Rejected,
            LoadOutcome::Done if load.count("rejected") > 0 => Self::Partial,
            LoadOutcome::Done => Self::Done,
            LoadOutcome::Conflicts => Self::Conflicts,
            LoadOutcome::Refused => Self::Refused,
            LoadOutcome::Failed => Self::Failed,
        }
    }

    pub fn health(self) -> Health {
        match self {
            Self::Running | Self::Done => Health::Ok,
            Self::Empty | Self::Partial => Health::Warning,
            Self::Rejected | Self::Conflicts | Self::Refused | Self::Failed | Self::Killed => Health::Trouble,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Done => "done",
            Self::Empty => "no rows",
            Self::Rejected => "only rejects",
            Self::Partial => "some rejects",
            Self::Conflicts => "conflicts",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::Killed => "killed",
        }
    }
}

/// One load, as the status shows it.
#[derive(Clone, Serialize)]
pub struct LoadStatus {
    #[serde(flatten)]
    pub record: LoadRecord,
    pub state: LoadState,
    /// When it ended, or else when it was last known to run.
    pub seen: DateTime<Utc>,
    /// Whether no later loads have taken its place.
    pub stands: bool,
}

impl LoadStatus {
    /// Whether it takes the place of an earlier load, as far as its shard goes.
    fn replaces(&self, earlier: &Self) -> bool {
        let does_less = self.state == LoadState::Empty || (earlier.record.sweeps && !self.record.sweeps);
        let hides_trouble = does_less && earlier.state.health() == Health::Trouble;
        self.record.started >= earlier.seen && self.as_of() >= earlier.as_of() && !hides_trouble
    }

    /// A time in the future is a mistake, which no later load could match.
    fn as_of(&self) -> Option<DateTime<Utc>> {
        self.record.as_of.filter(|time| *time <= self.seen)
    }
}

/// A table's latest loads, newest first.
pub struct RecentLoads(Vec<LoadStatus>);

impl RecentLoads {
    /// Reads back until every shard has a load that has stopped, or there are no more.
    pub async fn read(store: &Store, table: &TableName) -> Result<Self> {
        let mut count = FIRST_READ;
        loop {
            let now = Utc::now();
            let records = LoadRecord::latest(store, table, count).await?;
            let pulses = Pulse::latest(store, table, count).await?;
            let with_pulse = |record: LoadRecord| {
                let pulse = pulses.get(&record.id).copied();
                (record, pulse)
            };
            let loads = Self::at(now, records.into_iter().map(with_pulse));
            if loads.0.len() < count as usize || cover(whole_ring(), loads.stopped()) {
                return Ok(loads);
            }
            count = count.saturating_mul(8);
        }
    }

    fn at(now: DateTime<Utc>, records: impl Iterator<Item = (LoadRecord, Option<DateTime<Utc>>)>) -> Self {
        let mut loads = Self(Vec::new());
        for (record, pulse) in records {
            let seen = record.ended.or(pulse).unwrap_or(record.started);
            let state = LoadState::of(&record, now - seen > LONGEST_SILENCE);
            let load = LoadStatus { record, state, seen, stands: true };
            // Any load that began after this one had stopped is newer, and so has been added already.
            let later = loads.stopped().filter(|other| other.replaces(&load));
            let stands = !cover(TokenRanges::of(load.record.tokens()), later) || state == LoadState::Running;
            loads.0.push(LoadStatus { stands, ..load });
        }
        loads
    }

    fn stopped(&self) -> impl Iterator<Item = &LoadStatus> {
        self.0.iter().filter(|load| load.state != LoadState::Running)
    }

    /// The newest few, and every older one that stands and is not simply done.
    pub fn shown(&self) -> Vec<LoadStatus> {
        let older = self.0.iter().skip(LOADS_SHOWN).filter(|load| load.stands && load.state != LoadState::Done);
        self.0.iter().take(LOADS_SHOWN).chain(older).cloned().collect()
    }

    /// Whether some shard has not begun a load of the newest export, or any load at all.
    pub fn lack_shards(&self) -> bool {
        let Some(newest) = self.0.first() else { return false };
        !cover(whole_ring(), self.0.iter().filter(|load| load.as_of() >= newest.as_of()))
    }

    /// Whether each of the tokens belongs to a load that is running.
    pub fn are_running_for(&self, tokens: TokenRanges) -> bool {
        cover(tokens, self.0.iter().filter(|load| load.state == LoadState::Running))
    }
}

fn whole_ring() -> TokenRanges {
    TokenRanges::of(Slices::ALL.tokens())
}

/// Whether the loads' shards have all of the tokens between them.
fn cover<'a>(mut tokens: TokenRanges, loads: impl Iterator<Item = &'a LoadStatus>) -> bool {
    for load in loads {
        if tokens.is_empty() {
            break;
        }
        tokens.remove(&load.record.tokens());
    }
    tokens.is_empty()
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use itertools::Itertools;
    use lastword_cassandra::table::history::LoadOutcome::{Done, Failed, Unfinished};

    use super::*;

    /// Each load has its shard, and the seconds from its start until it was last seen. It is now second 100.
    fn standing(oldest_first: &[(&str, Range<i64>, LoadOutcome)]) -> String {
        let time = |second| DateTime::from_timestamp(second, 0).unwrap();
        let records = oldest_first.iter().rev().map(|(shard, seconds, outcome)| {
            let record = LoadRecord {
                started: time(seconds.start),
                ended: (*outcome != Unfinished).then(|| time(seconds.end)),
                outcome: *outcome,
                counts: [("read".into(), Some(1))].into(),
                ..LoadRecord::new(&[], None, (*shard).to_owned())
            };
            (record, Some(time(seconds.end)))
        });
        let loads = RecentLoads::at(time(100), records).0.into_iter().rev().filter(|load| load.stands);
        loads.map(|load| format!("{} {}", load.record.shard, load.state.label())).join(", ")
    }

    #[test]
    fn a_load_stands_until_later_ones_have_covered_its_shard() {
        assert_eq!(standing(&[("0/2", 1..2, Failed), ("1/2", 3..4, Done)]), "0/2 failed, 1/2 done");
        assert_eq!(standing(&[("0/2", 1..2, Failed), ("0/1", 3..4, Done)]), "0/1 done");
        assert_eq!(standing(&[("0/1", 1..2, Failed), ("0/2", 3..4, Done)]), "0/1 failed, 0/2 done");
        assert_eq!(standing(&[("0/1", 1..2, Failed), ("0/2", 3..4, Done), ("1/2", 3..4, Done)]), "0/2 done, 1/2 done");
    }

    #[test]
    fn a_load_that_runs_or_ran_at_the_same_time_takes_no_place() {
        assert_eq!(standing(&[("0/1", 1..2, Failed), ("0/1", 3..99, Unfinished)]), "0/1 failed, 0/1 running");
        assert_eq!(standing(&[("0/1", 1..50, Unfinished), ("0/1", 3..4, Done)]), "0/1 killed, 0/1 done");
        assert_eq!(standing(&[("0/1", 1..50, Unfinished), ("0/1", 51..52, Done)]), "0/1 done");
    }
}
