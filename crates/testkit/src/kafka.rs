//! A topic, as its producer and its operator see it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::message::{Header, Headers, Message as _, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};
use serde_json::Value;

use super::{PATIENCE, block_on, eventually, micros};

/// A Kafka record, to send or as read.
#[derive(Clone, Debug, Default)]
pub struct Message {
    pub partition: i32,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    /// Milliseconds; now, if `None`.
    pub timestamp: Option<i64>,
    pub headers: BTreeMap<String, String>,
}

impl Message {
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    pub fn json(value: &Value) -> Self {
        Self::new(value.to_string())
    }

    /// A record whose value is Kafka's null.
    pub fn null() -> Self {
        Self::default()
    }

    pub fn key(self, key: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    pub fn partition(self, partition: i32) -> Self {
        Self { partition, ..self }
    }

    pub fn stamped(self, date: &str) -> Self {
        Self { timestamp: Some(micros(date) / 1000), ..self }
    }
}

/// Remembers a producer's first failed delivery.
#[derive(Default)]
struct Failures(OnceLock<String>);

impl ClientContext for Failures {}

impl ProducerContext for Failures {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.get_or_init(|| error.to_string());
        }
    }
}

pub struct Topic {
    pub name: String,
    config: ClientConfig,
    producer: OnceCell<BaseProducer<Failures>>,
}

impl Topic {
    /// A handle on a topic that need not exist yet.
    pub(super) fn named(broker: &str, name: String) -> Self {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", broker);
        Self { name, config, producer: OnceCell::new() }
    }

    pub fn create(&self, partitions: i32) {
        self.create_with(partitions, &[]);
    }

    pub fn create_with(&self, partitions: i32, config: &[(&str, &str)]) {
        let brokers_default = TopicReplication::Fixed(-1);
        let topic = NewTopic { config: config.to_vec(), ..NewTopic::new(&self.name, partitions, brokers_default) };
        let results = block_on(self.admin().create_topics([&topic], &AdminOptions::new()));
        results.expect("an answer from Kafka").remove(0).expect("a new topic");
        self.await_leaders(partitions);
    }

    /// Adds partitions, and gives a handle whose producer knows of them.
    pub fn grown_to(&self, partitions: i32) -> Self {
        let more = NewPartitions::new(&self.name, partitions as usize);
        let results = block_on(self.admin().create_partitions([&more], &AdminOptions::new()));
        results.expect("an answer from Kafka").remove(0).expect("new partitions");
        self.await_leaders(partitions);
        Self { name: self.name.clone(), config: self.config.clone(), producer: OnceCell::new() }
    }

    pub fn delete(&self) {
        let results = block_on(self.admin().delete_topics(&[&self.name], &AdminOptions::new()));
        results.expect("an answer from Kafka").remove(0).expect("a deletion");
    }

    /// Deletes it and makes it again with one partition, and gives a handle whose producer knows only the new one.
    pub fn made_again(&self) -> Self {
        self.delete();
        self.create(1);
        Self { name: self.name.clone(), config: self.config.clone(), producer: OnceCell::new() }
    }

    fn await_leaders(&self, partitions: i32) {
        let reader = self.reader("tests");
        eventually("the topic has leaders", || {
            let leads = |p| reader.fetch_watermarks(&self.name, p, Duration::from_secs(5)).is_ok();
            self.partitions(&reader).len() == partitions as usize && (0..partitions).all(leads)
        });
    }

    /// A handle whose producer compresses with `codec`.
    pub fn compressing(&self, codec: &str) -> Self {
        let mut config = self.config.clone();
        config.set("compression.type", codec);
        Self { name: self.name.clone(), config, producer: OnceCell::new() }
    }

    /// Sends in order, and returns when the broker has everything.
    pub fn send(&self, messages: impl IntoIterator<Item = Message>) {
        let producer = self.producer.get_or_init(|| {
            let mut config = self.config.clone();
            config.set("enable.idempotence", "true");
            config.create_with_context(Failures::default()).expect("a producer")
        });
        for chunk in &messages.into_iter().chunks(20_000) {
            for message in chunk {
                let mut record = BaseRecord::<[u8], [u8]>::to(&self.name).partition(message.partition);
                record.key = message.key.as_deref();
                record.payload = message.value.as_deref();
                record.timestamp = message.timestamp;
                for (key, value) in &message.headers {
                    let headers: OwnedHeaders = record.headers.take().unwrap_or_default();
                    record.headers = Some(headers.insert(Header { key, value: Some(value) }));
                }
                producer.send(record).map_err(|(error, _)| error).expect("room in the queue");
            }
            producer.flush(PATIENCE).expect("delivery in time");
        }
        if let Some(error) = producer.context().0.get() {
            panic!("a message for {} was lost: {error}", self.name);
        }
    }

    /// Everything in the topic, partition by partition; nothing if there is no such topic.
    pub fn read(&self) -> Vec<Message> {
        let reader = self.reader("tests");
        let deadline = Instant::now() + PATIENCE;
        let mut messages = Vec::new();
        for partition in self.partitions(&reader) {
            let (low, high) = reader.fetch_watermarks(&self.name, partition, PATIENCE).unwrap();
            let mut list = TopicPartitionList::new();
            list.add_partition_offset(&self.name, partition, Offset::Offset(low)).unwrap();
            reader.assign(&list).unwrap();
            let mut next = low;
            while next < high {
                assert!(Instant::now() < deadline, "gave up reading {}", self.name);
                let Some(record) = reader.poll(Duration::from_millis(100)) else { continue };
                let record = record.expect("a record");
                next = record.offset() + 1;
                let headers = record.headers().into_iter().flat_map(Headers::iter).map(|header| {
                    let value = String::from_utf8_lossy(header.value.unwrap_or_default());
                    (header.key.to_owned(), value.into_owned())
                });
                messages.push(Message {
                    partition,
                    key: record.key().map(<[u8]>::to_vec),
                    value: record.payload().map(<[u8]>::to_vec),
                    timestamp: record.timestamp().to_millis(),
                    headers: headers.collect(),
                });
            }
        }
        messages
    }

    /// The offset that `group` has committed for each partition, or 0.
    pub fn committed(&self, group: &str) -> Vec<i64> {
        let reader = self.reader(group);
        let mut list = TopicPartitionList::new();
        for partition in self.partitions(&reader) {
            list.add_partition(&self.name, partition);
        }
        let list = reader.committed_offsets(list, PATIENCE).expect("the group's offsets");
        let offsets = list.elements().into_iter().map(|element| element.offset());
        offsets.map(|offset| if let Offset::Offset(offset) = offset { offset } else { 0 }).collect()
    }

    /// Commits an offset of partition 0 with no metadata, as Kafka's own tools do.
    pub fn commit(&self, group: &str, offset: i64) {
        self.commit_with_metadata(group, offset, "");
    }

    pub fn commit_with_metadata(&self, group: &str, offset: i64, metadata: &str) {
        let mut list = TopicPartitionList::new();
        let mut partition = list.add_partition(&self.name, 0);
        partition.set_offset(Offset::Offset(offset)).unwrap();
        partition.set_metadata(metadata);
        self.reader(group).commit(&list, CommitMode::Sync).expect("a commit");
    }

    /// The offset and the metadata that `group` has committed for partition 0.
    pub fn last_commit(&self, group: &str) -> (i64, String) {
        let mut list = TopicPartitionList::new();
        list.add_partition(&self.name, 0);
        let list = self.reader(group).committed_offsets(list, PATIENCE).expect("the group's offsets");
        let partition = &list.elements()[0];
        (partition.offset().to_raw().unwrap(), partition.metadata().to_owned())
    }

    /// Removes a group's offsets, as Kafka does when it has had no member for a week.
    pub fn forget_group(&self, group: &str) {
        let results = block_on(self.admin().delete_groups(&[group], &AdminOptions::new()));
        results.expect("an answer from Kafka").remove(0).expect("a deletion");
    }

    /// The offset that the next record of `partition` will get.
    pub fn end(&self, partition: i32) -> i64 {
        self.reader("tests").fetch_watermarks(&self.name, partition, PATIENCE).expect("the partition's offsets").1
    }

    /// How many consumers share the topic as `group`; 0 while they rebalance.
    pub fn members(&self, group: &str) -> usize {
        let groups = self.reader("tests").fetch_group_list(Some(group), PATIENCE).unwrap();
        let stable = groups.groups().iter().filter(|group| group.state() == "Stable");
        stable.map(|group| group.members().len()).sum()
    }

    /// Removes the records of partition 0 below `offset`, as retention would.
    pub fn forget_before(&self, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.name, 0, Offset::Offset(offset)).unwrap();
        block_on(self.admin().delete_records(&list, &AdminOptions::new())).expect("a deletion");
    }

    fn partitions(&self, reader: &BaseConsumer) -> Vec<i32> {
        let metadata = reader.fetch_metadata(Some(&self.name), PATIENCE).expect("Kafka's metadata");
        (0..metadata.topics()[0].partitions().len() as i32).collect()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config.create().expect("an admin client")
    }

    fn reader(&self, group: &str) -> BaseConsumer {
        let mut config = self.config.clone();
        config.set("group.id", group).set("enable.auto.commit", "false");
        config.set("fetch.wait.max.ms", "20").create().expect("a consumer")
    }
}

/// The topics whose names start with `prefix`.
pub fn topics(broker: &str, prefix: &str) -> rdkafka::error::KafkaResult<Vec<String>> {
    let admin = Topic::named(broker, prefix.to_owned()).admin();
    let metadata = admin.inner().fetch_metadata(None, Duration::from_secs(10))?;
    let names = metadata.topics().iter().map(|topic| topic.name().to_owned());
    Ok(names.filter(|name| name.starts_with(prefix)).collect())
}

/// Deletes the topics whose names start with `prefix`, and with them their groups' offsets.
pub(super) fn delete_topics(broker: &str, prefix: &str) -> rdkafka::error::KafkaResult<()> {
    let names = topics(broker, prefix)?;
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    if !names.is_empty() {
        let admin = Topic::named(broker, prefix.to_owned()).admin();
        block_on(admin.delete_topics(&names, &AdminOptions::new()))?;
    }
    Ok(())
}
