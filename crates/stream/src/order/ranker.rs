//! The versions of one partition's messages.
//!
//! The offsets are divided into blocks of `window`. Within a block each key's versions are remembered exactly. At its
//! end they are reduced to a [`Summary`], which is stored as a [`Checkpoint`], and which every later version must
//! exceed. With a window of 4, and all messages in one tick:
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
//! compaction, retention or other settings, the [`OrderAtCommit`] of the commit shows that, and a new block begins there.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{Excluded, Included};
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::history::{Checkpoint, History, OrderAtCommit, Summary, VersionBoost, VersionFloor, WriteAheadSummary};
use super::{Change, MILLISECOND, OrderRules, Placement};
use crate::kafka::Offset;
use lastword_core::model::{Tick, Version};

/// The lowest and highest version given to one key in one tick. In a change log, to one key in any tick.
#[derive(Clone, Copy)]
struct Versions {
    first: Version,
    last: Version,
    /// Whether any of these changes replaces the whole row.
    whole: bool,
    /// Of the last change, if that was to static columns.
    content: Option<u64>,
}

/// Gives versions to the messages of one partition, which it must be shown in the order of their offsets.
pub struct Ranker {
    rules: OrderRules,
    /// Where the block began.
    start: Checkpoint,
    /// The versions given in the current block, by key and tick.
    block: BTreeMap<(u64, Tick), Versions>,
    /// The summary of the current block and of all before it.
    summary: Summary,
    /// A hash of the offsets and versions in the current block.
    digest: u64,
    /// The offset after the last message.
    next: Offset,
    /// The last tick of the messages that are known only by the checkpoint at which reading began.
    last_unread_tick: Option<Tick>,
    /// Stored checkpoints that still lie ahead.
    upcoming: VecDeque<Checkpoint>,
    /// The snapshot of the last commit, until its offset is reached.
    snapshot: Option<OrderAtCommit>,
    ahead: WriteAheadSummary,
    /// The offsets that an earlier run may have written and not committed.
    uncommitted: Option<Range<Offset>>,
    boost: VersionBoost,
    floors: Vec<VersionFloor>,
    /// How many messages have come among the last `window` offsets before a commit that has no digest.
    seen_before_snapshot: i64,
    unseen: i64,
    unsaved: Vec<Checkpoint>,
}

impl Ranker {
    /// Prepares to rank from the offset `at`. The caller must first show it the messages from [`Ranker::next_offset`]
    /// up to `at` again.
    pub fn resume(rules: OrderRules, history: History, at: Offset) -> Self {
        let History { checkpoints, reached, snapshot, ahead, boost, floors } = history;
        let mut upcoming = VecDeque::from(checkpoints);
        let start = upcoming.pop_front_if(|first| first.offset <= at).unwrap_or_default();
        let snapshot_offset = snapshot.as_ref().map_or(Offset::ZERO, |snapshot| snapshot.offset);
        let needs_whole_log = snapshot.as_ref().is_some_and(|snapshot| snapshot.digest.is_none());
        let mut ranker = Self {
            rules,
            block: BTreeMap::new(),
            summary: start.summary.clone(),
            digest: 0,
            next: start.offset,
            last_unread_tick: start
                .summary
                .tick_bounds
                .last_tick()
                .max(start.summary.key_bounds.highest().map(Version::as_tick)),
            start,
            upcoming,
            snapshot,
            uncommitted: Some(snapshot_offset..ahead.offset),
            ahead,
            boost,
            floors,
            seen_before_snapshot: 0,
            unseen: 0,
            unsaved: Vec::new(),
        };
        // Blocks past the highest commit have never been written, so they need not be reread.
        let own_block = at.block_start(rules.window);
        if own_block > reached && !needs_whole_log {
            ranker.reach(own_block);
        }
        ranker
    }

    pub fn next_offset(&self) -> Offset {
        self.next
    }

    /// To be called for every message, in order, before its changes are placed.
    pub fn on_message(&mut self, offset: Offset) {
        self.reach(offset);
        self.next = offset.next();
        if self.snapshot.as_ref().is_some_and(|snapshot| offset >= snapshot.offset.back_by(self.rules.window)) {
            self.seen_before_snapshot += 1;
        }
    }

    /// Notes that there are no more messages below `offset`, and begins a block if one is due.
    pub fn reach(&mut self, offset: Offset) {
        let outdated_snapshot = self.check_snapshot(offset);
        let gap = self.check_gap(offset);
        let mut stored = None;
        while let Some(checkpoint) = self.upcoming.pop_front_if(|checkpoint| checkpoint.offset <= offset) {
            // Merge ours into the stored summary, and not the reverse, so that it stays identical if we add nothing.
            let ours = std::mem::replace(&mut self.summary, checkpoint.summary.clone());
            self.summary.merge(&ours);
            stored = Some(checkpoint);
        }
        let full_block = Some(offset.block_start(self.rules.window)).filter(|boundary| *boundary > self.start.offset);
        let stored_at = stored.as_ref().map(|checkpoint| checkpoint.offset);
        if let Some(start) = [outdated_snapshot, gap, stored_at, full_block].into_iter().flatten().max() {
            self.begin_block(start.max(self.start.offset), stored.as_ref());
        }
        self.next = self.next.max(offset);
    }

    /// Returns the snapshot's offset if that has been reached and the log before it no longer matches the snapshot.
    fn check_snapshot(&mut self, offset: Offset) -> Option<Offset> {
        let snapshot = self.snapshot.take_if(|snapshot| snapshot.offset <= offset)?;
        let Some(digest) = snapshot.digest else {
            self.unseen = (snapshot.offset.get().min(self.rules.window) - self.seen_before_snapshot).max(0);
            return None;
        };
        self.unseen = snapshot.unseen;
        if digest == self.digest {
            return None;
        }
        self.take_unread(&snapshot.summary);
        Some(snapshot.offset)
    }

    /// Returns `offset` if compaction has removed an earlier message that may have been written but not committed.
    fn check_gap(&mut self, offset: Offset) -> Option<Offset> {
        let next = self.next;
        self.uncommitted.take_if(|uncommitted| next.max(uncommitted.start) < offset.min(uncommitted.end))?;
        self.take_unread(&self.ahead.summary.clone());
        Some(offset)
    }

    /// Accounts for messages that can no longer be read, and are known only by their summary.
    fn take_unread(&mut self, summary: &Summary) {
        self.summary.merge(summary);
        self.last_unread_tick = self
            .last_unread_tick
            .max(summary.tick_bounds.last_tick())
            .max(summary.key_bounds.highest().map(Version::as_tick));
    }

    fn begin_block(&mut self, offset: Offset, stored: Option<&Checkpoint>) {
        let start = Checkpoint { offset, summary: self.summary.clone() };
        if stored != Some(&start) && self.start != start {
            self.unsaved.push(start.clone());
        }
        self.start = start;
        self.block.clear();
        self.digest = 0;
    }

    /// Finds the lowest version for `change` that lies above its key's earlier changes and below any with a newer date.
    pub fn place(&mut self, change: Change) -> Placement {
        if self.unseen > 0 {
            let known = self.floor(&change).max(self.summary.key_bounds.highest().unwrap_or(Version::MIN));
            let highest = known.max(change.above).raised_by(std::mem::take(&mut self.unseen));
            self.summarise(None, self.tick_reached(&change, highest), highest);
            self.begin_block(change.offset, None);
        }
        let Change { offset, key, whole, above, .. } = change;
        // A date in coarse units, such as whole seconds, may mean any moment in that unit, so it ties with all of them.
        let (tick, latest) = if self.rules.change_log { Default::default() } else { (change.tick, above.as_tick()) };
        let earlier = self.block.range((key, Tick::MIN)..=(key, latest)).next_back();
        let tick = earlier.map_or(tick, |((_, finer), _)| tick.max(*finer));
        let last = earlier.map(|(_, earlier)| earlier.last);
        let to_clear = self.floor_in(&self.start.summary, &change).max(last).map_or(above, |floor| floor.max(above));
        let reached = self.tick_reached(&change, to_clear);
        let restated = self.floors.iter().filter_map(|floor| floor.under(&change, reached, self.rules.change_log));
        let above = restated.fold(above, Version::max);
        let content = change.statics.map(|statics| statics.content);
        let is_boosted = self.boost.offsets.contains(&offset);
        if let Some((_, same)) = earlier.filter(|(_, earlier)| content.is_some() && earlier.content == content)
            && same.last > above
            && !is_boosted
        {
            return Placement::At(same.last);
        }
        let newer = self.block.range((Excluded((key, tick)), Included((key, Tick::MAX)))).next();
        let boost = if is_boosted { self.boost.by } else { 0 };

        let version = (0..=boost).fold(to_clear.max(above), |version, _| self.next_above(version, &change));
        if let Some((_, newer)) = newer.filter(|(_, newer)| newer.first <= version) {
            return if newer.whole { Placement::Superseded } else { Placement::Unknown };
        }
        let ties = self.block.entry((key, tick)).or_insert(Versions { first: version, last: version, whole, content });
        ties.last = version;
        ties.content = content;
        ties.whole |= whole;
        self.summarise(Some(key), reached, version);
        self.digest =
            xxh3_64_with_seed([offset.get(), version.micros()].map(i64::to_be_bytes).as_flattened(), self.digest ^ key);
        Placement::At(version)
    }

    /// The tick under which a change's version is summarised. In a change log that is the millisecond to which earlier
    /// events have carried it. Under its own tick its lead would be a rank, and a restate would give that to every key.
    fn tick_reached(&self, change: &Change, to_clear: Version) -> Tick {
        let millisecond = Tick::from_micros(to_clear.micros() - to_clear.micros().rem_euclid(MILLISECOND));
        if self.rules.change_log { change.tick.max(millisecond) } else { change.tick }
    }

    /// The lowest version above this one that a change may have.
    fn next_above(&self, version: Version, change: &Change) -> Version {
        let stride = change.statics.map_or(1, |statics| statics.stride);
        self.rules.band.next_above_in_stride(version, stride, change.partition.into())
    }

    /// Adds a version to the summary. With no `key`, it counts for every key.
    fn summarise(&mut self, key: Option<u64>, tick: Tick, version: Version) {
        self.summary.tick_bounds.add(tick, version);
        match (self.rules.change_log, key) {
            (true, Some(key)) => self.summary.key_bounds.add(key, version),
            (true, None) => self.summary.key_bounds.add_for_any_key(version),
            (false, _) => {}
        }
    }

    /// An upper bound on the versions so far that `change` would have to exceed.
    pub(super) fn floor(&self, change: &Change) -> Version {
        self.floor_in(&self.summary, change).unwrap_or(Version::MIN)
    }

    fn floor_in(&self, summary: &Summary, change: &Change) -> Option<Version> {
        if self.rules.change_log { summary.key_bounds.of(change.key) } else { summary.tick_bounds.at(change.tick) }
    }

    /// Whether messages with this tick may be among those that this ranker knows only from a summary.
    pub(super) fn began_after(&self, tick: Tick) -> bool {
        Some(tick) <= self.last_unread_tick
    }

    /// The summary of every message so far.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The summary of every message so far, which all lie below `end`.
    pub fn checkpoint(&self, end: Offset) -> Checkpoint {
        Checkpoint { offset: end, summary: self.summary.clone() }
    }

    /// What to store before the messages below `end` are written. It still covers all that earlier runs wrote.
    pub fn ahead(&mut self, end: Offset, now: i64) -> WriteAheadSummary {
        self.ahead.offset = self.ahead.offset.max(end);
        self.ahead.summary.merge(&self.summary);
        self.ahead.stamp = now.max(self.ahead.stamp + 1);
        self.ahead.clone()
    }

    /// The snapshot to store with a commit of `end`. After a rewind the old one is kept, as it covers more of the log.
    ///
    /// A restate gives higher versions than are on record. So a snapshot or a checkpoint that lies just at `end` is
    /// raised now, and not at the next message, which another owner may get.
    pub fn snapshot(&mut self, end: Offset) -> OrderAtCommit {
        if self.snapshot.is_some() || !self.upcoming.is_empty() {
            self.reach(end);
        }
        let of_this_run = || OrderAtCommit {
            offset: end,
            summary: self.summary.clone(),
            digest: Some(self.digest),
            unseen: self.unseen,
        };
        self.snapshot.clone().unwrap_or_else(of_this_run)
    }

    /// The checkpoints that have been made or raised since the last call. They must be stored before a later commit.
    pub fn take_checkpoints(&mut self) -> Vec<Checkpoint> {
        std::mem::take(&mut self.unsaved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::order::Band;

    /// An offset, a key and a tick.
    type Line = (i64, u64, i64);

    fn play(ranker: &mut Ranker, log: &[Line]) -> Vec<Placement> {
        let place = |&(offset, key, tick): &Line| {
            let (offset, tick) = (Offset::new(offset), Tick::from_micros(tick));
            ranker.on_message(offset);
            ranker.place(Change {
                partition: 0,
                offset,
                published: None,
                key,
                tick,
                above: tick.first_version(),
                whole: key == 0,
                statics: None,
            })
        };
        log.iter().map(place).collect()
    }

    fn at(version: i64) -> Placement {
        Placement::At(Version::from_micros(version))
    }

    fn fresh(window: i64, change_log: bool) -> Ranker {
        Ranker::resume(OrderRules { window, change_log, band: Band::WHOLE }, History::default(), Offset::ZERO)
    }

    #[test]
    fn the_example_above() {
        let log = [(0, 0, 0), (1, 1, 0), (2, 0, 0), (4, 1, 0), (5, 1, 0)];
        assert_eq!(play(&mut fresh(4, false), &log), [1, 1, 2, 3, 4].map(at));
    }

    #[test]
    fn a_boost_raises_a_version_within_its_band() {
        let rules = OrderRules { window: 4, change_log: false, band: Band::numbered(1) };
        let boost = VersionBoost { offsets: Offset::new(1)..Offset::new(2), by: 1 };
        let mut ranker = Ranker::resume(rules, History { boost, ..History::default() }, Offset::ZERO);
        assert_eq!(play(&mut ranker, &[(0, 0, 0), (1, 1, 0), (2, 0, 0), (4, 1, 0)]), [175, 176, 176, 177].map(at));
    }

    #[test]
    fn a_floor_lifts_its_offsets_within_their_own_ticks_and_later_ones_follow() {
        for change_log in [false, true] {
            let (log, mut first) = ([(0, 0, 1000), (1, 0, 1000), (2, 0, 9000)], fresh(100, change_log));
            assert_eq!(play(&mut first, &log), [1001, 1002, 9001].map(at));
            let floors = vec![VersionFloor { offsets: Offset::ZERO..Offset::new(3), written: first.summary.clone() }];
            let mut again = Ranker::resume(first.rules, History { floors, ..History::default() }, Offset::ZERO);
            assert_eq!(play(&mut again, &log), [1003, 1004, 9002].map(at));
            assert_eq!(play(&mut again, &[(3, 0, 9000), (4, 1, 9000)]), [9003, 9001].map(at));
        }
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
        let history = History {
            reached: Offset::new(3),
            snapshot: Some(OrderAtCommit::unknown_below(Offset::new(3))),
            ..History::default()
        };
        let mut ranker =
            Ranker::resume(OrderRules { window: 100, change_log: false, band: Band::WHOLE }, history, Offset::new(3));
        assert_eq!(play(&mut ranker, &[(2, 0, 0), (3, 0, 0), (4, 0, 1000)]), [1, 4, 1001].map(at));
    }
}
