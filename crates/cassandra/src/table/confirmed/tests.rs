//! Whole exports of one key are loaded at once, step by step in a random order, and some of the loads die.

use itertools::Itertools;
use rand::prelude::*;

use super::*;

/// The row as Cassandra has it, and the document.
#[derive(Default)]
struct Cluster {
    row: Option<(Version, bool)>,
    stored: Confirmations,
}

#[derive(Clone, Copy, PartialEq)]
enum Next {
    ReadState,
    Compare,
    Begin,
    Write,
    Confirm,
    End,
    Succeeded,
    Failed,
}

struct Load {
    turn: Turn,
    value: bool,
    next: Next,
    is_confirming: bool,
    is_stale: bool,
}

impl Load {
    fn new(cut: i64, value: bool) -> Self {
        let turn = Turn::new(WHOLE_RING, Version::from_micros(cut), Confirmations::default());
        Self { turn, value, next: Next::ReadState, is_confirming: false, is_stale: false }
    }

    fn step(&mut self, Cluster { row, stored }: &mut Cluster) {
        let Self { turn, value, .. } = self;
        self.next = match self.next {
            Next::ReadState => {
                turn.before = stored.clone();
                Next::Compare
            }
            Next::Compare => {
                self.is_stale = turn.before.marks.iter().any(|mark| mark.cut > turn.cut);
                let is_unchanged = row.is_some_and(|(version, stored)| version < turn.cut && stored == *value);
                self.is_confirming = is_unchanged && !self.is_stale && turn.before.is_quiet(&WHOLE_RING);
                Next::Begin
            }
            Next::Begin => {
                turn.open_in(stored);
                match (turn.is_overtaken(stored), self.is_confirming) {
                    (true, _) => Next::Failed,
                    (false, true) => Next::Confirm,
                    (false, false) => Next::Write,
                }
            }
            Next::Write => {
                if !self.is_stale {
                    *row = (*row).max(Some((turn.cut, *value)));
                }
                Next::End
            }
            Next::Confirm => {
                let mark = turn.mark(BTreeSet::new());
                turn.confirm_in(stored, &mark);
                if stored.marks.contains(&mark) { Next::Succeeded } else { Next::Write }
            }
            Next::End => {
                turn.end_in(stored, !self.is_stale);
                if turn.is_overtaken(stored) { Next::Failed } else { Next::Succeeded }
            }
            ended => ended,
        };
    }

    fn has_ended(&self) -> bool {
        matches!(self.next, Next::Succeeded | Next::Failed)
    }

    fn run(mut self, cluster: &mut Cluster) -> Self {
        while !self.has_ended() {
            self.step(cluster);
        }
        self
    }
}

#[test]
fn no_older_export_undoes_one_that_has_succeeded() {
    let mut marked = 0;
    for seed in 0..5_000 {
        let (mut random, mut cluster) = (StdRng::seed_from_u64(seed), Cluster::default());
        Load::new(1, true).run(&mut cluster);
        let mut loads = (2..6).map(|cut| Load::new(cut, random.random())).collect_vec();
        while let Some(load) = loads.iter_mut().filter(|load| !load.has_ended()).choose(&mut random) {
            for _ in 0..random.random_range(1..6) {
                load.step(&mut cluster);
            }
            if !load.has_ended() && random.random_ratio(1, 20) {
                load.next = Next::Failed;
            }
        }
        marked += usize::from(!cluster.stored.marks.is_empty());
        let Some(newest) = loads.iter().rfind(|load| load.next == Next::Succeeded) else { continue };
        let (version, value) = cluster.row.unwrap();
        // A later load may have failed after its write.
        let is_later = version > newest.turn.cut || cluster.stored.marks.iter().any(|mark| mark.cut > newest.turn.cut);
        assert!(is_later || value == newest.value, "seed {seed}");
    }
    assert!(marked > 100, "only {marked} histories had a mark");
}

#[test]
fn after_a_crash_one_snapshot_writes_every_row_and_the_next_confirms_again() {
    let mut cluster = Cluster::default();
    Load::new(1, true).run(&mut cluster);
    Load::new(2, false).turn.open_in(&mut cluster.stored);
    assert!(!Load::new(3, true).run(&mut cluster).is_confirming);
    assert!(Load::new(4, true).run(&mut cluster).is_confirming);
    assert_eq!(cluster.row, Some((Version::from_micros(3), true)));
}

#[test]
fn the_turn_of_a_stream_is_never_closed() {
    let mut cluster = Cluster::default();
    cluster.stored.open_for_others(Version::MAX);
    cluster.stored.open_for_others(Version::from_micros(1));
    assert!((1..4).all(|cut| !Load::new(cut, true).run(&mut cluster).is_confirming));
}
