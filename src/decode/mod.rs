//! Kafka messages to ranked records.

mod ranks;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::ranks::Window;
pub use self::ranks::{Rank, tie};
use crate::config::TableSettings;
use crate::error::Result;
use crate::format::{Mapping, Parts, Rejected, Schemas, TopicReader, Unread};
use crate::kafka::Message;
use crate::model::{Channel, Precision, Record, Reject, Ticks};
use crate::table::Table;

/// The end of the year 9999. Read as if it were that late, no date is rejected for lying ahead.
const END_OF_TIME: i64 = 253_402_300_799_000_000;

/// Where a record's rank comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ranking {
    /// The table's strategy has no use for versions.
    None,
    /// A day has room for every offset.
    Offset,
    /// The count of ties among this many earlier offsets.
    Ties { window: i64 },
}

impl Ranking {
    pub fn of(settings: &TableSettings, dated: bool) -> Self {
        match (dated, settings.precision) {
            (false, _) => Self::None,
            (true, Precision::Day) => Self::Offset,
            (true, _) => Self::Ties { window: settings.tie_window.into() },
        }
    }

    /// How many offsets before the first one to be written must be [recalled](Decoder::recall).
    pub fn read_back(self) -> i64 {
        match self {
            Self::Ties { window } => window,
            Self::None | Self::Offset => 0,
        }
    }
}

/// What a message turns out to be.
#[derive(Debug)]
pub enum Decoded {
    /// Its rank is added to its version.
    Record(Record),
    /// It changes nothing, as Debezium's tombstone after a delete.
    Skipped,
    Rejected(Reject),
}

/// Decodes the messages of some partitions, each partition's once and in order.
///
/// It may block to ask the schema registry. An error is the registry's: the message has not been counted, and can
/// be given again.
pub struct Decoder {
    reader: TopicReader,
    ticks: Ticks,
    key_len: usize,
    ranking: Ranking,
    windows: BTreeMap<i32, Window>,
    last_rank: Option<Rank>,
    overflows: u64,
}

impl Decoder {
    pub fn of(table: &Table, ranking: Ranking) -> Result<Self> {
        Ok(Self::with_mapping(table, table.mapping(Channel::Stream)?, ranking))
    }

    /// Decoders that share a mapping give each of its warnings once.
    pub fn with_mapping(table: &Table, mapping: Arc<Mapping>, ranking: Ranking) -> Self {
        let schemas = table.registry.clone().map(|registry| registry as Arc<dyn Schemas>);
        Self::new(mapping, &table.settings, schemas, table.layout.key_len, ranking)
    }

    /// `key_len` is the number of columns in a record's key.
    fn new(
        mapping: Arc<Mapping>,
        settings: &TableSettings,
        schemas: Option<Arc<dyn Schemas>>,
        key_len: usize,
        ranking: Ranking,
    ) -> Self {
        let (format, on_null) =
            settings.stream.as_ref().map(|stream| (stream.format, stream.on_null)).unwrap_or_default();
        Self {
            reader: TopicReader::new(mapping, format, on_null, schemas),
            ticks: settings.ticks(),
            key_len,
            ranking,
            windows: BTreeMap::new(),
            last_rank: None,
            overflows: 0,
        }
    }

    pub fn decode(&mut self, message: &Message, now: i64) -> Result<Decoded> {
        self.last_rank = None;
        match self.read(message, now) {
            Ok(Some(mut record)) => {
                let tick = record.version;
                record.version = tick.saturating_add(self.rank(message, record.cells.prefix(self.key_len), tick));
                let ranked = self.ranking != Ranking::None;
                self.overflows += u64::from(ranked && record.version > self.ticks.last(tick));
                Ok(Decoded::Record(record))
            }
            Ok(None) => Ok(Decoded::Skipped),
            Err(Unread::Rejected(rejected)) => self.recall(message).map(|()| Decoded::Rejected(rejected.reject)),
            Err(Unread::NoAnswer(error)) => Err(error),
        }
    }

    /// Counts a message that is not to be written towards the ranks of those after it.
    ///
    /// Any message whose key and tick can be read counts, whatever the clock says. So ranks stay the same
    /// when a replay accepts what was once rejected: a date that was ahead, or a value that the mapping
    /// has since learnt to read.
    pub fn recall(&mut self, message: &Message) -> Result<()> {
        if !matches!(self.ranking, Ranking::Ties { .. }) {
            return Ok(());
        }
        let (cells, tick) = match self.read(message, END_OF_TIME) {
            Ok(Some(record)) => (record.cells, record.version),
            Err(Unread::Rejected(Rejected { key: Some(key), tick: Some(tick), .. })) => (key, tick),
            Ok(None) | Err(Unread::Rejected(_)) => return Ok(()),
            Err(Unread::NoAnswer(error)) => return Err(error),
        };
        self.rank(message, cells.prefix(self.key_len), tick);
        Ok(())
    }

    /// The rank that the message last decoded took among its ties, even if it was rejected.
    pub fn last_rank(&self) -> Option<Rank> {
        self.last_rank
    }

    /// How many ranks have outgrown their tick since the last call.
    pub fn take_overflows(&mut self) -> u64 {
        std::mem::take(&mut self.overflows)
    }

    fn read(&mut self, message: &Message, now: i64) -> Result<Option<Record>, Unread> {
        let parts = Parts {
            key: message.key.as_deref(),
            value: message.value.as_deref(),
            headers: if self.reader.wants_headers() { message.headers() } else { Vec::new() },
            timestamp: message.timestamp_micros(),
        };
        self.reader.read(&parts, now)
    }

    fn rank(&mut self, message: &Message, key: &[u8], tick: i64) -> i64 {
        match self.ranking {
            Ranking::None => 0,
            Ranking::Offset => 1 + message.offset,
            Ranking::Ties { window } => {
                let window = self.windows.entry(message.partition).or_insert_with(|| Window::new(window));
                self.last_rank.insert(window.rank(message.offset, key, tick)).rank
            }
        }
    }
}
