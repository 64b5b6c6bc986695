//! A sampled write of an SSTable, by which the table shows whether that file has been imported. No I/O.

use lastword_core::model::{Layout, Record, Version};
use serde::{Deserialize, Serialize};

use crate::merge::WinningRow;

/// What the table shows for a key once a write has arrived.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expectation {
    pub version: Version,
    pub shows: Shows,
    /// When the written cells expire, in microseconds since 1970.
    pub expires: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shows {
    /// A row of the write's version.
    Version,
    /// A row of nulls, which has no version to read.
    AnyRow,
    NoRow,
}

/// What a stored row says about a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    Shown,
    /// The write has not arrived, or a tombstone hides it.
    Lacking,
    /// A newer change, or the write's own expiry, has taken its place.
    Outdated,
}

impl Expectation {
    /// `None` for a write that leaves nothing to see.
    pub fn of(layout: &Layout, record: &Record, expires: Option<i64>, now: i64) -> Option<Self> {
        let shows = if record.removes(now) {
            Shows::NoRow
        } else if layout.own.version.is_some() || !layout.is_blank(&record.cells) {
            Shows::Version
        } else if layout.keeps_blank_rows() {
            Shows::AnyRow
        } else {
            return None;
        };
        Some(Self { version: record.version, shows, expires: expires.filter(|_| shows != Shows::NoRow) })
    }

    pub fn evidence(&self, seen: Option<WinningRow<'_>>, now: i64) -> Evidence {
        let (version, is_live) = (seen.and_then(|seen| seen.version), seen.is_some_and(|seen| seen.live));
        let is_shown = match self.shows {
            Shows::Version => version == Some(self.version),
            Shows::AnyRow => is_live,
            Shows::NoRow => !is_live,
        };
        if version > Some(self.version) {
            Evidence::Outdated
        } else if is_shown {
            Evidence::Shown
        } else if self.expires.is_some_and(|expires| expires <= now) {
            Evidence::Outdated
        } else {
            Evidence::Lacking
        }
    }
}

#[cfg(test)]
mod tests {
    use lastword_core::model::StoredRow;

    use super::Evidence::{Lacking, Outdated, Shown};
    use super::*;

    /// For no row, and for live rows of no version, an older one, the write's own and a newer one.
    fn evidence(shows: Shows, expires: Option<i64>) -> [Evidence; 5] {
        let (row, expectation) =
            (StoredRow::default(), Expectation { version: Version::from_micros(5), shows, expires });
        let live = |version: Option<i64>| {
            Some(WinningRow { row: &row, version: version.map(Version::from_micros), live: true })
        };
        [None, live(None), live(Some(4)), live(Some(5)), live(Some(6))].map(|seen| expectation.evidence(seen, 100))
    }

    #[test]
    fn only_the_writes_own_effect_shows_it() {
        assert_eq!(evidence(Shows::Version, None), [Lacking, Lacking, Lacking, Shown, Outdated]);
        assert_eq!(evidence(Shows::AnyRow, None), [Lacking, Shown, Shown, Shown, Outdated]);
        assert_eq!(evidence(Shows::NoRow, None), [Shown, Lacking, Lacking, Lacking, Outdated]);
    }

    #[test]
    fn an_expired_write_is_not_missed() {
        assert_eq!(evidence(Shows::Version, Some(100))[0], Outdated);
        assert_eq!(evidence(Shows::Version, Some(101))[0], Lacking);
    }
}
