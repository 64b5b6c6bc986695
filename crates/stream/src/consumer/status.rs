//! What a table's consumer tells the endpoints and the summary.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::on_thread;
use super::place::Place;
use crate::kafka::{Brokers, Offsets};
use crate::metrics::{ConsumerState, TableMetrics};
use lastword_core::error::{Error, Result};
use lastword_core::model::{Counts, MICROS_PER_SECOND};

const ASK_FOR_ENDS_EVERY: Duration = Duration::from_secs(1);

pub struct Status {
    pub metrics: TableMetrics,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Why the consumer holds no assignment.
    absent: Option<(ConsumerState, String)>,
    /// Whether it has stopped for a fault that another run may not meet.
    wants_restart: bool,
    /// Why the ends of the partitions could not be had.
    outage: Option<String>,
    /// Why the next message cannot be decoded yet.
    undecoded: Option<String>,
    /// Why what must be stored before the next records cannot be.
    unnoted: Option<String>,
    /// For each partition held, from its commit to its end.
    backlog: BTreeMap<i32, Range<i64>>,
    counts: Counts,
    /// The date of the newest record stored.
    newest: Option<i64>,
}

impl Status {
    pub fn new(metrics: TableMetrics) -> Self {
        let absent = Some((ConsumerState::Joining, "not yet in its consumer group".into()));
        Self { metrics, state: Mutex::new(State { absent, ..State::default() }) }
    }

    pub fn set_reading(&self, places: &[Place]) {
        let mut state = self.state();
        (state.absent, state.outage, state.undecoded, state.unnoted) = (None, None, None, None);
        state.backlog = places.iter().map(|place| (place.position.partition, place.at()..place.held.end)).collect();
    }

    pub fn set_absent(&self, doing: ConsumerState, reason: String) {
        let mut state = self.state();
        state.absent = Some((doing, reason));
        std::mem::take(&mut state.backlog).into_keys().for_each(|partition| self.metrics.forget_lag(partition));
    }

    pub fn set_ended(&self, result: &Result<()>) {
        self.state().wants_restart = result.as_ref().is_err_and(Error::is_unfinished_work);
        match result {
            Ok(()) => self.set_absent(ConsumerState::Finished, "finished".into()),
            Err(error) => self.set_absent(ConsumerState::Stopped, format!("stopped: {error}")),
        }
    }

    pub fn wants_restart(&self) -> bool {
        self.state().wants_restart
    }

    pub fn set_undecoded(&self, cause: Option<String>) {
        self.state().undecoded = cause;
    }

    pub fn set_unnoted(&self, cause: Option<String>) {
        self.state().unnoted = cause;
    }

    /// Why messages are not being read, if they are not.
    pub fn absence(&self) -> Option<(ConsumerState, String)> {
        let state = self.state();
        let stall = state.outage.as_ref().or(state.undecoded.as_ref()).or(state.unnoted.as_ref());
        let stall = stall.map(|cause| (ConsumerState::Stalled, format!("stalled: {cause}")));
        match state.absent.clone() {
            // A member whose brokers are away loses its partitions, and cannot join.
            Some((ConsumerState::Joining, _)) if state.outage.is_some() => stall,
            absent => absent.or(stall),
        }
    }

    pub fn note_committed(&self, offsets: &Offsets) {
        for (partition, backlog) in &mut self.state().backlog {
            backlog.start = offsets.get(partition).copied().unwrap_or(backlog.start);
        }
    }

    pub fn count(&self, counts: &Counts, newest: Option<i64>) {
        self.metrics.count(counts);
        let mut state = self.state();
        state.counts += *counts;
        state.newest = state.newest.max(newest);
    }

    pub fn counts(&self) -> Counts {
        self.state().counts
    }

    /// Brings the gauges up to date, for a scrape.
    pub fn publish(&self, now: i64) {
        let state = self.state();
        for (partition, backlog) in &state.backlog {
            self.metrics.set_lag(*partition, (backlog.end - backlog.start).max(0));
        }
        if let Some(newest) = state.newest {
            self.metrics.set_newest_age(now.saturating_sub(newest) as f64 / MICROS_PER_SECOND as f64);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

/// Keeps asking where the held partitions end, so that the lag also grows while the consumer is paused.
/// While it holds none, the question only shows whether Kafka answers.
pub async fn watch_ends(brokers: Arc<Brokers>, topic: String, status: Arc<Status>) {
    loop {
        tokio::time::sleep(ASK_FOR_ENDS_EVERY).await;
        let partitions: Vec<i32> = status.state().backlog.keys().copied().collect();
        let (brokers, topic) = (brokers.clone(), topic.clone());
        let ends = on_thread(move || match partitions[..] {
            [] => brokers.partitions(&topic).map(|_| Offsets::new()),
            _ => brokers.ends(&topic, &partitions),
        })
        .await;
        let mut state = status.state();
        state.outage = ends.as_ref().err().map(ToString::to_string);
        for (partition, end) in ends.unwrap_or_default() {
            state.backlog.entry(partition).and_modify(|backlog| backlog.end = end);
        }
    }
}
