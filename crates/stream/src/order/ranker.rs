//! The versions of one partition's messages.
//!
//! The offsets are cut into blocks of `window`. Within a block each key's versions are remembered. At its end they
//! are boiled down to a [`Summary`], which is stored as a [`Checkpoint`], and which every later version must clear.
//! With a window of 4, all in one tick:
//!
//! | Offset | Key | Must clear | Rank |
//! |---|---|---|---|
//! | 0 | a | | 1 |
//! | 1 | b | | 1 |
//! | 2 | a | offset 0 | 2 |
//! | 4 | b | the checkpoint at 4, where the highest rank is 2 | 3 |
//! | 5 | b | offset 4 | 4 |
//!
//! So a version depends on a checkpoint and the log after it, and not on where reading began. A consumer that takes
//! over at offset 5 reads 4 again, and gives 5 the same rank. If the log no longer reads as it did, because of
//! compaction, retention or other settings, the [`Seal`] of the commit shows that, and a new block begins there.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{Excluded, Included};
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::history::{Ahead, Checkpoint, History, Lift, Seal, Summary};
use super::{Change, Placement, Rules};
use lastword_core::model::{Tick, Version};

/// The changes of one key and tick. In a change log, of one key.
#[derive(Clone, Copy)]
struct Versions {
    first: Version,
    last: Version,
    /// Whether any of them leaves nothing of older changes.
    whole: bool,
}

pub struct Ranker {
    rules: Rules,
    /// Where the block began.
    start: Checkpoint,
    /// By key and tick.
    block: BTreeMap<(u64, Tick), Versions>,
    /// Of the block and all before it.
    summary: Summary,
    digest: u64,
    /// The offset after the last message.
    next: i64,
    /// The last tick of the messages that are known only by the checkpoint at which reading began.
    last_unread_tick: Option<Tick>,
    /// Stored checkpoints that still lie ahead.
    upcoming: VecDeque<Checkpoint>,
    /// The stored seal, until it is reached.
    seal: Option<Seal>,
    ahead: Ahead,
    /// The offsets that an earlier run may have written and not committed.
    uncommitted: Option<Range<i64>>,
    lift: Lift,
    /// How many messages have come among the last `window` offsets before a commit that has no digest.
    seen_before_seal: i64,
    unseen: i64,
    unsaved: Vec<Checkpoint>,
}

impl Ranker {
    /// Before the message at `at`, those from [`Ranker::next_offset`] on must be given to it again.
    pub fn resume(rules: Rules, history: History, at: i64) -> Self {
        let History { checkpoints, reached, seal, ahead, lift } = history;
        let mut upcoming = VecDeque::from(checkpoints);
        let start = upcoming.pop_front_if(|first| first.offset <= at).unwrap_or_default();
        let sealed_at = seal.as_ref().map_or(0, |seal| seal.offset);
        let needs_whole_log = seal.as_ref().is_some_and(|seal| seal.digest.is_none());
        let mut ranker = Self {
            rules,
            block: BTreeMap::new(),
            summary: start.summary.clone(),
            digest: 0,
            next: start.offset,
            last_unread_tick: start.summary.floors.last_tick().max(start.summary.peaks.highest().map(Version::as_tick)),
            start,
            upcoming,
            seal,
            uncommitted: Some(sealed_at..ahead.offset),
            ahead,
            lift,
            seen_before_seal: 0,
            unseen: 0,
            unsaved: Vec::new(),
        };
        // Whole blocks that nobody has written need no reading.
        let own_block = at - at % rules.window;
        if own_block > reached && !needs_whole_log {
            ranker.reach(own_block);
        }
        ranker
    }

    pub fn next_offset(&self) -> i64 {
        self.next
    }

    /// To be called for every message, in order, before its changes are placed.
    pub fn arrive(&mut self, offset: i64) {
        self.reach(offset);
        self.next = offset + 1;
        if self.seal.as_ref().is_some_and(|seal| offset >= seal.offset - self.rules.window) {
            self.seen_before_seal += 1;
        }
    }

    /// Notes that there are no more messages below `offset`, and begins a block if one is due.
    pub fn reach(&mut self, offset: i64) {
        let broken_seal = self.check_seal(offset);
        let gap = self.check_gap(offset);
        let mut stored = None;
        while let Some(checkpoint) = self.upcoming.pop_front_if(|checkpoint| checkpoint.offset <= offset) {
            // What was stored comes first, so that the summary stays the same if this run has nothing to add to it.
            let ours = std::mem::replace(&mut self.summary, checkpoint.summary.clone());
            self.summary.merge(&ours);
            stored = Some(checkpoint);
        }
        let full = Some(offset - offset % self.rules.window).filter(|boundary| *boundary > self.start.offset);
        let stored_at = stored.as_ref().map(|checkpoint| checkpoint.offset);
        if let Some(start) = [broken_seal, gap, stored_at, full].into_iter().flatten().max() {
            self.begin_block(start.max(self.start.offset), stored.as_ref());
        }
        self.next = self.next.max(offset);
    }

    /// The offset of the seal, if it has been reached and the log before it has changed.
    fn check_seal(&mut self, offset: i64) -> Option<i64> {
        let seal = self.seal.take_if(|seal| seal.offset <= offset)?;
        let Some(digest) = seal.digest else {
            self.unseen = (seal.offset.min(self.rules.window) - self.seen_before_seal).max(0);
            return None;
        };
        self.unseen = seal.unseen;
        if digest == self.digest {
            return None;
        }
        self.take_unread(&seal.summary);
        Some(seal.offset)
    }

    /// `offset`, if a message before it is gone that may have been written though it was not committed.
    fn check_gap(&mut self, offset: i64) -> Option<i64> {
        let next = self.next;
        self.uncommitted.take_if(|uncommitted| next.max(uncommitted.start) < offset.min(uncommitted.end))?;
        self.take_unread(&self.ahead.summary.clone());
        Some(offset)
    }

    fn take_unread(&mut self, summary: &Summary) {
        self.summary.merge(summary);
        self.last_unread_tick =
            self.last_unread_tick.max(summary.floors.last_tick()).max(summary.peaks.highest().map(Version::as_tick));
    }

    fn begin_block(&mut self, offset: i64, stored: Option<&Checkpoint>) {
        let start = Checkpoint { offset, summary: self.summary.clone() };
        if stored != Some(&start) && self.start != start {
            self.unsaved.push(start.clone());
        }
        self.start = start;
        self.block.clear();
        self.digest = 0;
    }

    pub fn place(&mut self, change: Change) -> Placement {
        if self.unseen > 0 {
            let known = self.floor(&change).max(self.summary.peaks.highest().unwrap_or(Version::MIN));
            let highest = known.max(change.above).raised_by(std::mem::take(&mut self.unseen));
            self.summarise(None, change.tick, highest);
            self.begin_block(change.offset, None);
        }
        let Change { offset, key, whole, above, .. } = change;
        // A date in coarse units may be as late as their end, so it ties with the finer dates before that.
        let (tick, latest) = if self.rules.change_log { Default::default() } else { (change.tick, above.as_tick()) };
        let earlier = self.block.range((key, Tick::MIN)..=(key, latest)).next_back();
        let tick = earlier.map_or(tick, |((_, finer), _)| tick.max(*finer));
        let earlier = earlier.map(|(_, earlier)| earlier.last);
        let newer = self.block.range((Excluded((key, tick)), Included((key, Tick::MAX)))).next();
        let lift = if self.lift.offsets.contains(&offset) { self.lift.by } else { 0 };

        let to_clear = self.floor_in(&self.start.summary, &change).max(earlier).map_or(above, |floor| floor.max(above));
        let version = to_clear.raised_by(1 + lift);
        if let Some((_, newer)) = newer.filter(|(_, newer)| newer.first <= version) {
            return if newer.whole { Placement::Superseded } else { Placement::Unknown };
        }
        let ties = self.block.entry((key, tick)).or_insert(Versions { first: version, last: version, whole });
        (ties.last, ties.whole) = (version, ties.whole || whole);
        self.summarise(Some(key), change.tick, version);
        self.digest =
            xxh3_64_with_seed([offset, version.micros()].map(i64::to_be_bytes).as_flattened(), self.digest ^ key);
        Placement::At(version)
    }

    /// With no key, it may be any.
    fn summarise(&mut self, key: Option<u64>, tick: Tick, version: Version) {
        match (self.rules.change_log, key) {
            (true, Some(key)) => self.summary.peaks.add(key, version),
            (true, None) => self.summary.peaks.add_for_any_key(version),
            (false, _) => self.summary.floors.add(tick, version),
        }
    }

    /// No message so far that `change` would have to clear lies above this.
    pub(super) fn floor(&self, change: &Change) -> Version {
        self.floor_in(&self.summary, change).unwrap_or(Version::MIN)
    }

    fn floor_in(&self, summary: &Summary, change: &Change) -> Option<Version> {
        if self.rules.change_log { summary.peaks.of(change.key) } else { summary.floors.at(change.tick) }
    }

    /// Whether messages of this tick may lie before those that it has been given.
    pub(super) fn began_after(&self, tick: Tick) -> bool {
        Some(tick) <= self.last_unread_tick
    }

    /// Of every message so far.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The summary of every message so far, which all lie below `end`.
    pub fn checkpoint(&self, end: i64) -> Checkpoint {
        Checkpoint { offset: end, summary: self.summary.clone() }
    }

    /// What to store before the messages below `end` are written. It still covers all that earlier runs wrote.
    pub fn ahead(&mut self, end: i64, now: i64) -> Ahead {
        self.ahead.offset = self.ahead.offset.max(end);
        self.ahead.summary.merge(&self.summary);
        self.ahead.stamp = now.max(self.ahead.stamp + 1);
        self.ahead.clone()
    }

    /// What to store with a commit of `end`. In a replay that is the old seal, which lies further on.
    pub fn seal(&self, end: i64) -> Seal {
        let of_this_run =
            || Seal { offset: end, summary: self.summary.clone(), digest: Some(self.digest), unseen: self.unseen };
        self.seal.clone().unwrap_or_else(of_this_run)
    }

    /// The checkpoints that have been made or raised since the last call. They must be stored before a later commit.
    pub fn take_checkpoints(&mut self) -> Vec<Checkpoint> {
        std::mem::take(&mut self.unsaved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An offset, a key and a tick.
    type Line = (i64, u64, i64);

    fn play(ranker: &mut Ranker, log: &[Line]) -> Vec<Placement> {
        let place = |&(offset, key, tick): &Line| {
            let tick = Tick::from_micros(tick);
            ranker.arrive(offset);
            ranker.place(Change {
                partition: 0,
                offset,
                published: None,
                key,
                tick,
                above: tick.first_version(),
                whole: key == 0,
            })
        };
        log.iter().map(place).collect()
    }

    fn at(version: i64) -> Placement {
        Placement::At(Version::from_micros(version))
    }

    fn fresh(window: i64, change_log: bool) -> Ranker {
        Ranker::resume(Rules { window, change_log }, History::default(), 0)
    }

    #[test]
    fn the_example_above() {
        let log = [(0, 0, 0), (1, 1, 0), (2, 0, 0), (4, 1, 0), (5, 1, 0)];
        assert_eq!(play(&mut fresh(4, false), &log), [1, 1, 2, 3, 4].map(at));
    }

    #[test]
    fn memory_holds_one_block_at_most() {
        let mut ranker = fresh(10, false);
        play(&mut ranker, &Vec::from_iter((0..1005).map(|offset| (offset, offset as u64, 0))));
        assert_eq!((ranker.block.len(), ranker.take_checkpoints().len()), (5, 100));
    }

    #[test]
    fn a_late_dated_event_lifts_its_own_key_and_no_other() {
        let log = [(0, 0, 9000), (1, 1, 1000), (2, 0, 2000)];
        assert_eq!(play(&mut fresh(100, true), &log), [9001, 1001, 9002].map(at));
        assert_eq!(play(&mut fresh(100, false), &log), [9001, 1001, 2001].map(at));
    }

    #[test]
    fn a_late_message_never_climbs_over_a_newer_one() {
        let log = |key| [(0, key, 11), (1, key, 10), (2, key, 10)];
        let (newer, first) = (at(12), at(11));
        assert_eq!(play(&mut fresh(100, false), &log(0)), [newer, first, Placement::Superseded]);
        assert_eq!(play(&mut fresh(100, false), &log(1)), [newer, first, Placement::Unknown]);
    }

    #[test]
    fn ties_that_were_gone_before_a_commit_with_no_seal_are_allowed_for() {
        let history = History { reached: 3, seal: Some(Seal::unknown_below(3)), ..History::default() };
        let mut ranker = Ranker::resume(Rules { window: 100, change_log: false }, history, 3);
        assert_eq!(play(&mut ranker, &[(2, 0, 0), (3, 0, 0), (4, 0, 1000)]), [1, 4, 1001].map(at));
    }
}
