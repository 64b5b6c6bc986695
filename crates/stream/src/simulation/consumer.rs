//! A consumer that stores and resumes its order as the real one does, around the real [`Ranker`].

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;

use super::log::{Kind, Log, Message};
use super::old_rule;
use super::table::Table;
use crate::kafka::Offset;
use crate::order::{
    Band, Change, Checkpoint, History, OrderAtCommit, OrderRules, Placement, Ranker, Summary, VersionFloor,
    WriteAheadSummary,
};
use lastword_core::model::{Tick, Version};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Present,
    Released,
}

/// What `lastword_state` has.
#[derive(Default)]
struct PersistedState {
    offset: i64,
    reached: i64,
    snapshot: Option<OrderAtCommit>,
    checkpoints: BTreeMap<i64, Checkpoint>,
    ahead: WriteAheadSummary,
    floors: Vec<VersionFloor>,
}

/// The state in memory, which a kill or a rebalance destroys.
struct Assignment {
    ranker: Ranker,
    next: i64,
    unsent: Vec<(Message, Version)>,
}

pub struct Consumer {
    rule: Rule,
    rules: OrderRules,
    state: PersistedState,
    assignment: Option<Assignment>,
    /// The writes of members that have lost the partition. They may land at any time.
    late: Vec<(Message, Version)>,
    /// By offset, each with the highest version of its copies.
    letters: BTreeMap<i64, (Message, Version)>,
    /// By offset, every version that a message has been given.
    versions: BTreeMap<i64, BTreeSet<Version>>,
    /// The messages that it has said it cannot place.
    unplaced: BTreeSet<i64>,
    /// The keys whose final value no consumer could know, and which are therefore not checked.
    lost_keys: BTreeSet<u64>,
    pub table: Table,
}

impl Consumer {
    pub fn new(log: &Log, rule: Rule) -> Self {
        let rules = OrderRules { window: log.window, change_log: log.kind == Kind::ChangeLog, band: Band::WHOLE };
        let (state, late, letters, versions, unplaced, lost_keys, table) = Default::default();
        Self { rule, rules, state, assignment: None, late, letters, versions, unplaced, lost_keys, table }
    }

    pub fn committed(&self) -> i64 {
        self.state.offset
    }

    /// Reads a chunk and writes some of what it has read. If that is all, it may commit.
    pub fn work(&mut self, log: &Log, random: &mut StdRng) {
        let mut assignment = self.assignment.take().unwrap_or_else(|| self.resume(log));
        if log.kind == Kind::Late && log.is_compacted {
            self.note_what_compaction_took(log, assignment.next.max(self.state.reached));
        }
        for message in log.read(assignment.next).take(random.random_range(1..6)) {
            assignment.next = message.offset + 1;
            let placement = match self.rule {
                Rule::Present => place(&mut assignment.ranker, message),
                Rule::Released => Placement::At(old_rule::version(log, message)),
            };
            let versions = self.versions.entry(message.offset).or_default();
            match placement {
                Placement::At(version) => {
                    versions.insert(version);
                    assignment.unsent.push((message.clone(), version));
                }
                Placement::Superseded => {}
                Placement::Unknown => self.unplaced.extend([message.offset]),
            }
        }
        if log.is_compacted {
            self.state.ahead = assignment.ranker.ahead(Offset::new(assignment.next), 0);
        }
        assignment.unsent.shuffle(random);
        let kept = if random.random_ratio(1, 3) { random.random_range(0..=assignment.unsent.len()) } else { 0 };
        assignment.unsent.split_off(kept).into_iter().for_each(|(message, version)| self.send(message, version));
        if assignment.unsent.is_empty() && random.random_ratio(1, 2) {
            self.commit(&mut assignment.ranker, assignment.next);
        }
        self.assignment = Some(assignment);
    }

    pub fn history(&self, at: i64) -> History {
        let PersistedState { reached, snapshot, checkpoints, ahead, floors, .. } = &self.state;
        let first = checkpoints.range(..=at).next_back().into_iter();
        let checkpoints = first.chain(checkpoints.range(at + 1..)).map(|(_, checkpoint)| checkpoint.clone()).collect();
        History {
            checkpoints,
            reached: Offset::new(*reached),
            snapshot: snapshot.clone(),
            ahead: ahead.clone(),
            floors: floors.clone(),
            ..History::default()
        }
    }

    fn resume(&mut self, log: &Log) -> Assignment {
        let at = self.state.offset;
        let mut ranker = Ranker::resume(self.rules, self.history(at), Offset::new(at));
        for message in log.read(ranker.next_offset().get()).take_while(|message| message.offset < at) {
            place(&mut ranker, message);
        }
        ranker.reach(Offset::new(at));
        self.commit(&mut ranker, at);
        Assignment { ranker, next: at, unsent: Vec::new() }
    }

    /// Compaction goes by offsets, so it can take an uncommitted message for a later one with an older date.
    fn note_what_compaction_took(&mut self, log: &Log, unread: i64) {
        let is_gone =
            |message: &&Message| log.read(message.offset).next().is_none_or(|next| next.offset > message.offset);
        let has_the_last_word = |message: &&Message| {
            !log.read(message.offset).any(|later| later.key == message.key && later.tick >= message.tick)
        };
        let uncommitted =
            log.published().filter(|message| message.offset >= unread && self.versions.contains_key(&message.offset));
        let lost = uncommitted.filter(is_gone).filter(has_the_last_word);
        self.lost_keys.extend(lost.map(|message| message.key).collect::<Vec<u64>>());
    }

    fn commit(&mut self, ranker: &mut Ranker, offset: i64) {
        let state = &mut self.state;
        (state.offset, state.reached) = (offset, state.reached.max(offset));
        if self.rule == Rule::Present {
            state.snapshot = Some(ranker.snapshot(Offset::new(offset)));
            state.checkpoints.extend(ranker.take_checkpoints().into_iter().map(|one| (one.offset.get(), one)));
        }
    }

    fn send(&mut self, message: Message, version: Version) {
        if message.is_bad {
            let letter = self.letters.entry(message.offset).or_insert((message, version));
            letter.1 = letter.1.max(version);
        } else {
            self.table.write(message.key, message.row, version);
        }
    }

    /// As in a rebalance, the old member's writes may still land.
    pub fn kill(&mut self) {
        self.late.extend(self.assignment.take().into_iter().flat_map(|assignment| assignment.unsent));
    }

    /// As `--from` does, or an offset that is reset.
    pub fn go_back(&mut self, log: &Log, random: &mut StdRng) {
        self.kill();
        let earliest = log.read(0).next().map_or(self.state.offset, |first| first.offset.min(self.state.offset));
        self.state.offset = random.random_range(earliest..=self.state.offset);
    }

    /// Commits past the last offsets, where those have no message for the table.
    pub fn skip_to(&mut self, offset: i64) {
        (self.state.offset, self.state.reached) = (offset, offset);
    }

    /// Ranks the messages from an offset on, as a survey does. Returns their summary, and each one's place by its offset.
    pub fn rank_again(&self, log: &Log, from: i64, floor: Option<VersionFloor>) -> (Summary, BTreeMap<i64, Placement>) {
        let mut history = self.history(from);
        history.floors.extend(floor);
        let mut ranker = Ranker::resume(self.rules, history, Offset::new(from));
        let messages = log.read(ranker.next_offset().get());
        let placements = messages.map(|message| (message.offset, place(&mut ranker, message))).collect();
        (ranker.summary().clone(), placements)
    }

    /// Goes back to write the floor's offsets again.
    pub fn restate(&mut self, floor: VersionFloor) {
        self.state.offset = floor.offsets.start.get();
        self.state.floors = vec![floor];
    }

    pub fn replay_letters(&mut self) {
        self.letters.values().for_each(|(message, version)| self.table.write(message.key, message.row, *version));
    }

    /// Goes on from the commit of release 0.1.0, which has stored no order.
    pub fn upgrade(&mut self, log: &Log) {
        self.kill();
        (self.rule, self.state.snapshot) =
            (Rule::Present, Some(OrderAtCommit::unknown_below(Offset::new(self.state.offset))));
        // The released rule has put some keys in a wrong order already.
        let committed = || log.published().filter(|message| message.offset < self.state.offset);
        let is_lost = |later: &&Message| committed().any(|earlier| misorders(log, earlier, later));
        self.lost_keys = committed().filter(is_lost).map(|message| message.key).collect();
    }

    pub fn lost_keys(&self) -> &BTreeSet<u64> {
        &self.lost_keys
    }

    pub fn catch_up(&mut self, log: &Log, random: &mut StdRng) {
        self.catch_up_losing_letters(log, random);
        self.replay_letters();
    }

    pub fn catch_up_losing_letters(&mut self, log: &Log, random: &mut StdRng) {
        while log.read(self.state.offset).next().is_some() {
            self.work(log, random);
        }
        std::mem::take(&mut self.late).into_iter().for_each(|(message, version)| self.send(message, version));
    }

    /// Whether a message must show. One that compaction took before it was read, or that was set aside, need not.
    pub fn counts(&self, message: &Message) -> bool {
        self.versions.contains_key(&message.offset) && !self.unplaced.contains(&message.offset)
    }

    pub fn has_repeated_its_versions(&self) -> bool {
        self.versions.values().all(|versions| versions.len() <= 1)
    }

    pub fn has_kept_to_the_ticks(&self, log: &Log) -> bool {
        let versions = |message: &Message| self.versions.get(&message.offset).into_iter().flatten();
        log.published()
            .all(|one| versions(one).all(|version| (one.tick..one.tick + log.tick_length).contains(&version.micros())))
    }
}

fn place(ranker: &mut Ranker, message: &Message) -> Placement {
    let Message { offset, key, tick, row, is_bad } = *message;
    let whole = !is_bad && row.is_none_or(|row| row.iter().all(Option::is_some));
    let (offset, tick) = (Offset::new(offset), Tick::from_micros(tick));
    ranker.on_message(offset);
    ranker.place(Change {
        partition: 0,
        offset,
        published: None,
        key,
        tick,
        above: tick.first_version(),
        whole,
        statics: None,
    })
}

/// Whether the released rule fails to put a message above an earlier one that it should beat.
fn misorders(log: &Log, earlier: &Message, later: &Message) -> bool {
    earlier.key == later.key
        && earlier.offset < later.offset
        && (log.kind == Kind::ChangeLog || earlier.tick <= later.tick)
        && old_rule::version(log, earlier) >= old_rule::version(log, later)
}
