//! Kafka messages to ranked records.

mod ranks;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::ranks::Window;
use crate::config::{MessageFormat, OnNull, TableSettings};
use crate::format::{Mapping, MessageReader, Rejected};
use crate::kafka::Message;
use crate::model::{Cause, Channel, Precision, Record, Reject, Ticks};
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

/// Decodes the messages of some partitions, each partition's once and in order.
pub struct Decoder {
    reader: MessageReader,
    on_null: OnNull,
    ticks: Ticks,
    key_len: usize,
    ranking: Ranking,
    windows: BTreeMap<i32, Window>,
    overflows: u64,
}

impl Decoder {
    pub fn of(table: &Table, ranking: Ranking) -> crate::error::Result<Self> {
        Ok(Self::new(table.mapping(Channel::Stream)?, &table.settings, table.layout.key_len, ranking))
    }

    /// `key_len` is the number of columns in a record's key.
    pub fn new(mapping: Arc<Mapping>, settings: &TableSettings, key_len: usize, ranking: Ranking) -> Self {
        let (format, on_null) =
            settings.stream.as_ref().map(|stream| (stream.format, stream.on_null)).unwrap_or_default();
        Self {
            reader: match format {
                MessageFormat::Json => MessageReader::new(mapping),
            },
            on_null,
            ticks: settings.ticks(),
            key_len,
            ranking,
            windows: BTreeMap::new(),
            overflows: 0,
        }
    }

    /// The message's record, with its rank added to its version.
    pub fn decode(&mut self, message: &Message, now: i64) -> Result<Record, Reject> {
        match self.read(message, now) {
            Ok(mut record) => {
                let tick = record.version;
                record.version = tick.saturating_add(self.rank(message, record.cells.prefix(self.key_len), tick));
                let ranked = self.ranking != Ranking::None;
                self.overflows += u64::from(ranked && record.version > self.ticks.last(tick));
                Ok(record)
            }
            Err(rejected) => {
                self.recall(message);
                Err(rejected.reject)
            }
        }
    }

    /// Counts a message that is not to be written towards the ranks of those after it.
    ///
    /// Any message whose key and tick can be read counts, whatever the clock says. So ranks stay the same
    /// when a replay accepts what was once rejected: a date that was ahead, or a value that the mapping
    /// has since learnt to read.
    pub fn recall(&mut self, message: &Message) {
        if !matches!(self.ranking, Ranking::Ties { .. }) {
            return;
        }
        let (cells, tick) = match self.read(message, END_OF_TIME) {
            Ok(record) => (record.cells, record.version),
            Err(Rejected { key: Some(key), tick: Some(tick), .. }) => (key, tick),
            Err(_) => return,
        };
        self.rank(message, cells.prefix(self.key_len), tick);
    }

    /// How many ranks have outgrown their tick since the last call.
    pub fn take_overflows(&mut self) -> u64 {
        std::mem::take(&mut self.overflows)
    }

    fn read(&mut self, message: &Message, now: i64) -> Result<Record, Rejected> {
        match (&message.value, self.on_null) {
            (Some(value), _) => self.reader.read(value, now),
            (None, OnNull::Delete) => self.reader.read_null(message.key.as_deref(), message.timestamp_micros(), now),
            (None, OnNull::Reject) => {
                let remedy = "the message has no value; if that means a delete, set on-null = \"delete\"";
                Err(Reject::new(Cause::Syntax, remedy).into())
            }
        }
    }

    fn rank(&mut self, message: &Message, key: &[u8], tick: i64) -> i64 {
        match self.ranking {
            Ranking::None => 0,
            Ranking::Offset => 1 + message.offset,
            Ranking::Ties { window } => {
                let window = self.windows.entry(message.partition).or_insert_with(|| Window::new(window));
                window.rank(message.offset, key, tick)
            }
        }
    }
}
