//! What a seed decides: the strategy, the kind of load, and the faults. No I/O.

use std::ops::Range;
use std::time::Duration;

use rand::prelude::*;

use crate::network::{Harm, NODES, Target};
use crate::writers::{CONSUMERS, EVERYONE, LOADER};
use testkit::STRATEGIES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seed(pub u64);

impl Seed {
    /// Seeds take the strategies in turn, from 1.
    pub fn strategy(self) -> &'static str {
        *STRATEGIES.iter().cycle().nth((self.0 % 5 + 4) as usize).unwrap()
    }

    /// Whether the late file is loaded with `--as-of` and `--sweep`. Under `eventual` that would sweep new keys for good.
    pub fn is_snapshot(self) -> bool {
        self.strategy() == "pause" || (self.strategy() != "eventual" && self.0.is_multiple_of(2))
    }

    /// Kafka's `session.timeout.ms`, which under `pause` must lie above the lease.
    pub fn session_timeout(self) -> u64 {
        if self.strategy() == "pause" { 5_000 } else { 3_000 }
    }

    /// Rows a second, at which the load lasts long enough to be hit. Under `pause` the stream waits for it.
    pub fn load_rate(self) -> &'static str {
        if self.strategy() == "pause" { "200" } else { "100" }
    }

    /// Whether some replies are lost with no sign, which costs a writer its whole time-out.
    fn loses_in_silence(self) -> bool {
        self.0.is_multiple_of(4)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    KillConsumer,
    KillLoader,
    FreezeConsumer,
    FreezeLoader,
    FreezeNode,
    RestartNode,
    RestartBroker,
    Rebalance,
    LostReply,
    LateReply,
    Overloaded,
}

pub const KINDS: [(Kind, &str); 11] = [
    (Kind::KillConsumer, "consumer killed"),
    (Kind::KillLoader, "loader killed"),
    (Kind::FreezeConsumer, "consumer frozen"),
    (Kind::FreezeLoader, "loader frozen"),
    (Kind::FreezeNode, "node frozen"),
    (Kind::RestartNode, "node restarted"),
    (Kind::RestartBroker, "broker restarted"),
    (Kind::Rebalance, "rebalance"),
    (Kind::LostReply, "replies lost"),
    (Kind::LateReply, "replies late"),
    (Kind::Overloaded, "overloaded"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: Kind,
    pub target: Target,
    /// The rest since the last fault of its lane.
    pub after: Duration,
    /// Whether it waits for a write to hit. If not, it may meet a writer that is starting, scanning or holding.
    pub is_aimed: bool,
    /// How long the victim stays frozen or away, or the replies are harmed.
    pub lasts: Duration,
    /// For a fault of the replies.
    pub harm: Option<Harm>,
}

#[derive(Debug, PartialEq)]
pub struct Schedule {
    /// How long the stream has run on when the load starts.
    pub lateness: Duration,
    /// The faults of a lane follow each other, and the lanes run side by side.
    pub lanes: Vec<Vec<Fault>>,
}

impl Schedule {
    pub fn new(seed: Seed, random: &mut StdRng) -> Self {
        let restarted = random.random_range(0..NODES);
        let mut draw = Draw { seed, random, restarted };
        let (lateness, frozen) = (draw.millis(1_000..4_000), draw.other_node());
        let node = |node| Target { writers: EVERYONE, node: Some(node) };
        let lanes = vec![
            draw.consumers(),
            draw.loader(lateness),
            draw.replies(),
            vec![draw.fault(Kind::RestartNode, node(restarted), 0..5_000, 0..1_000)],
            vec![draw.fault(Kind::FreezeNode, node(frozen), 0..20_000, 2_000..5_000)],
            vec![draw.fault(Kind::RestartBroker, Target::of(CONSUMERS), 0..15_000, 0..1_000)],
        ];
        Self { lateness, lanes }
    }
}

struct Draw<'a> {
    seed: Seed,
    random: &'a mut StdRng,
    restarted: usize,
}

impl Draw<'_> {
    fn consumers(&mut self) -> Vec<Fault> {
        let kinds = [Kind::KillConsumer, Kind::FreezeConsumer, Kind::Rebalance];
        let blind = *kinds.choose(self.random).unwrap();
        let session = self.seed.session_timeout();
        let mut lane = Vec::new();
        for (kind, is_aimed) in kinds.map(|kind| (kind, true)).into_iter().chain([(blind, false)]) {
            // This freeze outlasts the session, so the consumer wakes with writes for partitions that it has lost.
            let lasts =
                if kind == Kind::FreezeConsumer && is_aimed { session + 1_000..session + 2_500 } else { 0..2_000 };
            let target = Target { writers: self.consumer(), node: self.some_node() };
            lane.push(Fault { is_aimed, ..self.fault(kind, target, 0..1_000, lasts) });
        }
        lane.shuffle(self.random);
        lane
    }

    /// The load must not end before the lane. So the rests are short, and the freeze, in which writes fall due, is last.
    fn loader(&mut self, lateness: Duration) -> Vec<Fault> {
        let target = Target::of(&[LOADER]);
        let blind = self.fault(Kind::KillLoader, target, 100..1_200, 0..500);
        vec![
            Fault { is_aimed: false, after: lateness + blind.after, ..blind },
            self.fault(Kind::KillLoader, target, 0..500, 0..1_000),
            self.fault(Kind::FreezeLoader, target, 0..500, 1_000..6_000),
        ]
    }

    fn replies(&mut self) -> Vec<Fault> {
        let harms = [
            (Kind::LostReply, Harm::HangUp, 200..600),
            (Kind::LostReply, Harm::HangUp, 200..600),
            (Kind::LateReply, Harm::Late(self.millis(300..3_000)), 500..1_500),
            (Kind::Overloaded, Harm::Refuse, 500..2_500),
            (Kind::Overloaded, Harm::Disown, 500..1_500),
        ];
        let mut lane = Vec::new();
        for (kind, harm, lasts) in harms {
            let target = Target { writers: EVERYONE, node: self.some_node() };
            lane.push(Fault { harm: Some(harm), ..self.fault(kind, target, 0..3_000, lasts) });
        }
        lane.shuffle(self.random);
        if self.seed.loses_in_silence() {
            let target = Target { writers: self.consumer(), node: Some(self.other_node()) };
            lane.insert(
                0,
                Fault { harm: Some(Harm::Silence), ..self.fault(Kind::LostReply, target, 0..1_000, 200..400) },
            );
        }
        lane
    }

    fn fault(&mut self, kind: Kind, target: Target, after: Range<u64>, lasts: Range<u64>) -> Fault {
        Fault { kind, target, after: self.millis(after), is_aimed: true, lasts: self.millis(lasts), harm: None }
    }

    fn consumer(&mut self) -> &'static [usize] {
        std::slice::from_ref(CONSUMERS.choose(self.random).unwrap())
    }

    /// One node or all.
    fn some_node(&mut self) -> Option<usize> {
        self.random.random::<bool>().then(|| self.other_node())
    }

    /// A fault that waited for the restarted node would only make the night longer.
    fn other_node(&mut self) -> usize {
        (self.restarted + self.random.random_range(1..NODES)) % NODES
    }

    fn millis(&mut self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.random.random_range(range))
    }
}

#[test]
fn a_seed_has_one_schedule_which_aims_every_kind() {
    let of = |seed| Schedule::new(Seed(seed), &mut StdRng::seed_from_u64(seed));
    for seed in 0..100 {
        assert!(of(seed) == of(seed) && of(seed) != of(seed + 1));
        let faults = of(seed).lanes.concat();
        assert!(KINDS.iter().all(|(kind, _)| faults.iter().any(|fault| fault.kind == *kind && fault.is_aimed)));
    }
}

#[test]
fn twenty_seeds_give_each_strategy_four_nights_and_a_silent_loss() {
    for strategy in STRATEGIES {
        let own: Vec<_> = (1..=20).map(Seed).filter(|seed| seed.strategy() == strategy).collect();
        assert!(own.len() == 4 && own.iter().any(|seed| seed.loses_in_silence()), "{strategy}: {own:?}");
    }
}
