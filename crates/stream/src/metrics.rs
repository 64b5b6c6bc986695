//! The metrics of `stream-consumer`.

use lastword_cassandra::write::follow::FollowerCounts;
use prometheus::{GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts};

use lastword_core::error::Result;
use lastword_core::metrics::Registry;
use lastword_core::model::{Counts, Outcome};

/// What a table's consumer is doing. A table with several topics shows the greatest of their states.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConsumerState {
    /// Caught up, or told to end.
    Finished,
    /// Reading, or waiting for messages.
    Working,
    /// Waiting for its group to hand out the partitions.
    Joining,
    /// Waiting for a load to end.
    Holding,
    /// Waiting for a server.
    Stalled,
    /// Ended by an error.
    Stopped,
}

const STATES: [(ConsumerState, &str); 6] = [
    (ConsumerState::Working, "working"),
    (ConsumerState::Joining, "joining"),
    (ConsumerState::Holding, "holding"),
    (ConsumerState::Stalled, "stalled"),
    (ConsumerState::Stopped, "stopped"),
    (ConsumerState::Finished, "finished"),
];

/// The metrics of one process. Clones share their values.
#[derive(Clone)]
pub struct Metrics {
    registry: Registry,
    state: IntGaugeVec,
    records: IntCounterVec,
    follower_rows: IntCounterVec,
    duplicates: IntGaugeVec,
    write_seconds: HistogramVec,
    lag: IntGaugeVec,
    topic_lag: IntGaugeVec,
    newest_age: GaugeVec,
    rank_overflows: IntCounterVec,
    new_columns: IntGaugeVec,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::default();
        let state = Opts::new("lastword_table_state", "1 for the state that a table's consumer is in, else 0.");
        let records = Opts::new("lastword_records_total", "Stream records, by what became of them.");
        let followed =
            Opts::new("lastword_follower_rows_total", "Rows that were written to a follower, or deleted from it.");
        let write = HistogramOpts::new("lastword_write_seconds", "How long Cassandra took to answer a write request.");
        let lag = Opts::new("lastword_lag_records", "Offsets between the commit and the end of a partition.");
        let topic_lag = Opts::new("lastword_topic_lag_records", "Offsets between the commits and the ends of a topic.");
        let age = Opts::new("lastword_newest_record_age_seconds", "Time since the date of the newest stored record.");
        let overflows = Opts::new("lastword_rank_overflows_total", "Records whose rank ran on into a later tick.");
        let duplicates =
            Opts::new("lastword_follower_duplicates", "Keys of unique followers that several live rows share.");
        let new = Opts::new("lastword_new_columns", "Columns that were added and are not written yet.");
        Ok(Self {
            state: registry.add(IntGaugeVec::new(state, &["table", "state"]))?,
            records: registry.add(IntCounterVec::new(records, &["table", "outcome"]))?,
            follower_rows: registry.add(IntCounterVec::new(followed, &["table", "follower", "outcome"]))?,
            duplicates: registry.add(IntGaugeVec::new(duplicates, &["table"]))?,
            write_seconds: registry.add_timer(write, &["table"])?,
            lag: registry.add(IntGaugeVec::new(lag, &["table", "partition"]))?,
            topic_lag: registry.add(IntGaugeVec::new(topic_lag, &["table", "topic"]))?,
            newest_age: registry.add(GaugeVec::new(age, &["table"]))?,
            rank_overflows: registry.add(IntCounterVec::new(overflows, &["table"]))?,
            new_columns: registry.add(IntGaugeVec::new(new, &["table"]))?,
            registry,
        })
    }

    /// A table's share of the metrics. Its counters start at zero, so that their first rise shows as a rate.
    pub fn table(&self, name: String) -> TableMetrics {
        let metrics = TableMetrics { all: self.clone(), name };
        for outcome in [Outcome::Written, Outcome::Deleted, Outcome::Skipped, Outcome::Rejected] {
            self.records.with_label_values(&[&metrics.name, outcome.name()]).inc_by(0);
        }
        metrics.count_rank_overflows(0);
        metrics.set_new_columns(0);
        metrics
    }

    pub fn render(&self) -> Result<String> {
        self.registry.render()
    }
}

/// The metrics that carry one table's label.
pub struct TableMetrics {
    all: Metrics,
    name: String,
}

impl TableMetrics {
    pub fn set_state(&self, current: ConsumerState) {
        for (state, label) in STATES {
            self.all.state.with_label_values(&[self.name.as_str(), label]).set((state == current).into());
        }
    }

    /// Answers whether there were none before.
    pub fn set_duplicates(&self, count: u64) -> bool {
        let gauge = self.all.duplicates.with_label_values(&[&self.name]);
        let before = gauge.get();
        gauge.set(count as i64);
        before == 0
    }

    pub fn set_new_columns(&self, count: usize) {
        self.all.new_columns.with_label_values(&[&self.name]).set(count as i64);
    }

    pub fn count(&self, counts: &Counts) {
        for outcome in Outcome::ALL.into_iter().filter(|outcome| counts[*outcome] > 0) {
            self.all.records.with_label_values(&[&self.name, outcome.name()]).inc_by(counts[outcome]);
        }
    }

    pub fn count_follower_rows(&self, follower: &str, FollowerCounts { written, deleted }: FollowerCounts) {
        for (outcome, count) in [(Outcome::Written, written), (Outcome::Deleted, deleted)] {
            self.all.follower_rows.with_label_values(&[&self.name, follower, outcome.name()]).inc_by(count);
        }
    }

    pub fn count_rank_overflows(&self, count: u64) {
        self.all.rank_overflows.with_label_values(&[&self.name]).inc_by(count);
    }

    pub fn write_seconds(&self) -> Histogram {
        self.all.write_seconds.with_label_values(&[&self.name])
    }

    pub fn set_lag(&self, partition: i32, records: i64) {
        self.all.lag.with_label_values(&[&self.name, &partition.to_string()]).set(records);
    }

    /// Takes away the lag of a partition that this process no longer reads.
    pub fn forget_lag(&self, partition: i32) {
        // The only error is that the lag was never set.
        let _ = self.all.lag.remove_label_values(&[&self.name, &partition.to_string()]);
    }

    /// `None` if this process reads no partition of the topic.
    pub fn set_topic_lag(&self, topic: &str, records: Option<i64>) {
        let labels = [self.name.as_str(), topic];
        match records {
            Some(records) => self.all.topic_lag.with_label_values(&labels).set(records),
            // The only error is that the lag was never set.
            None => drop(self.all.topic_lag.remove_label_values(&labels)),
        }
    }

    pub fn set_newest_age(&self, seconds: f64) {
        self.all.newest_age.with_label_values(&[&self.name]).set(seconds);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_start_at_zero_and_a_forgotten_lag_is_gone() {
        let metrics = Metrics::new().unwrap();
        let table = metrics.table("shop.\"Person\"".into());
        table.set_lag(0, 7);
        table.set_lag(1, 9);
        table.forget_lag(1);
        let text = metrics.render().unwrap();
        assert!(text.contains(r#"lastword_records_total{outcome="rejected",table="shop.\"Person\""} 0"#), "{text}");
        assert!(text.contains(r#"lastword_lag_records{partition="0",table="shop.\"Person\""} 7"#), "{text}");
        assert!(!text.contains(r#"partition="1""#), "{text}");
    }
}
