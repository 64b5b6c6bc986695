//! Who can have written a version above the cut, where the topic has no record to show for it.

use lastword_cassandra::table::Table;
use lastword_cassandra::table::marks::LoadedMark;
use lastword_cassandra::table::watermark::SKEW;
use lastword_core::model::Version;

/// Whether a change since the cut accounts for a difference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Explained {
    No,
    /// One of lastword's writers may have made it, and so may another client.
    Perhaps,
    Yes,
}

pub struct Evidence<'a> {
    pub table: &'a Table,
    pub cut: Version,
    /// A record that is dated up to the cut may have a version up to this.
    pub reach: Version,
    /// No load has written above this.
    pub loaded: Option<Version>,
    /// The same, leaving out rows that were dated in the future.
    pub timely: Option<Version>,
    /// Whether every stream record above the cut is known.
    pub complete: bool,
    /// When the scan began.
    pub began: i64,
}

impl Evidence<'_> {
    pub fn explains(&self, version: Version) -> Explained {
        let may_be_loaded = LoadedMark::explains(self.loaded, self.table, version);
        // Between the two marks lie the rows that were loaded ahead of their time, and every other client's clock.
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
