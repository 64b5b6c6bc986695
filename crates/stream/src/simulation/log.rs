//! One partition, with a few keys and many ties.

use std::collections::BTreeSet;

use rand::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::table::Row;

pub const KEYS: u64 = 4;

/// The right one among the [settings](Log::read_with).
pub const RIGHT: u64 = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Its dates jump back and forth, and the last event of a key wins.
    ChangeLog,
    /// Each key's dates never go back, and ticks are so short that ranks outgrow them.
    Dense,
    /// Messages come in any order of dates, and ticks have room for their ranks.
    Late,
    /// Both of those, which takes a window that holds the whole log.
    LateAndDense,
}

#[derive(Debug, Clone)]
pub struct Message {
    pub offset: i64,
    pub key: u64,
    pub tick: i64,
    /// `None` for a delete. A cell that is `None` is left alone.
    pub row: Option<Row>,
    /// It is dead-lettered, and written by a replay.
    pub is_bad: bool,
}

#[derive(Debug)]
pub struct Log {
    pub kind: Kind,
    pub window: i64,
    pub tick_length: i64,
    pub is_compacted: bool,
    has_retention: bool,
    messages: Vec<Message>,
    /// How many of them have been published.
    published: usize,
    removed: BTreeSet<i64>,
}

impl Log {
    pub fn random(random: &mut StdRng) -> Self {
        let kind = [Kind::ChangeLog, Kind::ChangeLog, Kind::Dense, Kind::Dense, Kind::Late, Kind::LateAndDense];
        let kind = kind[random.random_range(0..kind.len())];
        let lasts = kind == Kind::LateAndDense;
        let tick_length = if kind == Kind::Late { 1000 } else { random.random_range(1..4) };
        let is_compacted = !lasts && random.random_ratio(1, 3);
        let (mut offset, mut ticks) = (-1, [10; KEYS as usize]);
        let mut message = |random: &mut StdRng| {
            // A transaction marker leaves a gap.
            offset += if random.random_ratio(1, 10) { 2 } else { 1 };
            let key = random.random_range(0..KEYS);
            let tick = &mut ticks[key as usize];
            if random.random_ratio(1, 4) {
                *tick = if kind == Kind::Dense { *tick + 1 } else { random.random_range(10..16) };
            }
            // Compaction keeps the last message of a key alone, so that must be a whole row.
            let row = [(); 2].map(|()| (is_compacted || random.random_ratio(3, 4)).then(|| random.random()));
            let row = random.random_ratio(4, 5).then_some(row);
            Message { offset, key, tick: *tick * tick_length, row, is_bad: !is_compacted && random.random_ratio(1, 15) }
        };
        Self {
            kind,
            window: if lasts { 1000 } else { random.random_range(1..9) },
            tick_length,
            is_compacted,
            has_retention: !lasts && random.random_ratio(1, 4),
            messages: (0..random.random_range(5..40)).map(|_| message(random)).collect(),
            published: 0,
            removed: BTreeSet::new(),
        }
    }

    /// The log as some settings read it. Each filters out a few messages. Wrong ones give other values, and some of them
    /// also filter other messages, or set other cells and delete other rows.
    pub fn read_with(&self, settings: u64) -> Self {
        let (filters_others, writes_others) = (settings % 4 == 1, settings % 4 == 2);
        let read = |message: &Message| {
            let chance = |seed: u64| xxh3_64_with_seed(&message.offset.to_be_bytes(), seed).to_be_bytes();
            let ([filter, ..], [first, second, shape, ..]) =
                (chance(if filters_others { settings } else { RIGHT }), chance(settings));
            let row = match shape % 8 {
                _ if settings == RIGHT => message.row,
                0 if writes_others => None,
                1 if writes_others => Some([Some(first), Some(second)]),
                2 if writes_others => Some([Some(first), None]),
                _ => message.row.map(|[one, other]| [one.and(Some(first)), other.and(Some(second))]),
            };
            (filter > 25).then_some(Message { row, is_bad: false, ..*message })
        };
        let (published, later) = self.messages.split_at(self.published);
        let mut messages = Vec::from_iter(published.iter().filter_map(read));
        let published = messages.len();
        messages.extend(later.iter().filter_map(read));
        Self { messages, published, removed: self.removed.clone(), ..*self }
    }

    /// The offset after the last message that has been published.
    pub fn end(&self) -> i64 {
        self.published().last().map_or(0, |last| last.offset + 1)
    }

    pub fn at(&self, offset: i64) -> Option<&Message> {
        self.read(offset).next().filter(|message| message.offset == offset)
    }

    /// Whether it keeps every message.
    pub fn is_lasting(&self) -> bool {
        !self.is_compacted && !self.has_retention
    }

    pub fn has_more(&self) -> bool {
        self.published < self.messages.len()
    }

    pub fn publish(&mut self, random: &mut StdRng) {
        self.published = self.messages.len().min(self.published + random.random_range(1..8));
    }

    /// Every change at its source, published or not.
    pub fn all(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter()
    }

    /// Every message that it has ever had.
    pub fn published(&self) -> impl Iterator<Item = &Message> {
        self.messages[..self.published].iter()
    }

    /// What a reader gets from an offset on.
    pub fn read(&self, from: i64) -> impl Iterator<Item = &Message> {
        self.published().filter(move |message| message.offset >= from && !self.removed.contains(&message.offset))
    }

    /// Compaction takes any message that a later one of its key follows. Retention takes only what is committed.
    pub fn clean(&mut self, committed: i64, random: &mut StdRng) {
        let start = if self.has_retention { random.random_range(0..=committed) } else { 0 };
        let is_followed = |old: &Message| self.read(old.offset + 1).any(|new| new.key == old.key);
        let goes = |message: &&Message| {
            message.offset < start || (self.is_compacted && is_followed(message) && random.random_ratio(2, 3))
        };
        let gone: Vec<i64> = self.published().filter(goes).map(|message| message.offset).collect();
        self.removed.extend(gone);
    }
}
