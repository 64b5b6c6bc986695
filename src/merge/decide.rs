//! What a snapshot does about one key. This is the merge table of `docs/snapshots.md`, with no I/O.
//!
//! Take `precision = "s"`, TIME 02:00:00.4, and so the cut 01:59:59.999999. The file has a row
//! dated 01:30:00 whose content differs from the table's:
//!
//! | The stored version | Means | Action |
//! |---|---|---|
//! | 01:00:00 | the stream lost the change | write at 01:30:00 |
//! | 01:30:00 and a rank | it lost the last change of that second | write at 01:30:00.999999 |
//! | 02:05:00 and a rank | the row has changed since the export | leave it |

use super::{Stored, differences};
use crate::model::{Layout, Outcome, Record, Ticks, Version};
use crate::strategy::Needs;

/// A write that a snapshot has settled on, and what is to follow it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Changes what a reader sees.
    Write,
    /// Only raises the version, so that no older record can show later.
    Refresh,
    /// Gives a newer row the cells that nothing newer has set; the file row is stale.
    Fill,
    /// Is read back; if it does not show, a delete covers it, and it is revived.
    Insert,
    /// Is written at the cut and read back: repaired, else stale.
    Revive,
    /// Overrules other content and is read back: repaired, else a conflict.
    Repair,
    /// Deletes a key that the file lacks.
    Sweep,
    /// The same for a row of unknown version, so it is read back.
    TrySweep,
    /// What counts of a superseded row; it has been counted already.
    Leftover,
    /// Not a write: the strategy may now shrink the key's rows.
    Tidy,
}

impl Action {
    const ALL: [Self; 10] = [
        Self::Write,
        Self::Refresh,
        Self::Fill,
        Self::Insert,
        Self::Revive,
        Self::Repair,
        Self::Sweep,
        Self::TrySweep,
        Self::Leftover,
        Self::Tidy,
    ];

    /// A staged row's tag is that of `Write`, so a plain load is a plan as it stands.
    pub fn from_tag(tag: u8) -> Self {
        Self::ALL[usize::from(tag)]
    }

    pub fn is_sweep(self) -> bool {
        matches!(self, Self::Sweep | Self::TrySweep)
    }

    /// The file row's outcome if all goes as planned; `None` where there is no file row to count.
    pub fn outcome(self, removes: bool) -> Option<Outcome> {
        match self {
            Self::Write | Self::Refresh | Self::Insert if removes => Some(Outcome::Deleted),
            Self::Write | Self::Refresh | Self::Insert => Some(Outcome::Written),
            Self::Fill => Some(Outcome::Stale),
            Self::Revive | Self::Repair => Some(Outcome::Repaired),
            Self::Sweep | Self::TrySweep | Self::Leftover | Self::Tidy => None,
        }
    }

    /// Whether it changes what a reader sees, if all goes as planned.
    pub fn mends(self) -> bool {
        !matches!(self, Self::Refresh | Self::Fill | Self::Leftover | Self::Tidy)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Leave(Outcome),
    Do(Action, Version),
}

#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub ticks: Ticks,
    pub needs: Needs,
    /// The last microsecond of the last tick that the file has in full.
    pub cut: Version,
    /// A record that is dated up to the cut may have been written at a version up to this.
    pub reach: Version,
    pub restate: bool,
    pub sweep: bool,
}

impl Rules {
    /// For a file row that is not a delete.
    pub fn upsert(&self, layout: &Layout, record: &Record, stored: Option<Stored<'_>>) -> Decision {
        let (file, cut) = (record.version, self.cut);
        let Some(Stored { row, version, .. }) = stored.filter(|stored| stored.live) else {
            return match stored.and_then(|marker| marker.version).filter(|marker| *marker >= file) {
                None if self.needs.dates => Decision::Do(Action::Insert, file),
                None => Decision::Do(Action::Write, file),
                Some(marker) if marker < cut => Decision::Do(Action::Revive, cut),
                marker if self.is_in_doubt(file, marker) => Decision::Leave(Outcome::Conflict),
                Some(_) => Decision::Leave(Outcome::Stale),
            };
        };
        let (mut visible, mut hidden) = (false, false);
        for difference in differences(layout, record, row) {
            // A null may be a tombstone of any age.
            *if self.needs.by_cell() && difference.stored.is_none() { &mut hidden } else { &mut visible } = true;
        }
        let differs = visible || hidden;
        match version.filter(|stored| *stored >= file) {
            _ if !self.needs.dates && differs => Decision::Do(Action::Write, file),
            _ if !self.needs.dates => Decision::Leave(Outcome::Unchanged),
            None if hidden => Decision::Do(Action::Insert, file),
            None if differs => Decision::Do(Action::Write, file),
            None => Decision::Do(Action::Refresh, file),
            Some(_) if !differs => Decision::Leave(Outcome::Unchanged),
            Some(_) if self.is_in_doubt(file, version) => Decision::Leave(Outcome::Conflict),
            Some(stored) => self.contest(file, stored, visible, hidden),
        }
    }

    /// Whether a stored version lies above the cut, and yet may belong to a change that the file knows better. It
    /// cannot be overruled either, as the stream's next change would take the very next version.
    pub fn is_in_doubt(&self, file: Version, stored: Option<Version>) -> bool {
        file <= self.cut && stored.is_some_and(|stored| self.cut < stored && stored <= self.reach)
    }

    /// For other content at a stored version that is at least the file's.
    fn contest(&self, file: Version, stored: Version, visible: bool, hidden: bool) -> Decision {
        let (action, at, otherwise) = match self.overrule(file, stored) {
            Some(_) if hidden && visible => (Action::Revive, self.cut, Outcome::Conflict),
            Some(_) if hidden => (Action::Revive, self.cut, Outcome::Stale),
            Some(at) => (Action::Repair, at, Outcome::Conflict),
            None if !self.needs.by_cell() => return Decision::Leave(Outcome::Stale),
            None if self.restate => (Action::Fill, file.max(self.cut), Outcome::Stale),
            None => (Action::Fill, file, Outcome::Stale),
        };
        // Other content at the stored version would blend with it.
        if at == stored { Decision::Leave(otherwise) } else { Decision::Do(action, at) }
    }

    /// The version at which the file may overrule a stored one that is at least its own.
    fn overrule(&self, file: Version, stored: Version) -> Option<Version> {
        let end_of_tick = self.ticks.last(file);
        if self.restate && stored < self.cut {
            Some(self.cut)
        } else {
            (stored <= end_of_tick && end_of_tick <= self.cut).then_some(end_of_tick)
        }
    }

    /// For a delete in the file, or a row that has expired.
    pub fn delete(&self, file: Version, stored: Option<Stored<'_>>) -> Decision {
        let Some(Stored { version, .. }) = stored.filter(|stored| stored.live) else {
            return Decision::Do(Action::Refresh, file);
        };
        if self.is_in_doubt(file, version) {
            return Decision::Leave(Outcome::Conflict);
        }
        let overruling = version.filter(|stored| *stored >= file).and_then(|stored| self.overrule(file, stored));
        // A tombstone wins a tie; a version column has none to win.
        if self.needs.version_columns && !self.needs.commutes && overruling.is_some() && overruling == version {
            return Decision::Leave(Outcome::Conflict);
        }
        let at = overruling.unwrap_or(file);
        Decision::Do(if version <= Some(at) { Action::Write } else { Action::Refresh }, at)
    }

    /// For a stored key that the file lacks. The delete lies below the cut, so that a corrected
    /// export of the same moment can still bring the row back.
    pub fn sweep(&self, stored: Stored<'_>) -> Option<(Action, Version)> {
        let action = match stored.version {
            _ if !self.sweep || !stored.has_data() => return None,
            Some(version) if version >= self.cut => return None,
            None if self.needs.by_cell() => Action::TrySweep,
            _ => Action::Sweep,
        };
        Some((action, self.cut - 1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::model::{Cell, Channel, Column, ColumnKind, CqlType, OwnColumns, Precision, StoredCell, StoredRow};

    #[test]
    fn tags_name_their_actions() {
        assert!(Action::ALL.into_iter().all(|action| Action::from_tag(action as u8) == action));
        assert_eq!(Action::from_tag(crate::stage::ROW), Action::Write);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 4_000, ..ProptestConfig::default() })]

        #[test]
        fn a_snapshot_never_blends_and_never_overrules_what_is_above_the_cut(
            (file, tick, rank, time) in (1..5_i64, 1..5_i64, prop::sample::select(vec![0, 1, 998, 999]), 1..6_i64),
            (ours, theirs) in any::<(Option<bool>, Option<bool>)>(),
            (restate, version_columns) in any::<(bool, bool)>(),
        ) {
            let column = |kind| Column { name: String::new(), cql_type: CqlType::Blob, kind };
            let columns = vec![column(ColumnKind::Partition), column(ColumnKind::Regular)];
            let layout = Layout::new("a.b".parse().unwrap(), columns, OwnColumns::default());
            let (file, stored, cut) = (file * 1_000, tick * 1_000 + rank, time * 1_000 - 1);
            let bytes = |value: Option<bool>| value.map(|value| vec![u8::from(value)]);
            let value = bytes(ours);
            let cells = [Cell::Value(b"k"), value.as_deref().map_or(Cell::Null, Cell::Value)].into_iter().collect();
            let record = Record { version: file, channel: Channel::Batch, delete: false, expires: None, cells };
            let row = StoredRow { cells: vec![StoredCell { value: bytes(theirs), ..StoredCell::default() }], ..StoredRow::default() };
            let ticks = Ticks { precision: Precision::Ms, timezone: chrono_tz::UTC };
            let needs = Needs { dates: true, version_columns, ..Needs::default() };
            let rules = Rules { ticks, needs, cut, reach: cut, restate, sweep: false };

            match rules.upsert(&layout, &record, Some(Stored { row: &row, version: Some(stored), live: true })) {
                Decision::Do(action, at) => {
                    prop_assert_ne!(at, stored);
                    prop_assert!((file..=file.max(cut)).contains(&at));
                    prop_assert_eq!(action == Action::Fill, at < stored);
                }
                Decision::Leave(outcome) => {
                    prop_assert!(stored >= file);
                    prop_assert_eq!(outcome == Outcome::Unchanged, ours == theirs);
                    prop_assert!(!(restate && stored < cut && ours != theirs));
                }
            }
        }
    }
}
