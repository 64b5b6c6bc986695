//! Works on several spans of the ring at a time, chosen so that every node is busy. A lane runs one span at a time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use futures::stream::FuturesUnordered;
use futures::{Stream, StreamExt, stream};
use lastword_core::error::{Error, Result};
use lastword_core::model::Token;
use tokio_util::task::AbortOnDropHandle;

use super::Slices;
use crate::store::Replicas;

/// How many spans are worked on at once. Each node gets two, so that it has work while one span ends and the next
/// starts.
pub fn lanes(ring: &Replicas) -> usize {
    (2 * ring.breadth()).clamp(4, 32)
}

/// The bytes of rows that one lane may hold, out of a load's `memory`.
pub fn lane_memory(ring: &Replicas, memory: usize) -> usize {
    memory / 16 / lanes(ring)
}

/// Runs `work` for each span on a task of its own, and yields the spans as they finish.
/// Dropping the stream stops the work.
pub fn across<T, F>(
    spans: Vec<Slices>,
    ring: &Arc<Replicas>,
    work: impl Fn(Slices) -> F,
) -> impl Stream<Item = Result<(Slices, T)>>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let (lanes, mut scheduler, mut running) =
        (lanes(ring), Scheduler::new(spans, ring.clone()), FuturesUnordered::new());
    stream::poll_fn(move |context| {
        while running.len() < lanes
            && let Some(span) = scheduler.start()
        {
            let task = AbortOnDropHandle::new(tokio::spawn(work(span.clone())));
            running.push(async move { (span, task.await) });
        }
        running.poll_next_unpin(context).map(|finished| {
            let (span, result) = finished?;
            scheduler.finish(&span);
            Some(result.map_err(Error::of_worker).flatten().map(|value| (span, value)))
        })
    })
}

/// Chooses the span to start next. A span counts as work for the replicas of its middle token.
struct Scheduler {
    ring: Arc<Replicas>,
    /// The spans that have not started, by the index of their replica set.
    waiting: BTreeMap<usize, VecDeque<Slices>>,
    /// Indexed by node.
    loads: Vec<NodeLoad>,
}

/// How many of a node's spans are running, and how many have yet to start.
#[derive(Clone, Copy, Default)]
struct NodeLoad {
    running: usize,
    waiting: usize,
}

impl Scheduler {
    fn new(spans: Vec<Slices>, ring: Arc<Replicas>) -> Self {
        let mut scheduler =
            Self { waiting: BTreeMap::new(), loads: vec![NodeLoad::default(); ring.node_count()], ring };
        for span in spans {
            let set = scheduler.set_of(&span);
            for node in scheduler.ring.nodes(set) {
                scheduler.loads[*node].waiting += 1;
            }
            scheduler.waiting.entry(set).or_default().push_back(span);
        }
        scheduler
    }

    fn set_of(&self, span: &Slices) -> usize {
        self.ring.of(Token::new(span.tokens().start().get().midpoint(span.tokens().end().get())))
    }

    /// Takes a span of the least busy nodes. Among equally busy nodes, it prefers those with the most work left.
    fn start(&mut self) -> Option<Slices> {
        let load = |set: usize| {
            let loads = self.ring.nodes(set).iter().map(|node| self.loads[*node]);
            let running: usize = loads.clone().map(|load| load.running).sum();
            let waiting: usize = loads.map(|load| load.waiting).sum();
            (running, Reverse(waiting))
        };
        let (set, _) = self.waiting.iter().filter(|(_, spans)| !spans.is_empty()).min_by_key(|(set, _)| load(**set))?;
        let set = *set;
        for node in self.ring.nodes(set) {
            self.loads[*node].running += 1;
            self.loads[*node].waiting -= 1;
        }
        self.waiting.get_mut(&set)?.pop_front()
    }

    fn finish(&mut self, span: &Slices) {
        for node in self.ring.nodes(self.set_of(span)) {
            self.loads[*node].running -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::prelude::*;

    use super::*;

    #[test]
    fn every_span_is_run_once_and_no_node_waits_while_it_has_work() {
        for (nodes, copies) in [(1, 1), (3, 1), (3, 3), (6, 3), (12, 1), (24, 3)] {
            let mut random = StdRng::seed_from_u64(11);
            let ranges = (0..16 * nodes).map(|_| (random.random(), (0..nodes).sample(&mut random, copies)));
            let ring = Arc::new(Replicas::new(ranges.sorted()));
            let spans = Slices::ALL.spans(4_000_000);
            let (mut scheduler, mut running, mut done) =
                (Scheduler::new(spans.clone(), ring.clone()), Vec::new(), Vec::new());
            let mut idle = 0;
            while done.len() < spans.len() {
                running.extend(std::iter::from_fn(|| scheduler.start()).take(lanes(&ring) - running.len()));
                idle += scheduler.loads.iter().filter(|load| load.running == 0 && load.waiting > 0).count();
                done.push(running.swap_remove(random.random_range(0..running.len())));
                scheduler.finish(done.last().unwrap());
            }
            assert!(done.iter().flat_map(|span| span.0.clone()).sorted().eq(Slices::ALL.0));
            assert!(idle * 100 <= spans.len() * nodes, "{nodes} nodes, {copies} copies: idle {idle} times");
        }
    }
}
