//! A Kafka message that owns its bytes.

use rdkafka::Message as _;
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Header, Headers, OwnedHeaders};

use super::Offset;
use lastword_core::panics::unless_it_panics;

/// A message that was read, or one to be sent. Sending ignores `partition` and `offset`.
#[derive(Debug, Clone, Default)]
pub struct Message {
    pub partition: i32,
    pub offset: Offset,
    /// Milliseconds since 1970.
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub(super) headers: Option<OwnedHeaders>,
}

impl Message {
    pub fn new(key: Option<Vec<u8>>, value: Option<Vec<u8>>) -> Self {
        Self { key, value, ..Self::default() }
    }

    pub(super) fn copy_of(message: &BorrowedMessage<'_>) -> Self {
        Self {
            partition: message.partition(),
            offset: Offset::new(message.offset()),
            timestamp: message.timestamp().to_millis(),
            key: message.key().map(<[u8]>::to_vec),
            value: message.payload().map(<[u8]>::to_vec),
            headers: message.headers().map(BorrowedHeaders::detach),
        }
    }

    /// Adds a header after those that the message has.
    pub fn add_header(&mut self, key: &str, value: &str) {
        self.headers = Some(self.headers.take().unwrap_or_default().insert(Header { key, value: Some(value) }));
    }

    /// The headers in order, less any whose name is not UTF-8.
    pub fn headers(&self) -> Vec<(&str, Option<&[u8]>)> {
        let Some(all) = &self.headers else { return Vec::new() };
        // rdkafka panics on such a name, and offers no other way to the headers after it.
        let readable = (0..all.count()).filter_map(|index| unless_it_panics(|| all.get(index)));
        readable.map(|header| (header.key, header.value)).collect()
    }

    /// The bytes of the key and the value.
    pub fn size(&self) -> usize {
        self.key.iter().chain(&self.value).map(Vec::len).sum()
    }

    pub fn timestamp_micros(&self) -> Option<i64> {
        self.timestamp.map(|millis| millis.saturating_mul(1000))
    }
}
