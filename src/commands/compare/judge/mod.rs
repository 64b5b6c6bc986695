//! Scores the reads against the true history. It knows nothing of strategies, versions or dates.
//!
//! A key has the states 0, 5 and 9. State 5 is sent at 1.0 s, and state 9 at 3.0 s:
//!
//! | Read at | Sees | Verdict |
//! |---|---|---|
//! | 1.1 s | 0 | stale: state 5 has been sent |
//! | 1.3 s | 5 | fresh; if the change is followed, it took 0.3 s to show |
//! | 2.0 s | 0 | stale, and back in time: this reader has seen state 5 |
//! | the end | 5 | wrong: the last state is 9 |
//!
//! An absent row does not show which delete removed it, so the judge assumes the delete that favours the strategy most.

#[cfg(test)]
mod tests;

use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::night::{KeyState, Night, RowId, Serial, UNSTREAMED, YESTERDAY};

/// The night is charted in about this many steps.
const STEPS: u32 = 100;

/// What a read returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadResult {
    Absent,
    Row(Serial),
    /// A row whose cells belong to no one state.
    Garbled,
}

/// Times count from the start of the night.
#[derive(Debug, Clone, Copy)]
pub struct TimedRead {
    pub began: Duration,
    pub ended: Duration,
    pub seen: ReadResult,
}

/// Each list of reads is in order, and its reads do not overlap.
#[derive(Debug, Default)]
pub struct Observations {
    /// When each change of the stream was handed to Kafka.
    pub sent: Vec<Duration>,
    /// Keys that were read all night.
    pub watched: Vec<(RowId, Vec<TimedRead>)>,
    /// Changes whose key was read until they showed.
    pub followed: Vec<(usize, Vec<TimedRead>)>,
    /// What each key had at the end.
    pub at_end: Vec<ReadResult>,
    /// Rows at the end whose keys the source never had.
    pub unknown_keys: u64,
}

/// How correct and how fresh the reads under one strategy were.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Scores {
    pub wrong_rows: u64,
    /// The reads of watched keys that the stream changes, which the next two figures are among.
    pub reads: u64,
    pub stale_reads: u64,
    pub backward_reads: u64,
    pub followed: u64,
    pub never_shown: u64,
    pub delay_ms: Option<Percentiles>,
    pub read_ms: Option<Percentiles>,
    pub while_loading: WhileLoading,
    pub timeline: Vec<TimelineStep>,
}

/// The distribution of some durations, in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p99: f64,
    pub worst: f64,
}

/// The followed changes that were sent while the load was seen to be writing, and those that also showed by then.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct WhileLoading {
    pub sent: u64,
    pub shown: u64,
}

/// The reads that began from `second` until the next step.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct TimelineStep {
    pub second: f64,
    pub reads: u64,
    pub stale: u64,
}

/// Returns the oldest state of `key` that matches what a read saw. Only states from `least` onwards, and among the
/// first `sent` changes, are considered.
pub fn matching_state(night: &Night, key: RowId, seen: ReadResult, least: Serial, sent: usize) -> Option<Serial> {
    let streamed = night.streamed(key);
    let from = if let ReadResult::Row(serial) = seen { serial.max(least) } else { least };
    let streamed = &streamed[streamed.partition_point(|state| state.serial < from)..];
    let early = [KeyState { serial: YESTERDAY, deleted: false }, night.before_stream(key)];
    let states = early.iter().filter(|state| state.serial >= from).chain(streamed);
    let mut states = states.take_while(|state| state.change() < Some(sent));
    let state = match seen {
        ReadResult::Absent => states.find(|state| state.deleted),
        ReadResult::Row(serial) => states.next().filter(|state| state.serial == serial && !state.deleted),
        ReadResult::Garbled => None,
    };
    state.map(|state| state.serial)
}

pub fn judge(night: &Night, observed: &Observations) -> Scores {
    let judge = Judge { night, observed };
    let shown = observed.followed.iter().map(|(change, reads)| (observed.sent[*change], judge.shown(*change, reads)));
    let shown = shown.collect_vec();
    let watched = observed.watched.iter().flat_map(|(_, reads)| reads);
    let mut verdict = Scores {
        wrong_rows: judge.wrong_rows(),
        followed: shown.len() as u64,
        never_shown: shown.iter().filter(|(_, shown)| shown.is_none()).count() as u64,
        delay_ms: spread(shown.iter().filter_map(|(sent, shown)| Some((*shown)?.saturating_sub(*sent)))),
        read_ms: spread(watched.map(|read| read.ended - read.began)),
        ..Scores::default()
    };
    if let Some(writing) = judge.load_writing() {
        for (_, shown) in shown.iter().filter(|(sent, _)| writing.contains(sent)) {
            verdict.while_loading.sent += 1;
            verdict.while_loading.shown += u64::from(shown.is_some_and(|shown| writing.contains(&shown)));
        }
    }
    judge.score_reads(&mut verdict);
    verdict
}

struct Judge<'a> {
    night: &'a Night,
    observed: &'a Observations,
}

impl Judge<'_> {
    fn sent_by(&self, time: Duration) -> usize {
        self.observed.sent.partition_point(|sent| *sent <= time)
    }

    fn matching_state(&self, key: RowId, read: &TimedRead, least: Serial) -> Option<Serial> {
        matching_state(self.night, key, read.seen, least, self.sent_by(read.ended))
    }

    fn wrong_rows(&self) -> u64 {
        let is_wrong = |key: &RowId| {
            let last = self.night.after(*key, self.night.changes.len());
            self.observed.at_end.get(*key as usize)
                != Some(&if last.deleted { ReadResult::Absent } else { ReadResult::Row(last.serial) })
        };
        self.night.keys().filter(is_wrong).count() as u64 + self.observed.unknown_keys
    }

    /// When a read first returned the change, or one that had overtaken it.
    fn shown(&self, change: usize, reads: &[TimedRead]) -> Option<Duration> {
        let (key, serial) = (self.night.changes[change].key, self.night.state_of(change).serial);
        reads.iter().find(|read| self.matching_state(key, read, serial).is_some()).map(|read| read.ended)
    }

    /// The period in which the load had certainly written some of its changes, but not yet all.
    fn load_writing(&self) -> Option<std::ops::Range<Duration>> {
        let only_loaded =
            |key: RowId| self.night.streamed(key).is_empty() && self.night.before_stream(key).serial == UNSTREAMED;
        let reads = self.observed.watched.iter().filter(|(key, _)| only_loaded(*key)).flat_map(|(_, reads)| reads);
        let (old, new): (Vec<&TimedRead>, Vec<&TimedRead>) =
            reads.partition(|read| read.seen == ReadResult::Row(YESTERDAY));
        Some(new.iter().map(|read| read.ended).min()?..old.iter().map(|read| read.began).max()?)
    }

    fn score_reads(&self, verdict: &mut Scores) {
        let watched = || self.observed.watched.iter().filter(|(key, _)| !self.night.streamed(*key).is_empty());
        let Some(end) = watched().filter_map(|(_, reads)| reads.last()).map(|read| read.began).max() else { return };
        let step = 0.5 * (2.0 * end.as_secs_f64() / f64::from(STEPS)).ceil().max(1.0);
        let index = |time: Duration| (time.as_secs_f64() / step) as usize;
        let mut timeline =
            (0..=index(end)).map(|i| TimelineStep { second: i as f64 * step, ..TimelineStep::default() }).collect_vec();
        for (key, reads) in watched() {
            let mut newest_seen = YESTERDAY;
            for read in reads {
                // A change that only the snapshot brings is not expected to be visible before the end.
                let latest = self.night.after(*key, self.sent_by(read.began));
                let expected = latest.change().map_or(YESTERDAY, |_| latest.serial);
                let step = &mut timeline[index(read.began)];
                step.reads += 1;
                step.stale += u64::from(self.matching_state(*key, read, expected).is_none());
                match self.matching_state(*key, read, newest_seen) {
                    Some(serial) => newest_seen = serial,
                    None => verdict.backward_reads += 1,
                }
            }
        }
        verdict.reads = timeline.iter().map(|step| step.reads).sum();
        verdict.stale_reads = timeline.iter().map(|step| step.stale).sum();
        verdict.timeline = timeline;
    }
}

/// Percentiles by nearest rank, in milliseconds.
fn spread(times: impl Iterator<Item = Duration>) -> Option<Percentiles> {
    let sorted = times.sorted_unstable().collect_vec();
    let at = |percent: usize| {
        let time = sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?)?;
        Some(time.as_micros() as f64 / 1e3)
    };
    Some(Percentiles { p50: at(50)?, p99: at(99)?, worst: at(100)? })
}
