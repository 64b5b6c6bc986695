//! What a seed decides: the cluster, the strategy, the kind of load, and the faults. No I/O.

use std::ops::Range;
use std::time::Duration;

use rand::prelude::*;

use crate::network::{Harm, NODES, Target};
use crate::shape::Shape;
use crate::writers::{CONSUMERS, EVERYONE, LOADER};
use testkit::STRATEGIES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seed(pub u64);

impl Seed {
    /// Seeds take the shapes in turn, twenty at a time.
    pub fn shape(self) -> Shape {
        if (1..=20).contains(&(self.0 % 40)) { Shape::Compact } else { Shape::Spread }
    }

    /// The data centre that a writer sends to. Each has a consumer, and the loader is now in one, now in the other.
    pub fn datacenter_of(self, writer: usize) -> &'static str {
        let (shape, turn) = (self.shape(), if writer == LOADER { self.0 as usize / 2 } else { writer });
        let nodes = shape.first_nodes();
        shape.datacenters()[nodes[turn % nodes.len()]]
    }

    /// The kinds of fault that must hit a request.
    pub fn kinds(self) -> Vec<(Kind, &'static str)> {
        let lacking: &[Kind] = match self.shape() {
            Shape::Compact => &[Kind::ChangeLeader, Kind::CutLink],
            Shape::Spread => &[Kind::RestartBroker],
        };
        KINDS.into_iter().filter(|(kind, _)| !lacking.contains(kind)).collect()
    }

    /// Whether a writer sends anything to a node.
    fn reaches(self, writer: usize, node: usize) -> bool {
        self.datacenter_of(writer) == self.shape().datacenters()[node]
    }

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
    ChangeLeader,
    CutLink,
    Rebalance,
    LostReply,
    LateReply,
    Overloaded,
}

pub const KINDS: [(Kind, &str); 13] = [
    (Kind::KillConsumer, "consumer killed"),
    (Kind::KillLoader, "loader killed"),
    (Kind::FreezeConsumer, "consumer frozen"),
    (Kind::FreezeLoader, "loader frozen"),
    (Kind::FreezeNode, "node frozen"),
    (Kind::RestartNode, "node restarted"),
    (Kind::RestartBroker, "broker restarted"),
    (Kind::ChangeLeader, "leader changed"),
    (Kind::CutLink, "network partition"),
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
        let broker = if seed.shape() == Shape::Spread { Kind::ChangeLeader } else { Kind::RestartBroker };
        let lanes = vec![
            draw.consumers(),
            draw.loader(lateness),
            draw.replies(),
            draw.ring(node(restarted)),
            vec![draw.fault(Kind::FreezeNode, node(frozen), 0..20_000, 2_000..5_000)],
            vec![draw.fault(broker, Target::of(CONSUMERS), 0..15_000, 0..1_000)],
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
            let (writers, node) = (self.consumer(), self.some_node());
            let target = self.link(writers, node);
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

    /// A node cannot start while it is cut off. The cut comes first, so that it meets the load.
    fn ring(&mut self, restarted: Target) -> Vec<Fault> {
        let mut lane = Vec::new();
        if self.seed.shape() == Shape::Spread {
            let cut_off = Target { writers: EVERYONE, node: Some(NODES - 1) };
            lane.push(self.fault(Kind::CutLink, cut_off, 1_000..6_000, 4_000..12_000));
        }
        lane.push(self.fault(Kind::RestartNode, restarted, 0..5_000, 0..1_000));
        lane
    }

    /// From one writer to a node, or to all if that one is in another data centre.
    fn link(&self, writers: &'static [usize], node: Option<usize>) -> Target {
        Target { writers, node: node.filter(|node| self.seed.reaches(writers[0], *node)) }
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
            let (writers, node) = (self.consumer(), self.other_node());
            let target = self.link(writers, Some(node));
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
        let is_aimed = |kind: Kind| faults.iter().any(|fault| fault.kind == kind && fault.is_aimed);
        assert!(Seed(seed).kinds().into_iter().all(|(kind, _)| is_aimed(kind)));
        for Target { writers, node } in faults.iter().map(|fault| fault.target) {
            assert!(node.is_none_or(|node| writers.iter().any(|writer| Seed(seed).reaches(*writer, node))));
        }
    }
}

#[test]
fn forty_seeds_give_each_strategy_four_nights_and_a_silent_loss_on_each_shape() {
    for (strategy, shape) in itertools::iproduct!(STRATEGIES, [Shape::Compact, Shape::Spread]) {
        let own: Vec<_> =
            (1..=40).map(Seed).filter(|seed| seed.strategy() == strategy && seed.shape() == shape).collect();
        assert!(shape.datacenters().iter().all(|name| own.iter().any(|seed| seed.datacenter_of(LOADER) == *name)));
        assert!(own.len() == 4 && own.iter().any(|seed| seed.loses_in_silence()), "{strategy}: {own:?}");
    }
}
