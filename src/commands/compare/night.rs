//! The true history of a table over one night, drawn from a seed. No I/O.
//!
//! A key passes through states, each with a serial number that is written into its row:
//!
//! | Serial | State | Brought by |
//! |---|---|---|
//! | 0 | yesterday's row | the first load |
//! | 1 | a change of the day that the stream never carried | the snapshot |
//! | 2 + n | change n of the stream | the stream, and the snapshot if it is the key's last before it |
//!
//! So a higher serial is newer, and a reader can tell which state it has met.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::Duration;

use rand::RngExt;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Workload;

/// The primary key of a row of the benchmark.
pub type RowId = u32;
/// The number of a state of a key. A higher number is newer.
pub type Serial = u32;

pub const YESTERDAY: Serial = 0;
pub const UNSTREAMED: Serial = 1;
const FIRST_STREAMED: Serial = 2;

/// One version of a key in the true history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeyState {
    pub serial: Serial,
    pub deleted: bool,
}

impl KeyState {
    /// The change of the stream that brings this state, if one does.
    pub fn change(self) -> Option<usize> {
        self.serial.checked_sub(FIRST_STREAMED).map(|index| index as usize)
    }
}

/// A change in the stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StreamChange {
    pub key: RowId,
    /// Its date in milliseconds from the start of the night, which is also when it is due to be sent.
    pub tick: u32,
    pub deleted: bool,
}

/// Every change that the source makes during one benchmark run.
#[derive(Debug, PartialEq, Eq)]
pub struct Night {
    /// For each key, whether an unstreamed change deletes it; `None` if it has no such change.
    unstreamed: Vec<Option<bool>>,
    pub changes: Vec<StreamChange>,
    /// The snapshot holds this many of the changes, and is taken in the middle of the last one's tick.
    pub in_snapshot: usize,
    by_key: HashMap<RowId, Vec<KeyState>>,
}

impl Night {
    pub fn draw(settings: &Workload) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(settings.seed);
        let (count, deletes) = (settings.changes() as usize, settings.deletes / 100.0);
        let unstreamed = (0..settings.rows)
            .map(|_| random.random_bool(settings.changed / 100.0).then(|| random.random_bool(deletes)))
            .collect();
        let colliding = (f64::from(settings.rows) * settings.collide / 100.0).ceil();
        let in_snapshot = count / 6;
        let mut changes: Vec<StreamChange> = Vec::with_capacity(count);
        for index in 0..count {
            // The hardest tie has one change inside the snapshot and one after it, so every night with ties includes
            // that case.
            let ties = random.random_bool(settings.equal_dates / 100.0)
                || (index == in_snapshot && settings.equal_dates > 0.0);
            let (key, tick) = match changes.last() {
                Some(last) if ties => (last.key, last.tick),
                _ => (
                    skewed(random.random(), colliding, settings.skew),
                    (index as u64 * 1000 / u64::from(settings.stream_rate)) as u32,
                ),
            };
            changes.push(StreamChange { key, tick, deleted: random.random_bool(deletes) });
        }
        // Busy keys are soon written again, which hides any damage from a late file. So the last change before the load
        // goes to the least busy key.
        if let Some(last) = changes[..count / 3].get_mut(in_snapshot + 1..).and_then(<[StreamChange]>::last_mut) {
            *last = StreamChange { key: settings.rows - 1, deleted: false, ..*last };
        }
        Self::new(unstreamed, changes, in_snapshot)
    }

    pub fn new(unstreamed: Vec<Option<bool>>, changes: Vec<StreamChange>, in_snapshot: usize) -> Self {
        let mut by_key: HashMap<RowId, Vec<KeyState>> = HashMap::new();
        for (serial, change) in (FIRST_STREAMED..).zip(&changes) {
            by_key.entry(change.key).or_default().push(KeyState { serial, deleted: change.deleted });
        }
        Self { unstreamed, changes, in_snapshot, by_key }
    }

    pub fn keys(&self) -> std::ops::Range<RowId> {
        0..self.unstreamed.len() as RowId
    }

    /// The state that a change brings.
    pub fn state_of(&self, change: usize) -> KeyState {
        KeyState { serial: FIRST_STREAMED + change as Serial, deleted: self.changes[change].deleted }
    }

    /// The states that the stream brings a key, oldest first.
    pub fn streamed(&self, key: RowId) -> &[KeyState] {
        self.by_key.get(&key).map_or(&[], Vec::as_slice)
    }

    /// A key's state when the stream starts.
    pub fn before_stream(&self, key: RowId) -> KeyState {
        let unstreamed = self.unstreamed[key as usize].map(|deleted| KeyState { serial: UNSTREAMED, deleted });
        unstreamed.unwrap_or(KeyState { serial: YESTERDAY, deleted: false })
    }

    /// A key's state after the first `count` changes of the stream.
    pub fn after(&self, key: RowId, count: usize) -> KeyState {
        let streamed = self.streamed(key);
        let past = streamed.partition_point(|state| state.change() < Some(count));
        streamed[..past].last().copied().unwrap_or_else(|| self.before_stream(key))
    }

    pub fn snapshot_taken(&self) -> Duration {
        Duration::from_micros(u64::from(self.changes[self.in_snapshot - 1].tick) * 1000 + 500)
    }

    /// The snapshot is loaded when this many changes have been sent and stored.
    pub fn before_load(&self) -> usize {
        self.changes.len() / 3
    }
}

/// Turns a number from 0 to 1 into one of `keys` keys, where key k is about as likely as 1 / (k + 1)^skew.
fn skewed(uniform: f64, keys: f64, skew: f64) -> RowId {
    let (end, power) = (keys + 1.0, 1.0 - skew);
    let rank = if power.abs() < 1e-6 {
        end.powf(uniform)
    } else {
        (1.0 + uniform * (end.powf(power) - 1.0)).powf(1.0 / power)
    };
    (rank.clamp(1.0, keys) - 1.0) as RowId
}

/// The text of a row. It is different for every state, so a row that mixes the cells of two states is detected.
pub fn body(key: RowId, serial: Serial, size: u32) -> String {
    let (state, size) = (u64::from(key) << 32 | u64::from(serial), size as usize);
    let mut text = String::with_capacity(size + 16);
    while text.len() < size {
        let _ = write!(text, "{:016x}", xxh3_64_with_seed(&state.to_le_bytes(), text.len() as u64));
    }
    text.truncate(size);
    text
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_seed_decides_the_night() {
        let night = |seed| Night::draw(&Workload { seed, ..Workload::small() });
        assert_eq!(night(1), night(1));
        assert_ne!(night(1), night(2));
    }

    #[test]
    fn the_shares_are_those_asked_for() {
        let night = Night::draw(&Workload::small());
        let deletes = night.changes.iter().filter(|change| change.deleted).count();
        let ties = night.changes.iter().tuple_windows().filter(|(a, b)| (a.key, a.tick) == (b.key, b.tick)).count();
        let changed = night.keys().filter(|key| night.before_stream(*key).serial == UNSTREAMED).count();
        assert_eq!((night.changes.len(), night.by_key.len()), (6000, 201));
        assert!((500..700).contains(&deletes) && (500..700).contains(&ties), "{deletes} {ties}");
        assert!((450..550).contains(&changed), "{changed}");
    }

    #[test]
    fn one_key_changes_between_snapshot_and_load_and_never_again() {
        let night = Night::draw(&Workload { collide: 0.01, ..Workload::small() });
        assert_eq!(night.streamed(night.keys().end - 1), [night.state_of(night.before_load() - 1)]);
    }

    #[test]
    fn skew_heaps_changes_on_the_first_key() {
        let first = |skew| Night::draw(&Workload { skew, ..Workload::small() }).streamed(0).len();
        assert!(first(0.0) < 60 && (650..950).contains(&first(1.0)) && first(2.0) > 2700);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_snapshot_has_every_change_of_an_earlier_tick_and_cuts_a_tie(
            seed: u64, stream_rate in 10..3000u32, skew in 0.0..=2.0, collide in 0.001..=100.0,
        ) {
            let night = Night::draw(&Workload { seed, stream_rate, skew, collide, length: 3.0, ..Workload::small() });
            prop_assert!(night.changes.is_sorted_by_key(|change| change.tick));
            prop_assert!(night.changes.iter().all(|change| night.keys().contains(&change.key)));
            let (last, next) = (night.changes[night.in_snapshot - 1], night.changes[night.in_snapshot]);
            prop_assert_eq!((last.key, last.tick), (next.key, next.tick));
            prop_assert_eq!(night.after(last.key, night.in_snapshot), night.state_of(night.in_snapshot - 1));
        }
    }
}
