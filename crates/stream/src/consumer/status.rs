//! The state of one table's consumer, as the HTTP endpoints and the final summary report it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::starting_point::StartingPoint;
use crate::kafka::{Brokers, Offset, Offsets};
use crate::metrics::{ConsumerState, TableMetrics};
use crate::threads::on_thread;
use lastword_core::error::{Error, Result};
use lastword_core::model::{Counts, MICROS_PER_SECOND};

const ASK_FOR_ENDS_EVERY: Duration = Duration::from_secs(1);

/// Shared between the consumer's thread, which updates it, and the endpoints.
pub struct Status {
    pub metrics: TableMetrics,
    state: Mutex<StatusFields>,
}

#[derive(Default)]
struct StatusFields {
    /// Why the consumer holds no assignment.
    absent: Option<(ConsumerState, String)>,
    /// Whether it has stopped with an error that a restart may cure.
    wants_restart: bool,
    /// Why Kafka did not return the end offsets.
    outage: Option<String>,
    /// Why the next message cannot be decoded yet.
    decode_fault: Option<String>,
    /// Why the state that must be saved before the next records cannot be written.
    state_write_fault: Option<String>,
    /// For each partition held, from its commit to its end.
    backlog: BTreeMap<i32, Range<Offset>>,
    counts: Counts,
    /// The date of the newest record stored.
    newest: Option<i64>,
}

impl Status {
    pub fn new(metrics: TableMetrics) -> Self {
        let absent = Some((ConsumerState::Joining, "not yet in its consumer group".into()));
        Self { metrics, state: Mutex::new(StatusFields { absent, ..StatusFields::default() }) }
    }

    pub fn set_reading(&self, starting_points: &[StartingPoint]) {
        let mut state = self.state();
        (state.absent, state.outage, state.decode_fault, state.state_write_fault) = (None, None, None, None);
        state.backlog = starting_points
            .iter()
            .map(|starting_point| (starting_point.position.partition, starting_point.at()..starting_point.held.end))
            .collect();
    }

    pub fn set_absent(&self, doing: ConsumerState, reason: String) {
        let mut state = self.state();
        state.absent = Some((doing, reason));
        for partition in std::mem::take(&mut state.backlog).into_keys() {
            self.metrics.forget_lag(partition);
        }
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

    pub fn set_decode_fault(&self, cause: Option<String>) {
        self.state().decode_fault = cause;
    }

    pub fn set_state_write_fault(&self, cause: Option<String>) {
        self.state().state_write_fault = cause;
    }

    /// Why messages are not being read, if they are not.
    pub fn absence(&self) -> Option<(ConsumerState, String)> {
        let state = self.state();
        let stall = state.outage.as_ref().or(state.decode_fault.as_ref()).or(state.state_write_fault.as_ref());
        let stall = stall.map(|cause| (ConsumerState::Stalled, format!("stalled: {cause}")));
        match state.absent.clone() {
            // While the brokers are down a member cannot join, so the outage is the more useful reason.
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

    fn state(&self) -> MutexGuard<'_, StatusFields> {
        self.state.lock()
    }
}

/// Brings a table's gauges up to date for a scrape, from the status of each of its topics.
pub fn publish(topics: &[(&str, &Status)], now: i64) {
    let Some((_, Status { metrics, .. })) = topics.first() else { return };
    // The locks are held to the end, so that no lag is set for a partition that has just been given up.
    let states = Vec::from_iter(topics.iter().map(|(topic, status)| (topic, status.state())));
    let lag = |backlog: &Range<Offset>| backlog.end.distance_from(backlog.start).max(0);
    let mut by_partition: BTreeMap<i32, i64> = BTreeMap::new();
    for (topic, state) in &states {
        metrics.set_topic_lag(topic, state.backlog.values().map(lag).reduce(i64::saturating_add));
        for (partition, backlog) in &state.backlog {
            *by_partition.entry(*partition).or_default() += lag(backlog);
        }
    }
    for (partition, records) in by_partition {
        metrics.set_lag(partition, records);
    }
    if let Some(newest) = states.iter().filter_map(|(_, state)| state.newest).max() {
        metrics.set_newest_age(now.saturating_sub(newest) as f64 / MICROS_PER_SECOND as f64);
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
