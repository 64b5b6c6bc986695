//! Decides whether lastword wrote a version above the cutoff, when no record in the topic explains it.

use lastword_cassandra::table::Table;
use lastword_cassandra::table::marks::LoadedMark;
use lastword_cassandra::table::watermark::SKEW;
use lastword_core::model::Version;

/// Whether a change since the cutoff accounts for a difference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Explained {
    No,
    /// One of lastword's writers may have made it, and so may another client.
    Perhaps,
    Yes,
}

/// What is known about the writes that lastword has made since the cutoff.
pub struct Evidence<'a> {
    pub table: &'a Table,
    pub cut: Version,
    /// A record that is dated up to the cutoff may have a version up to this.
    pub reach: Version,
    /// No load has written above this.
    pub loaded: Option<Version>,
    /// The same limit, but ignoring rows that were dated in the future.
    pub timely: Option<Version>,
    /// Whether every stream record above the cutoff is known.
    pub complete: bool,
    /// When the scan began.
    pub began: i64,
    /// Whether static columns are compared with an export that may lack the later rows of their partitions.
    pub lacks_rows: bool,
}

impl Evidence<'_> {
    pub fn explains(&self, version: Version) -> Explained {
        let may_be_loaded = LoadedMark::explains(self.loaded, self.table, version);
        // A version between the two marks may belong to a future-dated row of a load, or to another client's clock. It
        // cannot be a clock's if it equals the mark or lies in the future.
        let is_no_clock = Some(version) == self.loaded || version.micros() > self.began + SKEW;
        if version <= self.reach {
            Explained::No
        } else if may_be_loaded && (Some(version) <= self.timely || is_no_clock) {
            Explained::Yes
        } else if may_be_loaded || !self.complete {
            Explained::Perhaps
        } else {
            Explained::No
        }
    }
}
