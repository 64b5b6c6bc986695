//! How far one partition has come. It is stored before each commit to Kafka.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::Timeline;
use crate::kafka::Message;
use crate::order::{Lift, Seal};
use lastword_cassandra::store::StateDocument;
use lastword_cassandra::table::lease::LastRewind;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub partition: i32,
    /// The document's write time. Each new owner begins far above the last, whose late writes then lose.
    pub serial: i64,
    /// The next offset to be written.
    pub offset: i64,
    /// The highest that `offset` has been.
    pub reached: i64,
    pub note: Note,
    /// `None` where the strategy has no use for versions.
    pub seal: Option<Seal>,
    pub lift: Lift,
    /// The name of the [terms](super::Terms) that the messages are read with.
    pub mapping: String,
    /// The messages below this offset were read with other terms.
    pub mapped_from: i64,
    /// The messages below this offset were committed by release 0.1.0, or by another tool.
    pub inherited_below: i64,
    /// For each column that was added to the table, the offset of the first message that had its field.
    pub arrivals: BTreeMap<String, i64>,
    pub witness: Option<Witness>,
    pub timeline: Timeline,
}

impl StateDocument for Position {
    const KIND: &'static str = "position";
    const FORMAT: u64 = 1;
}

/// The part of a position that also goes to Kafka, as the metadata of the commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// `None` in a commit of release 0.1.0 or of another tool.
    #[serde(default)]
    pub subscription: Option<String>,
    /// The number of the last request to write again that it has carried out.
    #[serde(default)]
    pub redone: u64,
    /// The loads for which it has been sent back.
    pub honoured: LastRewind,
    /// The committer's clock. The next owner writes above it, even if its own is behind.
    pub clock: i64,
    /// What its recent dead letters count towards a flood.
    #[serde(default)]
    pub debt: u64,
}

/// One message, by which the partition is told from one of a topic that was made again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    pub offset: i64,
    /// In microseconds.
    pub timestamp: Option<i64>,
    hash: u64,
}

impl Witness {
    pub fn of(message: &Message) -> Self {
        let mut hash = Xxh3::new();
        message.key.iter().chain(&message.value).for_each(|bytes| hash.update(bytes));
        Self { offset: message.offset, timestamp: message.timestamp_micros(), hash: hash.digest() }
    }
}
