//! What a load does about one key. This is the merge table of `docs/snapshots.md`, with no I/O.

use itertools::Itertools;

use super::rules::Standing;
use super::{Action, Conflict, Decision, MergeRules, WinningRow, differences};
use crate::table::Lifetime;
use lastword_core::model::{Cell, Column, Layout, MICROS_PER_SECOND, Outcome, Record, StoredCell, StoredRow, Version};

/// A row's expiry is worked out from the seconds that it had left when it was read, which may be a while ago.
const EXPIRY_SLACK: i64 = 60 * MICROS_PER_SECOND;

/// How a record differs from a live row.
#[derive(Debug, Default)]
pub(super) struct Contrast {
    /// The record has a value where the row has a null, which may be a tombstone of any age.
    pub nulls: bool,
    /// The row has other content below the record's version.
    pub older: bool,
    /// It has other content that is newer.
    pub newer: bool,
    /// It has other content that the record overrules at this version.
    pub overruled: Option<Version>,
    pub conflict: Option<Conflict>,
}

impl Contrast {
    pub fn is_none(&self) -> bool {
        !(self.nulls || self.older || self.newer) && self.overruled.is_none() && self.conflict.is_none()
    }
}

impl MergeRules {
    /// For a record and the stored row that counts for its key.
    pub fn decide(&self, layout: &Layout, record: &Record, stored: Option<WinningRow<'_>>, now: i64) -> Decision {
        let decision = match stored {
            _ if removes(record, stored, now) => self.delete(record.version, stored),
            Some(stored) if stored.live => self.update(layout, record, stored, now),
            marker => self.insert(record.version, marker),
        };
        match decision {
            // The later snapshot has settled the row's content.
            Decision::Conflict(conflict)
                if !conflict.is_age() && self.is_outdated() && Some(record.version) <= self.past.swept =>
            {
                Decision::Leave(Outcome::Stale)
            }
            decision => decision,
        }
    }

    /// The write of a record that a tombstone may hide.
    fn offer(&self, file: Version) -> Decision {
        Decision::Do(if file <= self.cut { Action::Insert } else { Action::Offer }, file)
    }

    /// For a key with no live row.
    fn insert(&self, file: Version, marker: Option<WinningRow<'_>>) -> Decision {
        if !self.mode.uses_dates() {
            return Decision::Do(Action::Write, file);
        }
        match marker.and_then(|marker| marker.version).filter(|version| *version >= file) {
            None if self.past.has_tied_delete && file > self.cut => Decision::Conflict(Conflict::SameDate),
            None => self.age(file).map_or(self.offer(file), Decision::Conflict),
            Some(version) if version < self.cut => Decision::Do(Action::Revive, self.cut),
            Some(version) => match self.standing(file, version) {
                Standing::InDoubt(conflict) => Decision::Conflict(conflict),
                Standing::Newer | Standing::Overruled(_) => Decision::Leave(Outcome::Stale),
            },
        }
    }

    fn update(&self, layout: &Layout, record: &Record, stored: WinningRow<'_>, now: i64) -> Decision {
        let (file, contrast) = (record.version, self.contrast(layout, record, stored, now));
        if !self.mode.uses_dates() {
            return match (contrast.is_none(), self.lifetime) {
                (false, _) => Decision::Do(Action::Write, file),
                (true, Lifetime::ByDefault) => Decision::Do(Action::Renew, file),
                (true, _) => Decision::Leave(Outcome::Unchanged),
            };
        }
        if let Some(conflict) = contrast.conflict {
            return Decision::Conflict(conflict);
        }
        if contrast.nulls && self.may_have_forgotten_a_null(file) {
            return Decision::Conflict(Conflict::ForgottenDelete);
        }
        if stored.version < Some(file) {
            return match (contrast.nulls, contrast.is_none()) {
                (true, _) => self.offer(file),
                (false, false) => Decision::Do(Action::Write, file),
                (false, true) => Decision::Do(Action::Refresh, file),
            };
        }
        let renewal = self.renewal(file, stored);
        let at = renewal.unwrap_or(file);
        match contrast {
            Contrast { nulls: true, .. } if file <= self.cut => Decision::Do(Action::Revive, self.cut),
            Contrast { overruled: Some(overruled), .. } => Decision::Do(Action::Repair, overruled.max(at)),
            Contrast { nulls: true, newer: true, .. } => Decision::Do(Action::FillNulls, file),
            Contrast { nulls: true, .. } => Decision::Do(Action::Offer, file),
            Contrast { newer: true, .. } => self.fill(layout, record, stored, renewal),
            Contrast { older: true, .. } => Decision::Do(Action::Write, at),
            Contrast { .. } => self.confirm(layout, record, stored, renewal),
        }
    }

    /// For a row of which some cells are newer.
    fn fill(&self, layout: &Layout, record: &Record, stored: WinningRow<'_>, renewal: Option<Version>) -> Decision {
        let at = if self.restate { record.version.max(self.cut) } else { renewal.unwrap_or(record.version) };
        let is_open = |cell: &StoredCell| cell.written < Some(at) || (renewal.is_some() && cell.written == Some(at));
        match self.mode.by_cell() && cells_set(layout, record, stored.row).any(is_open) {
            true => Decision::Do(Action::Fill, at),
            false => Decision::Leave(Outcome::Stale),
        }
    }

    /// For a row that has the record's content, at its version or above.
    fn confirm(&self, layout: &Layout, record: &Record, stored: WinningRow<'_>, renewal: Option<Version>) -> Decision {
        let file = record.version;
        if let Some(at) = renewal {
            return Decision::Do(Action::Renew, at);
        }
        if file <= self.cut {
            return Decision::Leave(Outcome::Unchanged);
        }
        // No earlier load has reached this version, so the row is from this load's own sample.
        if stored.version == Some(file) && self.past.horizon() < Some(file) && self.mode.commutes() {
            return Decision::Do(Action::Refresh, file);
        }
        // Unless this record has been written before, an older one could still reach its older cells and its nulls.
        let written = || cells_set(layout, record, stored.row).map(|cell| cell.written);
        let is_open = self.mode.by_cell()
            && written().all(|written| written != Some(file))
            && written().any(|written| written < Some(file));
        if is_open { Decision::Do(Action::Renew, file) } else { Decision::Leave(Outcome::Unchanged) }
    }

    /// The version at which a record starts its row's default TTL anew, if the table has one.
    fn renewal(&self, file: Version, stored: WinningRow<'_>) -> Option<Version> {
        match self.lifetime {
            Lifetime::Unlimited | Lifetime::ByRecord => None,
            // Of two cells with one write time Cassandra keeps the one that expires later.
            Lifetime::ByDefault if self.mode.by_cell() => {
                let vouched = stored.row.cells.iter().filter_map(|cell| cell.written).filter(|at| *at <= self.cut);
                Some(vouched.fold(file, Version::max))
            }
            Lifetime::ByDefault if stored.version < Some(self.cut) => stored.version.map(Version::next),
            Lifetime::ByDefault => (self.mode.commutes() && stored.version == Some(file)).then_some(file),
        }
    }

    pub(super) fn contrast(&self, layout: &Layout, record: &Record, stored: WinningRow<'_>, now: i64) -> Contrast {
        let (file, row, by_cell) = (record.version, stored.row, self.mode.by_cell());
        let version_of = |cell: &StoredCell| if by_cell { cell.written } else { stored.version };
        let differing = differences(layout, record, row).map(|other| other.index);
        let mut contrast = Contrast::default();
        for cell in differing.chain(self.other_expiries(layout, record, stored, now)).map(|index| &row.cells[index]) {
            match version_of(cell).filter(|version| *version >= file) {
                None if by_cell && cell.value.is_none() => contrast.nulls = true,
                None => contrast.older = true,
                Some(version) => match self.standing(file, version) {
                    Standing::Newer => contrast.newer = true,
                    Standing::Overruled(at) => contrast.overruled = contrast.overruled.max(Some(at)),
                    Standing::InDoubt(conflict) => contrast.conflict = contrast.conflict.or(Some(conflict)),
                },
            }
        }
        contrast
    }

    /// The places of the cells that do not expire with the record, and that no later record has written.
    pub fn other_expiries(&self, layout: &Layout, record: &Record, stored: WinningRow<'_>, now: i64) -> Vec<usize> {
        if self.lifetime != Lifetime::ByRecord {
            return Vec::new();
        }
        let end_of_tick = Some(self.ticks.last(record.version));
        let cells = stored.row.cells.iter().zip(layout.data());
        let differs = |(cell, column): (&StoredCell, &Column)| {
            let version = if self.mode.by_cell() { cell.written } else { stored.version };
            cell.value.is_some()
                && !column.cql_type.is_multi_cell()
                && version <= end_of_tick
                && expires_otherwise(record, cell, now)
        };
        cells.positions(differs).collect()
    }

    /// For a delete in the file, or a row that has expired.
    fn delete(&self, file: Version, stored: Option<WinningRow<'_>>) -> Decision {
        let Some(WinningRow { version, .. }) = stored.filter(|stored| stored.live) else {
            return Decision::Do(Action::Refresh, file);
        };
        let stored = match version {
            // A row of nulls has no version to read.
            None if self.mode.by_cell() => return Decision::Do(Action::Offer, file),
            Some(stored) if stored >= file => stored,
            _ => return Decision::Do(Action::Write, file),
        };
        // A tombstone wins a tie. A marker wins none against a condition, or against cells that expire.
        let wins_ties = self.mode.by_cell() || (self.mode.commutes() && self.lifetime == Lifetime::Unlimited);
        let highest = if file <= self.cut { self.overruling(file, stored) } else { file };
        match self.standing(file, stored) {
            Standing::Overruled(at) => Decision::Do(Action::Write, at),
            Standing::InDoubt(_) if wins_ties && stored == highest => Decision::Do(Action::Write, stored),
            Standing::InDoubt(conflict) => Decision::Conflict(conflict),
            Standing::Newer if self.mode.by_cell() => Decision::Do(Action::Fill, file),
            Standing::Newer => Decision::Leave(Outcome::Stale),
        }
    }

    /// For a stored key that the file lacks. The delete lies below the cut, so that a corrected
    /// export of the same moment can still bring the row back.
    pub fn sweep(&self, stored: WinningRow<'_>) -> Decision {
        match stored.version {
            _ if !self.sweep || !stored.has_data() => Decision::Leave(Outcome::Unchanged),
            // An export of the same moment has had the key.
            Some(version) if version == self.cut => Decision::Conflict(Conflict::SameDate),
            Some(version) if version > self.cut => {
                let in_lead = (version <= self.reach).then_some(Conflict::Lead);
                in_lead.or_else(|| self.distrust(version)).map_or(Decision::Leave(Outcome::Stale), Decision::Conflict)
            }
            None if self.mode.by_cell() => Decision::Do(Action::TrySweep, self.cut.previous()),
            _ => Decision::Do(Action::Sweep, self.cut.previous()),
        }
    }
}

/// Whether a record acts as a delete. One that is about to expire does if its row has gone already.
pub fn removes(record: &Record, stored: Option<WinningRow<'_>>, now: i64) -> bool {
    if stored.is_some_and(|stored| stored.live) { record.removes(now) } else { record.may_be_gone(now) }
}

/// Leaves out the non-frozen collections that something newer than the record has set. Only a tombstone would keep
/// the record's elements out of them, and Cassandra may have forgotten that.
pub fn spare_newer_collections(layout: &Layout, record: &mut Record, row: &StoredRow) {
    let is_newer =
        |(cell, column): (&StoredCell, &Column)| column.cql_type.is_multi_cell() && cell.written > Some(record.version);
    let newer: Vec<usize> = row.cells.iter().zip(layout.data()).positions(is_newer).collect();
    if !newer.is_empty() && !record.delete {
        let is_spared = |place: usize| place >= layout.key_len && newer.contains(&(place - layout.key_len));
        let cells = record.cells.iter().enumerate();
        record.cells = cells.map(|(place, cell)| if is_spared(place) { Cell::Unset } else { cell }).collect();
    }
}

fn expires_otherwise(record: &Record, cell: &StoredCell, now: i64) -> bool {
    match (record.expires, cell.ttl.map(|left| now + i64::from(left) * MICROS_PER_SECOND)) {
        (Some(file), Some(stored)) => (file - stored).abs() > EXPIRY_SLACK,
        (file, stored) => file != stored,
    }
}

/// The row's cells in the columns that the record sets.
fn cells_set<'a>(layout: &Layout, record: &'a Record, row: &'a StoredRow) -> impl Iterator<Item = &'a StoredCell> {
    let pairs = record.cells.iter().skip(layout.key_len).zip(&row.cells);
    pairs.filter(|(cell, _)| *cell != Cell::Unset).map(|(_, stored)| stored)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::table::Mode;
    use crate::table::past::RangeState;
    use lastword_core::model::{Channel, ColumnKind, CqlType, OwnColumns, Precision, Ticks};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 4_000, ..ProptestConfig::default() })]

        #[test]
        fn a_load_never_blends_and_never_overrules_what_is_above_the_cut(
            (file, tick, rank, time) in (1..5_i64, 1..5_i64, prop::sample::select(vec![0, 1, 998, 999]), 0..6_i64),
            (ours, theirs) in any::<(Option<bool>, bool)>(),
            (restate, version_columns) in any::<(bool, bool)>(),
        ) {
            let column = |kind| Column { name: String::new(), cql_type: CqlType::Blob, kind };
            let columns = vec![column(ColumnKind::Partition), column(ColumnKind::Regular)];
            let layout = Layout::new("a.b".parse().unwrap(), columns, OwnColumns::default());
            let [file, stored, cut] = [file * 1_000, tick * 1_000 + rank, time * 1_000 - 1].map(Version::from_micros);
            let value = ours.map(|value| vec![u8::from(value)]);
            let cells = [Cell::Value(b"k"), value.as_deref().map_or(Cell::Null, Cell::Value)].into_iter().collect();
            let record = Record { version: file, channel: Channel::Batch, delete: false, expires: None, cells };
            let cell = StoredCell { value: Some(vec![u8::from(theirs)]), written: Some(stored), ttl: None };
            let row = StoredRow { cells: vec![cell], ..StoredRow::default() };
            let ticks = Ticks { precision: Precision::Ms, timezone: chrono_tz::UTC };
            let mode = if version_columns { Mode::VersionColumn { commutes: false } } else { Mode::WriteTime { commutes: false } };
            let past = RangeState { has_stream: true, loaded: Some(Version::from_micros(9_000)), ..RangeState::default() };
            let rules = MergeRules { restate, ..MergeRules::new(ticks, mode).up_to(cut).given(past) };

            let is_same = ours == Some(theirs);
            match rules.decide(&layout, &record, Some(WinningRow { row: &row, version: Some(stored), live: true }), 0) {
                Decision::Do(_, at) => prop_assert!(stored < at && (file..=file.max(cut)).contains(&at)),
                Decision::Leave(Outcome::Unchanged) => prop_assert!(is_same && stored >= file),
                Decision::Leave(_) => prop_assert!(!is_same && stored > file.max(cut)),
                Decision::Conflict(_) => {
                    prop_assert!(!is_same && stored >= file && stored <= cut.max(file.raised_by(999)));
                    prop_assert!(!(restate && stored < cut));
                }
            }
        }
    }
}
