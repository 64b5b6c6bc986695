//! How far a table's consumer group is behind, and whether anybody is in it, as seen from outside the consumers.

use std::time::Duration;

use crate::kafka::{Brokers, Offsets};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::now;

/// A message is overdue once its Kafka timestamp is this old.
pub const OVERDUE_AFTER: Duration = Duration::from_secs(5 * 60);

/// What waits for a group in some topics.
#[derive(Default)]
pub struct Backlog {
    /// The offsets between the group's commits and the ends of the partitions.
    pub lag: i64,
    /// Those of them that are overdue.
    pub overdue: i64,
    /// The topics that no member of the group reads.
    pub unread: Vec<String>,
}

impl Backlog {
    /// Blocks.
    pub fn of(brokers: &Brokers, group: &str, topics: &[String]) -> Result<Self> {
        let mut backlog = Self::default();
        for topic in topics {
            backlog.add(brokers, group, topic)?;
        }
        let members = brokers.members(group)?;
        backlog.unread = topics.iter().filter(|topic| members.reading(topic) == 0).cloned().collect();
        Ok(backlog)
    }

    fn add(&mut self, brokers: &Brokers, group: &str, topic: &str) -> Result<()> {
        let missing =
            || Error::new(Code::NoTopic, format!("Kafka has no topic `{topic}`; create it, or correct `topic`"));
        let (starts, ends) = brokers.extent(topic)?.ok_or_else(missing)?;
        let partitions = Vec::from_iter(ends.keys().copied());
        let committed = brokers.committed_by(group, topic, &partitions)?;
        let waiting_below = |limits: &Offsets| -> i64 {
            let of_partitions = limits.iter().map(|(partition, limit)| {
                let next = committed.get(partition).max(starts.get(partition)).unwrap_or(limit);
                limit.distance_from(*next).max(0)
            });
            of_partitions.sum()
        };
        let lag = waiting_below(&ends);
        self.lag += lag;
        if lag > 0 {
            let first_recent = brokers.offsets_at(topic, &partitions, now() - OVERDUE_AFTER.as_micros() as i64)?;
            self.overdue += waiting_below(&first_recent).min(lag);
        }
        Ok(())
    }
}
