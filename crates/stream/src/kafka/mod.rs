//! The only code that speaks to Kafka and to its schema registry.
//!
//! Every call here tells two kinds of error apart. One that is retryable may pass, and can be waited out. Any other
//! lasts until somebody changes a setting or the cluster.

mod brokers;
mod faults;
mod member;
mod message;
mod producer;
mod registry;
mod security;
mod settings;

use std::collections::BTreeMap;

use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

pub use brokers::Brokers;
pub use member::{Event, Member};
pub use message::Message;
pub use producer::Producer;
pub use registry::Registry;

/// An offset for each of some partitions of one topic.
pub type Offsets = BTreeMap<i32, i64>;

/// The metadata that was committed with each of some offsets.
pub type CommitNotes = BTreeMap<i32, String>;

fn list(topic: &str, offsets: impl IntoIterator<Item = (i32, Offset)>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(topic, partition, offset)?;
    }
    Ok(list)
}

fn list_at(topic: &str, offsets: &Offsets) -> KafkaResult<TopicPartitionList> {
    list(topic, offsets.iter().map(|(partition, offset)| (*partition, Offset::Offset(*offset))))
}

/// The offsets in a broker's answer. A partition that has none is left out.
fn answered(list: TopicPartitionList) -> KafkaResult<Offsets> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(offset) = element.offset() {
            offsets.insert(element.partition(), offset);
        }
    }
    Ok(offsets)
}
