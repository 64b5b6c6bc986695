//! Publishes the workload's messages, through outages of the broker, and follows the group's commits.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::shelves;
use crate::workload::{PARTITIONS, Workload, partition};
use testkit::Table;

/// A hundred records a second.
const BURST: (usize, Duration) = (10, Duration::from_millis(100));
/// The source rests at this backlog, so that a slow machine catches up too.
const MOST_BEHIND: i64 = 1_500;
/// The messages before the export lie further back than any rewind.
const LONG_AGO_MS: i64 = 3_600_000;

type Offsets = [i64; PARTITIONS];

pub struct Feed<'a> {
    workload: &'a Workload,
    topic: String,
    producer: ThreadedProducer<DefaultProducerContext>,
    group: BaseConsumer,
    group_of_shelves: BaseConsumer,
    made: AtomicUsize,
    ends: Mutex<Offsets>,
    committed: Mutex<Offsets>,
    next_burst: Mutex<Instant>,
}

impl<'a> Feed<'a> {
    pub fn new(table: &Table, workload: &'a Workload) -> Self {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &table.sandbox.addresses.kafka).set("reconnect.backoff.max.ms", "500");
        config.set("enable.metrics.push", "false");
        // No message is dropped or doubled, so each gets the offset that the workload expects.
        let producer =
            config.clone().set("enable.idempotence", "true").set("message.timeout.ms", "0").create().unwrap();
        config.set("enable.auto.commit", "false");
        let [group, group_of_shelves] = [table.name.clone(), shelves::name(table)]
            .map(|name| config.set("group.id", format!("{}.{name}", table.sandbox.keyspace)).create().unwrap());
        let ((made, ends, committed), next_burst) = (Default::default(), Mutex::new(Instant::now()));
        Self {
            workload,
            topic: table.topic.name.clone(),
            producer,
            group,
            group_of_shelves,
            made,
            ends,
            committed,
            next_burst,
        }
    }

    /// How many of the workload's records the source has made.
    pub fn made(&self) -> usize {
        self.made.load(SeqCst)
    }

    /// Commits that the group has made, though perhaps not its latest.
    pub fn committed(&self) -> Offsets {
        *self.committed.lock().unwrap()
    }

    pub fn has_caught_up(&self) -> bool {
        self.committed() == *self.ends.lock().unwrap()
    }

    /// Makes the next `count` records.
    pub fn make(&self, count: usize) {
        let first = self.made.fetch_add(count, SeqCst);
        for (index, record) in (first..).zip(&self.workload.records[first..first + count]) {
            let Some(offset) = record.offset else { continue };
            let (value, partition) = (self.workload.message(index).to_string(), partition(record.key));
            let key = record.key.to_string();
            let mut message = BaseRecord::to(&self.topic).partition(partition as i32).key(&key).payload(&value);
            message.timestamp = (index < self.workload.exported).then_some(self.workload.time / 1_000 - LONG_AGO_MS);
            self.producer.send(message).map_err(|(error, _)| error).expect("room in the queue");
            self.ends.lock().unwrap()[partition] = offset + 1;
        }
    }

    /// Makes a few more, if it is time.
    pub fn trickle(&self) {
        let behind = self.ends.lock().unwrap().iter().sum::<i64>() - self.committed().iter().sum::<i64>();
        let mut next_burst = self.next_burst.lock().unwrap();
        if Instant::now() >= *next_burst && behind < MOST_BEHIND {
            *next_burst = Instant::now() + BURST.1;
            self.make(BURST.0);
        }
    }

    /// The same for the second table, whose consumers have a group of their own.
    pub fn have_shelves_caught_up(&self) -> bool {
        let mut committed = Offsets::default();
        self.commits_of(&self.group_of_shelves)
            .into_iter()
            .for_each(|(partition, offset)| committed[partition] = offset);
        committed == *self.ends.lock().unwrap()
    }

    /// Asks for the commits, and keeps the old ones if the broker is away.
    pub fn look(&self) {
        for (partition, offset) in self.commits_of(&self.group) {
            self.committed.lock().unwrap()[partition] = offset;
        }
    }

    fn commits_of(&self, group: &BaseConsumer) -> Vec<(usize, i64)> {
        let mut question = TopicPartitionList::new();
        question.add_partition_range(&self.topic, 0, PARTITIONS as i32 - 1);
        let Ok(answer) = group.committed_offsets(question, Duration::from_secs(2)) else { return Vec::new() };
        let elements = answer.elements();
        let commits = elements.iter().filter_map(|element| match element.offset() {
            Offset::Offset(offset) => Some((element.partition() as usize, offset)),
            _ => None,
        });
        commits.collect()
    }
}
