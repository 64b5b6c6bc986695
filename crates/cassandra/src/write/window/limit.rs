//! How many requests may be in flight, worked out from their answers. No I/O, and no clock of its own.
//!
//! A cluster is kept busy by a short queue; a longer one only makes everybody wait. Answers are judged in
//! rounds, by their mean, as nodes may differ. The quickest round seen stands for an empty queue. The limit falls
//! after a round that was queued for longer than its [`QueueDelay`] allows, and rises after any other:
//!
//! | The cluster takes | Quickest round | The limit ends up near |
//! |---|---|---|
//! | 5,000 requests a second | 1 ms | 5,000 × (1 + 20) ms = 105 |
//! | 40,000 | 1 ms | 840 |
//! | 5,000, far away | 80 ms | 5,000 × (80 + 80) ms = 800 |
//!
//! With a latency target the limit rises slowly instead, and falls whenever an answer is late, in the proportion
//! that balances when the cluster is late for [`LATE_SHARE`] of the time. Time is counted and not requests,
//! because a stall holds up few of our writes but every read that arrives during it.

use std::time::{Duration, Instant};

const MAX_IN_FLIGHT: f64 = 1024.0;
const INITIAL_IN_FLIGHT: f64 = 8.0;
/// If requests still queue with only this many in flight, the load comes from other clients.
const MIN_IN_FLIGHT: f64 = 4.0;
const STEP: f64 = 1.2;
const SHORTEST_ROUND: f64 = 16.0;

/// The share of the time in which answers may be late. It is half of what a 99th percentile allows, as a read takes
/// longer than a write.
const LATE_SHARE: f64 = 0.005;
/// How fast the limit rises under a target: by this share of itself in a second.
const RISE: f64 = 0.25;
/// A limit below 1 is the share of the time in which one request is in flight. This floor keeps a load moving.
const SMALLEST_SHARE: f64 = 1.0 / 16.0;
/// After very late answers, the limit stays at its floor for at most this many seconds.
const MAX_PENDING_SECONDS: f64 = 30.0;
/// Shorter pauses are added up, because timers are not more precise than this.
const SHORTEST_REST: Duration = Duration::from_millis(4);
/// A pause delays its request's result, and with that a shutdown or a rebalance, so it is kept short.
const LONGEST_REST: Duration = Duration::from_millis(250);

/// How long requests may wait at the cluster.
#[derive(Clone, Copy)]
pub struct QueueDelay(Duration);

impl QueueDelay {
    pub const PLAIN: Self = Self(Duration::from_millis(20));
    /// A Paxos round passes through several of a node's stages, and each needs a queue to be kept busy.
    pub const CONDITIONAL: Self = Self(Duration::from_millis(160));
}

/// The adaptive limit on the number of requests in flight.
pub struct Limit {
    limit: f64,
    queue: Duration,
    /// The lowest mean latency of a round; `None` until one has ended.
    quickest: Option<Duration>,
    round: Round,
    /// Requests sent before this have had their failure counted.
    halved: Instant,
    target: Option<Target>,
}

struct Round {
    began: Instant,
    answers: u32,
    waited: Duration,
}

struct Target {
    latency: Duration,
    /// Lateness up to this moment has been counted.
    counted: Instant,
    /// The decrease that is still to be applied because the limit was at its floor, as a logarithm.
    pending_decrease: f64,
    rest: Duration,
    warned: bool,
}

impl Round {
    fn new(began: Instant) -> Self {
        Self { began, answers: 0, waited: Duration::ZERO }
    }
}

impl Limit {
    pub fn new(QueueDelay(queue): QueueDelay, target: Option<Duration>, now: Instant) -> Self {
        let target = target.map(|latency| Target {
            latency,
            counted: now,
            pending_decrease: 0.0,
            rest: Duration::ZERO,
            warned: false,
        });
        let limit = if target.is_some() { 1.0 } else { INITIAL_IN_FLIGHT };
        Self { limit, queue, quickest: None, round: Round::new(now), halved: now, target }
    }

    pub fn slots(&self) -> usize {
        (self.limit as usize).max(1)
    }

    /// Records an answer. Returns how long the request's slot is to stay empty, if at all.
    pub fn answered(&mut self, sent: Instant, now: Instant) -> Option<Duration> {
        self.round.answers += 1;
        self.round.waited += now - sent;
        if f64::from(self.round.answers) >= self.limit.max(SHORTEST_ROUND) {
            self.end_round(now);
        }
        self.hold_target(sent, now)
    }

    /// One burst of failures halves the limit once. A failure that comes late also counts against the target.
    pub fn failed(&mut self, sent: Instant, now: Instant) {
        // The result is ignored, because the back-off before the retry is pause enough.
        self.hold_target(sent, now);
        if sent >= self.halved {
            self.divide(2.0);
            (self.halved, self.round) = (now, Round::new(now));
        }
    }

    fn end_round(&mut self, now: Instant) {
        let round = std::mem::replace(&mut self.round, Round::new(now));
        let in_flight = round.waited.div_duration_f64(now - round.began);
        let mean = round.waited / round.answers;
        let quickest = self.quickest.map_or(mean, |quickest| quickest.min(mean));
        self.quickest = Some(quickest);
        if mean - quickest > self.queue.max(quickest) {
            if self.limit <= MIN_IN_FLIGHT {
                self.quickest = Some(mean);
            }
            self.divide(STEP);
        } else if self.target.is_none() && in_flight > self.limit / 2.0 {
            self.limit = (self.limit * STEP).min(MAX_IN_FLIGHT);
        }
    }

    fn divide(&mut self, by: f64) {
        self.limit = (self.limit / by).max(MIN_IN_FLIGHT.min(self.limit));
    }

    /// Adjusts the limit to the latency target, and returns a pause if the limit is below one request.
    fn hold_target(&mut self, sent: Instant, now: Instant) -> Option<Duration> {
        // The first answers wait for statements to be prepared.
        let (target, quickest) = self.target.as_mut().zip(self.quickest)?;
        let in_time = (now - sent).min(target.latency);
        // A read that arrived between `sent` and this would have been late too.
        let late_until = now - in_time;
        let late = late_until.saturating_duration_since(target.counted.max(sent));
        target.counted = target.counted.max(late_until);
        // Over all answers this adds up to the time that has passed, if every slot is in use.
        let passed = in_time.as_secs_f64() / self.limit;
        let change = RISE * (passed - late.as_secs_f64() / LATE_SHARE) - target.pending_decrease;
        target.pending_decrease = ((SMALLEST_SHARE / self.limit).ln() - change).clamp(0.0, RISE * MAX_PENDING_SECONDS);
        if self.limit <= SMALLEST_SHARE && !late.is_zero() && !std::mem::replace(&mut target.warned, true) {
            tracing::warn!(
                "Cassandra answers more slowly than `latency-target` even at the lowest rate of writes; \
                 at best a write has taken {quickest:.1?}"
            );
        }
        self.limit = (self.limit * change.exp()).clamp(SMALLEST_SHARE, MAX_IN_FLIGHT);
        target.rest = (target.rest + in_time.mul_f64((1.0 / self.limit - 1.0).max(0.0))).min(LONGEST_REST);
        (target.rest >= SHORTEST_REST).then(|| std::mem::take(&mut target.rest))
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::collections::{BinaryHeap, VecDeque};

    use rand::prelude::*;

    use super::*;

    const MS: Duration = Duration::from_millis(1);
    const QUEUE: Duration = QueueDelay::PLAIN.0;

    /// One queue behind a network. It stalls for `stall` after every `stall_after` requests, as a collector does.
    #[derive(Clone, Copy)]
    struct Cluster {
        per_second: u32,
        trip: Duration,
        stall_after: u32,
        stall: Duration,
    }

    const NEAR: Cluster = Cluster { per_second: 5_000, trip: MS, stall_after: u32::MAX, stall: Duration::ZERO };

    #[derive(Debug)]
    struct Seen {
        per_second: f64,
        mean_latency: Duration,
        stalled_share: f64,
    }

    /// Keeps every place filled for some seconds of made-up time, and tells how the second half went.
    fn drive(limit: &mut Limit, now: &mut Instant, cluster: Cluster, seconds: u64) -> Seen {
        let mut random = StdRng::seed_from_u64(7);
        let half = Duration::from_secs(seconds) / 2;
        let (middle, mut free_at, mut served) = (*now + half, *now, 0);
        let (mut flying, mut latencies, mut stalled) = (VecDeque::new(), Vec::new(), Duration::ZERO);
        while *now < middle + half {
            while flying.len() < limit.slots() {
                served += 1;
                let stall = if served % cluster.stall_after == 0 { cluster.stall } else { Duration::ZERO };
                let work = (1000 * MS / cluster.per_second).mul_f64(random.random_range(0.5..1.5));
                stalled += if *now > middle { stall } else { Duration::ZERO };
                free_at = free_at.max(*now) + work + stall;
                flying.push_back((*now, free_at + cluster.trip));
            }
            let (sent, answered) = flying.pop_front().unwrap();
            *now = answered.max(*now);
            latencies.extend((*now > middle).then(|| *now - sent));
            *now += limit.answered(sent, *now).unwrap_or_default();
        }
        Seen {
            per_second: latencies.len() as f64 / half.as_secs_f64(),
            mean_latency: latencies.iter().sum::<Duration>() / latencies.len() as u32,
            stalled_share: stalled.div_duration_f64(half),
        }
    }

    fn fresh(target: Option<Duration>, cluster: Cluster, seconds: u64) -> Seen {
        let mut now = Instant::now();
        drive(&mut Limit::new(QueueDelay::PLAIN, target, now), &mut now, cluster, seconds)
    }

    #[test]
    fn any_cluster_is_kept_busy_with_a_short_queue() {
        for (per_second, trip) in [(300, MS), (5_000, MS), (40_000, 2 * MS), (5_000, 80 * MS)] {
            let seen = fresh(None, Cluster { per_second, trip, ..NEAR }, 10);
            assert!(seen.per_second > 0.97 * f64::from(per_second), "{per_second}, {trip:?}: {seen:?}");
            // Even the first round has a queue, which shows on a slow cluster.
            let quickest = trip.max(Duration::from_secs_f64(INITIAL_IN_FLIGHT / f64::from(per_second)));
            let bound = (quickest + QUEUE.max(quickest)).mul_f64(1.4);
            assert!(seen.mean_latency < bound, "{per_second}, {trip:?}: {seen:?}");
        }
    }

    #[test]
    fn conditional_writes_may_queue_for_longer() {
        let mut now = Instant::now();
        let seen = drive(
            &mut Limit::new(QueueDelay::CONDITIONAL, None, now),
            &mut now,
            Cluster { per_second: 2_000, ..NEAR },
            10,
        );
        assert!((120 * MS..230 * MS).contains(&seen.mean_latency), "{seen:?}");
    }

    #[test]
    fn it_follows_a_cluster_that_slows_down_or_moves_away() {
        let mut now = Instant::now();
        let mut limit = Limit::new(QueueDelay::PLAIN, None, now);
        drive(&mut limit, &mut now, NEAR, 4);
        let slow = drive(&mut limit, &mut now, Cluster { per_second: 500, ..NEAR }, 10);
        assert!(slow.mean_latency < 2 * QUEUE, "{slow:?}");
        let far = drive(&mut limit, &mut now, Cluster { trip: 60 * MS, ..NEAR }, 20);
        assert!(far.per_second > 4_800.0, "{far:?}");
    }

    /// Sends to nodes in turn for ten seconds. Gives the answers of the last five, and the places at the end.
    fn drive_nodes(nodes: [Cluster; 3]) -> (usize, usize) {
        let start = Instant::now();
        let (mut limit, mut now, mut free_at) = (Limit::new(QueueDelay::PLAIN, None, start), start, [start; 3]);
        let (mut flying, mut turns, mut answers) = (BinaryHeap::new(), (0..3).cycle(), 0);
        while now < start + 10_000 * MS {
            for node in turns.by_ref().take(limit.slots().saturating_sub(flying.len())) {
                free_at[node] = free_at[node].max(now) + 1000 * MS / nodes[node].per_second;
                flying.push(Reverse((free_at[node] + nodes[node].trip, now)));
            }
            let Reverse((answered, sent)) = flying.pop().unwrap();
            now = answered;
            answers += usize::from(now > start + 5_000 * MS);
            limit.answered(sent, now);
        }
        (answers, limit.slots())
    }

    #[test]
    fn far_nodes_beside_a_near_one_are_kept_busy() {
        let far = Cluster { trip: 30 * MS, ..NEAR };
        let (answers, _) = drive_nodes([NEAR, far, far]);
        assert!(answers > 70_000, "{answers} of 75,000");
    }

    #[test]
    fn requests_do_not_pile_up_on_one_slow_node() {
        let (answers, slots) = drive_nodes([NEAR, NEAR, Cluster { per_second: 500, ..NEAR }]);
        assert!(answers > 7_000 && slots < MAX_IN_FLIGHT as usize / 8, "{answers} of 7,500, with {slots} in flight");
    }

    #[test]
    fn a_slow_start_is_not_held_against_the_target_and_no_rest_is_long() {
        let (mut now, second) = (Instant::now(), 1000 * MS);
        let mut limit = Limit::new(QueueDelay::PLAIN, Some(second), now);
        assert_eq!(limit.answered(now, now + 2 * second), None);
        now += 2 * second;
        drive(&mut limit, &mut now, NEAR, 1);
        assert_eq!(limit.answered(now, now + 2 * second), Some(LONGEST_REST));
    }

    #[test]
    fn a_time_out_counts_against_the_target_as_a_late_answer_does() {
        let mut now = Instant::now();
        let mut limit = Limit::new(QueueDelay::PLAIN, Some(20 * MS), now);
        drive(&mut limit, &mut now, NEAR, 30);
        assert!(limit.slots() > 16, "{}", limit.slots());
        limit.failed(now, now + 2000 * MS);
        assert_eq!(limit.limit, SMALLEST_SHARE);
    }

    #[test]
    fn a_burst_of_failures_halves_it_once_and_it_recovers() {
        let mut now = Instant::now();
        let mut limit = Limit::new(QueueDelay::PLAIN, None, now);
        drive(&mut limit, &mut now, NEAR, 4);
        let before = limit.slots();
        (1..50).for_each(|later| limit.failed(now, now + later * MS));
        assert_eq!(limit.slots(), before / 2);
        (1..50).for_each(|later| limit.failed(now + later * MS, now + later * MS));
        assert_eq!(limit.slots(), MIN_IN_FLIGHT as usize);
        now += 50 * MS;
        assert!(drive(&mut limit, &mut now, NEAR, 2).per_second > 4_800.0);
    }

    #[test]
    fn places_that_are_not_used_do_not_grow() {
        let start = Instant::now();
        let mut limit = Limit::new(QueueDelay::PLAIN, None, start);
        for sent in (0..1_000).map(|tick| start + 10 * tick * MS) {
            limit.answered(sent, sent + MS);
        }
        assert_eq!(limit.slots(), INITIAL_IN_FLIGHT as usize);
    }

    #[test]
    fn a_target_shortens_the_queue_and_keeps_most_of_the_rate() {
        let seen = fresh(Some(5 * MS), NEAR, 40);
        assert!(seen.mean_latency < 5 * MS && seen.per_second > 4_500.0, "{seen:?}");
    }

    #[test]
    fn a_target_slows_writes_until_the_stalls_that_they_cause_are_rare() {
        for (stall_after, stall) in [(10_000, 50 * MS), (20_000, 200 * MS)] {
            let cluster = Cluster { per_second: 10_000, trip: Duration::ZERO, stall_after, stall };
            assert!(fresh(None, cluster, 20).stalled_share > 0.04);
            let seen = fresh(Some(5 * MS), cluster, 600);
            assert!((0.003..0.008).contains(&seen.stalled_share), "{stall:?}: {seen:?}");
        }
    }

    #[test]
    fn a_target_that_cannot_be_met_does_not_stop_the_load() {
        let seen = fresh(Some(MS / 2), NEAR, 10);
        assert!((50.0..200.0).contains(&seen.per_second), "{seen:?}");
    }
}
