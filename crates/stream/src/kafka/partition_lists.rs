//! Converts offsets to and from librdkafka's lists of partitions.

use std::time::Duration;

use rdkafka::error::KafkaResult;
use rdkafka::{Offset as KafkaOffset, TopicPartitionList};

use super::{Offset, Offsets};

/// How long a broker has to answer one question.
pub(super) const ANSWER_TIME: Duration = Duration::from_secs(8);

pub(super) fn list(
    topic: &str,
    offsets: impl IntoIterator<Item = (i32, KafkaOffset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(topic, partition, offset)?;
    }
    Ok(list)
}

pub(super) fn list_at(topic: &str, offsets: &Offsets) -> KafkaResult<TopicPartitionList> {
    list(topic, offsets.iter().map(|(partition, offset)| (*partition, KafkaOffset::Offset(offset.get()))))
}

/// The offsets in a broker's answer. A partition that has none is left out.
pub(super) fn answered(list: TopicPartitionList) -> KafkaResult<Offsets> {
    let mut offsets = Offsets::new();
    for element in list.elements() {
        element.error()?;
        if let KafkaOffset::Offset(offset) = element.offset() {
            offsets.insert(element.partition(), Offset::new(offset));
        }
    }
    Ok(offsets)
}
