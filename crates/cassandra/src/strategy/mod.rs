//! The ways to make the newest record win. A strategy takes facts and returns statements as data;
//! it does no I/O, and nothing outside this folder knows one by name.

mod eventual;
mod lwt;
mod marked;
mod needs;
mod pause;
mod registry;
mod split_row;
mod statement;
mod timestamp;

pub use needs::Needs;
pub use registry::Strategies;
pub use statement::{Condition, Content, Expiry, Stamp, Statement, Version};

use lastword_core::model::Outcome;

pub use lastword_core::model::{Channel, StoredRow};

/// How a table is written and read.
pub trait Strategy: Send + Sync {
    /// The value of `strategy` in the configuration and in the table's contract.
    fn name(&self) -> &'static str;

    /// What the strategy asks of a table and of its records.
    fn needs(&self) -> Needs;

    /// What to send next for a record. `last` is the reply to the previous [`Step::Ask`], if any.
    ///
    /// A step may be sent more than once, as a reply can be lost.
    fn step(&self, write: &Write, last: Option<Reply>) -> Step;

    /// Whether a record that is stored replaces the cells that it sets, a delete leaves nothing of earlier records, and
    /// the one that wins is the last to arrive, or under `detects_stale` the first of the highest version. If so, and
    /// the writes do not commute, one write may stand for several records of a key.
    fn overwrites(&self) -> bool {
        false
    }

    /// Picks, from the stored rows of one key, the one that counts.
    fn winner(&self, rows: &[StoredRow]) -> Option<Winner>;

    /// Whether [`Strategy::winner`] needs the cells' write times to tell which row wins, and whether that is live.
    /// If not, a read of one key spares Cassandra them.
    fn wins_by_write_times(&self) -> bool {
        true
    }

    /// Whether a snapshot should call [`Strategy::tidy`] once it has written the key. `cutoff` is the snapshot's cutoff:
    /// the version up to which it has every change.
    fn is_untidy(&self, _rows: &[StoredRow], _cutoff: Version) -> bool {
        false
    }

    /// Statements, sent together, that make a key's rows fewer and change nothing that a reader sees.
    ///
    /// `file` is given if the snapshot has the winner's content, which [`Content::Record`] then
    /// writes. Its version is the winner's.
    fn tidy(&self, _rows: &[StoredRow], _cutoff: Version, _file: Option<&Write>) -> Vec<Statement> {
        Vec::new()
    }
}

/// What a strategy may know of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Write {
    /// The record's version; zero if the strategy needs no dates.
    pub version: Version,
    /// How the record arrived.
    pub channel: Channel,
    /// Whether the record is a delete, or has expired already.
    pub removes: bool,
    /// Whether the row may expire, by the record's TTL or the table's default.
    pub may_expire: bool,
    /// Whether most of the latest conditional writes met an existing row: a hint, to save a round trip.
    pub row_expected: bool,
}

/// A strategy's next move for one record.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Send these together; the record is then written or deleted.
    Send(Vec<Statement>),
    /// Send these together under a condition, and come back with the reply.
    Ask(Vec<Statement>, Condition),
    /// The record has been written or deleted.
    Applied,
    /// The table has something newer.
    Stale,
}

/// Cassandra's answer to a [`Step::Ask`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// The condition held.
    Applied,
    /// The condition did not hold.
    NotApplied {
        /// The row's version column, if it has one.
        stored: Option<Version>,
        /// Whether an earlier try went unanswered, and so may be what the row now holds.
        after_lost_reply: bool,
    },
}

/// The stored row that counts for a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Winner {
    /// Its place among the rows.
    pub index: usize,
    /// Its version, where that can be told.
    pub version: Option<Version>,
    /// False for the delete-flag row that a delete or an expiry has left.
    pub live: bool,
}

impl Winner {
    /// Makes a winner from its three fields.
    pub fn new(index: usize, version: Option<Version>, live: bool) -> Self {
        Self { index, version, live }
    }
}

impl Write {
    /// A record that is no delete, and does not expire.
    pub fn new(version: Version, channel: Channel) -> Self {
        Self { version, channel, removes: false, may_expire: false, row_expected: false }
    }

    /// The outcome of the record once it is stored.
    #[doc(hidden)]
    pub fn outcome(&self) -> Outcome {
        if self.removes { Outcome::Deleted } else { Outcome::Written }
    }
}
