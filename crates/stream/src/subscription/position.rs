//! How far one partition has come. It is stored before each commit to Kafka.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{SettingsSpans, Timeline};
use crate::kafka::{Message, Offset};
use crate::order::{OrderAtCommit, VersionBoost};
use lastword_cassandra::store::StateDocument;
use lastword_cassandra::table::lease::LastRewind;
use lastword_cassandra::table::streamed::PositionBounds;

/// All that the next owner of a partition needs in order to go on where this one stopped.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub partition: i32,
    /// The document's write time. Each new owner begins far above the last, whose late writes then lose.
    pub serial: i64,
    /// The next offset to be written.
    pub offset: Offset,
    /// The highest that `offset` has been.
    pub reached: Offset,
    #[serde(rename = "note")]
    pub metadata: CommitMetadata,
    /// `None` where the strategy has no use for versions.
    #[serde(rename = "seal")]
    pub snapshot: Option<OrderAtCommit>,
    #[serde(rename = "lift")]
    pub boost: VersionBoost,
    /// The name of the [settings](super::MappingSettings) that the messages are read with.
    pub mapping: String,
    /// The messages below this offset were read with other settings.
    pub mapped_from: Offset,
    #[serde(default)]
    pub spans: SettingsSpans,
    /// Set while a restate is unfinished: the end of the offsets that it writes again.
    #[serde(default)]
    pub restating_to: Option<Offset>,
    /// The messages below this offset were committed by release 0.1.0, or by another tool.
    pub inherited_below: Offset,
    /// For each column that was added to the table, the offset of the first message that had its field.
    pub arrivals: BTreeMap<String, Offset>,
    #[serde(rename = "witness")]
    pub fingerprint: Option<MessageFingerprint>,
    pub timeline: Timeline,
}

/// Readers take the bounds in `snapshot` from the same document, to explain a version.
impl StateDocument for Position {
    const KIND: &'static str = PositionBounds::KIND;
    const FORMAT: u64 = PositionBounds::FORMAT;
}

/// The part of a position that also goes to Kafka, as the metadata of the commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitMetadata {
    /// `None` in a commit of release 0.1.0 or of another tool.
    #[serde(default)]
    pub subscription: Option<String>,
    /// The number of the last [request to read the partition again](super::Subscription::ask_redo) that it has carried out.
    #[serde(default)]
    pub redone: u64,
    /// The latest load for which the partition has been rewound.
    pub honoured: LastRewind,
    /// The committer's clock. The next owner writes above it, even if its own is behind.
    pub clock: i64,
    /// How much of the reject budget its recent dead letters have used.
    #[serde(default, rename = "debt")]
    pub reject_level: u64,
}

/// Identifies one message. If its offset later holds another message, the topic has been recreated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct MessageFingerprint {
    pub offset: Offset,
    /// Its Kafka timestamp, in microseconds.
    pub timestamp: Option<i64>,
    hash: u64,
}

impl MessageFingerprint {
    pub fn of(message: &Message) -> Self {
        let mut hash = Xxh3::new();
        message.key.iter().chain(&message.value).for_each(|bytes| hash.update(bytes));
        Self { offset: message.offset, timestamp: message.timestamp_micros(), hash: hash.digest() }
    }
}
