//! Work on several spans of the ring at a time, chosen so that every node is busy.

use lastword_core::model::Token;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use futures::stream::FuturesUnordered;
use futures::{Stream, StreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

use super::Slices;
use crate::store::Replicas;
use lastword_core::error::{Error, Result};

/// How many spans are worked on at once: two for each node, so that it has work while one changes over.
pub fn lanes(ring: &Replicas) -> usize {
    (2 * ring.breadth()).clamp(4, 32)
}

/// The bytes of rows that one lane may have at hand, out of a load's `memory`.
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
    let (lanes, mut rota, mut running) = (lanes(ring), Rota::new(spans, ring.clone()), FuturesUnordered::new());
    stream::poll_fn(move |context| {
        while let Some(span) = (running.len() < lanes).then(|| rota.start()).flatten() {
            let task = AbortOnDropHandle::new(tokio::spawn(work(span.clone())));
            running.push(async move { (span, task.await) });
        }
        running.poll_next_unpin(context).map(|finished| {
            let (span, result) = finished?;
            rota.finish(&span);
            Some(result.map_err(Error::of_worker).flatten().map(|value| (span, value)))
        })
    })
}

/// Which span comes next. A span counts for the nodes that hold its middle.
struct Rota {
    ring: Arc<Replicas>,
    /// By their set of replicas.
    waiting: BTreeMap<usize, VecDeque<Slices>>,
    /// For each node, how many of its spans are under way, and how many wait.
    loads: Vec<(usize, usize)>,
}

impl Rota {
    fn new(spans: Vec<Slices>, ring: Arc<Replicas>) -> Self {
        let mut rota = Self { waiting: BTreeMap::new(), loads: vec![(0, 0); ring.node_count()], ring };
        for span in spans {
            let set = rota.set_of(&span);
            rota.ring.nodes(set).iter().for_each(|node| rota.loads[*node].1 += 1);
            rota.waiting.entry(set).or_default().push_back(span);
        }
        rota
    }

    fn set_of(&self, span: &Slices) -> usize {
        self.ring.of(Token::new(span.tokens().start().get().midpoint(span.tokens().end().get())))
    }

    /// A span of the least busy nodes; among equals, of those with the most left to do.
    fn start(&mut self) -> Option<Slices> {
        let load = |set: usize| {
            let loads = self.ring.nodes(set).iter().map(|node| self.loads[*node]);
            (loads.clone().map(|load| load.0).sum::<usize>(), Reverse(loads.map(|load| load.1).sum::<usize>()))
        };
        let (set, _) = self.waiting.iter().filter(|(_, spans)| !spans.is_empty()).min_by_key(|(set, _)| load(**set))?;
        let set = *set;
        for node in self.ring.nodes(set) {
            let (busy, waiting) = self.loads[*node];
            self.loads[*node] = (busy + 1, waiting - 1);
        }
        self.waiting.get_mut(&set)?.pop_front()
    }

    fn finish(&mut self, span: &Slices) {
        self.ring.nodes(self.set_of(span)).iter().for_each(|node| self.loads[*node].0 -= 1);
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
            let (mut rota, mut running, mut done) = (Rota::new(spans.clone(), ring.clone()), Vec::new(), Vec::new());
            let mut idle = 0;
            while done.len() < spans.len() {
                running.extend(std::iter::from_fn(|| rota.start()).take(lanes(&ring) - running.len()));
                idle += rota.loads.iter().filter(|(busy, waiting)| *busy == 0 && *waiting > 0).count();
                done.push(running.swap_remove(random.random_range(0..running.len())));
                rota.finish(done.last().unwrap());
            }
            assert!(done.iter().flat_map(|span| span.0.clone()).sorted().eq(Slices::ALL.0));
            assert!(idle * 100 <= spans.len() * nodes, "{nodes} nodes, {copies} copies: idle {idle} times");
        }
    }
}
