//! What a load does about one key. These are the merge rules of `docs/internals/merge.md`, with no I/O.

use itertools::Itertools;
use lastword_core::model::{Cell, Column, Layout, MICROS_PER_SECOND, Outcome, Record, StoredCell, StoredRow, Version};

use super::rules::Precedence;
use super::{Action, Conflict, Decision, MergeRules, WinningRow, differences};
use crate::table::Lifetime;

/// Expiries this close count as equal. A stored expiry is worked out from the TTL that was left when the row was read,
/// which may be a while ago.
const EXPIRY_SLACK: i64 = 60 * MICROS_PER_SECOND;

/// How a record differs from a live row.
#[derive(Debug, Default)]
pub(super) struct CellComparison {
    /// The record has a value where the row has a null, which may be a tombstone of any age.
    pub nulls: bool,
    /// A differing value has only a borrowed write time, which does not show what another client has added to it.
    pub borrowed: bool,
    /// The row has different content that is older than the record.
    pub older: bool,
    /// The row has different content that is newer than the record.
    pub newer: bool,
    /// The row has different content that a snapshot may overrule, by writing at this version.
    pub overruled: Option<Version>,
    pub conflict: Option<Conflict>,
}

impl CellComparison {
    pub fn is_none(&self) -> bool {
        !(self.nulls || self.older || self.newer) && self.overruled.is_none() && self.conflict.is_none()
    }
}

impl MergeRules {
    /// Decides what to do with a record, given the stored row that wins for its key.
    pub fn decide(&self, layout: &Layout, record: &Record, stored: Option<WinningRow<'_>>, now: i64) -> Decision {
        let decision = self.decide_as_stored(layout, record, stored, now);
        match (decision, stored.filter(|stored| stored.live), self.state.confirmed) {
            (Decision::Do(..), Some(live), Some(confirmed)) if record.version <= confirmed.cut => {
                self.decide_as_confirmed(layout, record, live, confirmed, now)
            }
            _ => decision,
        }
    }

    /// Decides by the versions that the row shows.
    pub(super) fn decide_as_stored(
        &self,
        layout: &Layout,
        record: &Record,
        stored: Option<WinningRow<'_>>,
        now: i64,
    ) -> Decision {
        if self.borrows_times && stored.is_some_and(WinningRow::is_untimed) {
            return match self.restates() {
                true => Decision::Do(Action::WriteAndCheck, record.version.max(self.cutoff)),
                false => Decision::Conflict(Conflict::OtherWriter),
            };
        }
        let decision = if removes(record, stored, now) {
            self.delete(record.version, stored)
        } else if let Some(live) = stored.filter(|stored| stored.live) {
            self.update(layout, record, live, now)
        } else if !layout.keeps_blank_rows() && layout.is_blank(&record.cells) {
            Decision::Do(Action::Refresh, record.version)
        } else {
            self.insert(record.version, stored)
        };
        // A later snapshot has already decided this row's content, so a disagreement with it is no conflict.
        let is_superseded = self.is_outdated() && Some(record.version) <= self.state.swept;
        match decision {
            Decision::Conflict(conflict) if is_superseded && !conflict.is_age() => Decision::Leave(Outcome::Stale),
            decision => decision,
        }
    }

    /// Whether the input overrules all that is stored for this key up to the cutoff.
    fn restates(&self) -> bool {
        self.restate && self.cutoff > Version::MIN
    }

    /// Plans a write that is read back, because a tombstone may hide it.
    fn offer(&self, file: Version) -> Decision {
        Decision::Do(if file <= self.cutoff { Action::Insert } else { Action::WriteAndCheck }, file)
    }

    /// Decides for a key that has no live row. `marker` is the row that a delete has left, under strategies that keep
    /// one.
    fn insert(&self, file: Version, marker: Option<WinningRow<'_>>) -> Decision {
        if !self.mode.uses_dates() {
            return Decision::Do(Action::Write, file);
        }
        match marker.and_then(|marker| marker.version).filter(|version| *version >= file) {
            None if self.state.has_tied_delete && file > self.cutoff => Decision::Conflict(Conflict::SameDate),
            None => self.age(file).map_or(self.offer(file), Decision::Conflict),
            Some(version) if version < self.cutoff => Decision::Do(Action::Revive, self.cutoff),
            Some(version) => match self.precedence(file, version) {
                Precedence::Ambiguous(conflict) => Decision::Conflict(conflict),
                Precedence::Newer | Precedence::Overruled(_) => Decision::Leave(Outcome::Stale),
            },
        }
    }

    /// Decides for a record that is not a delete, when its key has a live row.
    fn update(&self, layout: &Layout, record: &Record, stored: WinningRow<'_>, now: i64) -> Decision {
        let (file, comparison) = (record.version, self.compare_cells(layout, record, stored, now));
        if !self.mode.uses_dates() {
            return match (comparison.is_none(), self.lifetime) {
                (false, _) => Decision::Do(Action::Write, file),
                (true, Lifetime::ByDefault) => Decision::Do(Action::Renew, file),
                (true, _) => Decision::Leave(Outcome::Unchanged),
            };
        }
        if let Some(conflict) = comparison.conflict {
            return Decision::Conflict(conflict);
        }
        if comparison.nulls && self.may_have_purged_a_null(file) {
            return Decision::Conflict(Conflict::ForgottenDelete);
        }
        if stored.version < Some(file) {
            if comparison.borrowed && self.restates() {
                // Elements may have been added since the time that they borrow.
                return Decision::Do(Action::WriteAndCheck, file.max(self.cutoff));
            }
            return match (comparison.nulls, comparison.is_none()) {
                (true, _) => self.offer(file),
                (false, false) if comparison.borrowed => Decision::Do(Action::WriteAndCheck, file),
                (false, false) => Decision::Do(Action::Write, file),
                (false, true) => Decision::Do(Action::Refresh, file),
            };
        }
        let renewal = self.renewal(file, stored);
        let at = renewal.unwrap_or(file);
        match comparison {
            CellComparison { nulls: true, .. } if file <= self.cutoff => Decision::Do(Action::Revive, self.cutoff),
            CellComparison { overruled: Some(overruled), .. } => Decision::Do(Action::Repair, overruled.max(at)),
            CellComparison { nulls: true, newer: true, .. } => Decision::Do(Action::FillNulls, file),
            CellComparison { nulls: true, .. } => Decision::Do(Action::WriteAndCheck, file),
            CellComparison { newer: true, .. } => self.fill(layout, record, stored, renewal),
            CellComparison { older: true, .. } => Decision::Do(Action::Write, at),
            CellComparison { .. } => self.confirm(layout, record, stored, renewal),
        }
    }

    /// Decides for a row in which some cells are newer than the record. The record may still set the other cells.
    fn fill(&self, layout: &Layout, record: &Record, stored: WinningRow<'_>, renewal: Option<Version>) -> Decision {
        let at = if self.restate { record.version.max(self.cutoff) } else { renewal.unwrap_or(record.version) };
        let is_writable =
            |cell: &StoredCell| cell.written < Some(at) || (renewal.is_some() && cell.written == Some(at));
        match self.mode.has_cell_versions() && cells_set(layout, record, stored.row).any(is_writable) {
            true => Decision::Do(Action::Fill, at),
            false => Decision::Leave(Outcome::Stale),
        }
    }

    /// Decides for a row that already has the record's content, at the record's version or above.
    fn confirm(&self, layout: &Layout, record: &Record, stored: WinningRow<'_>, renewal: Option<Version>) -> Decision {
        let file = record.version;
        if let Some(at) = renewal {
            return Decision::Do(Action::Renew, at);
        }
        if file <= self.cutoff {
            return Decision::Leave(Outcome::Unchanged);
        }
        // No earlier load has reached this version, so this load wrote the row itself, as part of its sample.
        if stored.version == Some(file) && self.state.highest_mark() < Some(file) && self.mode.commutes() {
            return Decision::Do(Action::Refresh, file);
        }
        // If this record has never been written, an older one could still overwrite the row's older cells and its
        // nulls. Writing it prevents that.
        let written = || cells_set(layout, record, stored.row).map(|cell| cell.written);
        let is_writable = self.mode.has_cell_versions()
            && written().all(|written| written != Some(file))
            && written().any(|written| written < Some(file));
        if is_writable { Decision::Do(Action::Renew, file) } else { Decision::Leave(Outcome::Unchanged) }
    }

    /// The version at which to write a record so that its row's default TTL restarts, if the table has a default TTL.
    fn renewal(&self, file: Version, stored: WinningRow<'_>) -> Option<Version> {
        match self.lifetime {
            Lifetime::Unlimited | Lifetime::ByRecord => None,
            // Of two cells with one write time Cassandra keeps the one that expires later.
            Lifetime::ByDefault if self.mode.has_cell_versions() => {
                let covered = stored.row.cells.iter().filter_map(|cell| cell.written).filter(|at| *at <= self.cutoff);
                Some(covered.fold(file, Version::max))
            }
            Lifetime::ByDefault if stored.version < Some(self.cutoff) => stored.version.map(Version::next),
            Lifetime::ByDefault => (self.mode.commutes() && stored.version == Some(file)).then_some(file),
        }
    }

    /// Classifies each cell in which the record and the row differ.
    pub(super) fn compare_cells(
        &self,
        layout: &Layout,
        record: &Record,
        stored: WinningRow<'_>,
        now: i64,
    ) -> CellComparison {
        let (file, row, has_cell_versions) = (record.version, stored.row, self.mode.has_cell_versions());
        let version_of = |cell: &StoredCell| if has_cell_versions { cell.written } else { stored.version };
        let differing = differences(layout, record, row).map(|other| other.index);
        let mut comparison = CellComparison::default();
        for index in differing.chain(self.other_expiries(layout, record, stored, now)) {
            let cell = &row.cells[index];
            comparison.borrowed |= self.borrows_times && layout.data()[index].cql_type.is_multi_cell();
            match version_of(cell).filter(|version| *version >= file) {
                None if has_cell_versions && cell.value.is_none() => comparison.nulls = true,
                None => comparison.older = true,
                Some(version) => match self.precedence(file, version) {
                    Precedence::Newer => comparison.newer = true,
                    Precedence::Overruled(at) => comparison.overruled = comparison.overruled.max(Some(at)),
                    Precedence::Ambiguous(conflict) => comparison.conflict = comparison.conflict.or(Some(conflict)),
                },
            }
        }
        comparison
    }

    /// The indexes of the cells whose expiry differs from the record's, and that no later record has written.
    pub fn other_expiries(&self, layout: &Layout, record: &Record, stored: WinningRow<'_>, now: i64) -> Vec<usize> {
        if self.lifetime != Lifetime::ByRecord {
            return Vec::new();
        }
        let end_of_tick = Some(self.ticks.last(record.version));
        let cells = stored.row.cells.iter().zip(layout.data());
        let differs = |(cell, column): (&StoredCell, &Column)| {
            let version = if self.mode.has_cell_versions() { cell.written } else { stored.version };
            cell.value.is_some()
                && !column.cql_type.is_multi_cell()
                && version <= end_of_tick
                && expires_otherwise(record, cell, now)
        };
        cells.positions(differs).collect()
    }

    /// Decides for a delete, or for a record that has already expired.
    fn delete(&self, file: Version, stored: Option<WinningRow<'_>>) -> Decision {
        let Some(WinningRow { version, .. }) = stored.filter(|stored| stored.live) else {
            return Decision::Do(Action::Refresh, file);
        };
        let stored = match version {
            // A row of nulls has no version to read.
            None if self.mode.has_cell_versions() => return Decision::Do(Action::WriteAndCheck, file),
            Some(stored) if stored >= file => stored,
            // Elements may have been added since the time that they borrow.
            _ if self.borrows_times && self.restates() => return Decision::Do(Action::Write, file.max(self.cutoff)),
            _ => return Decision::Do(Action::Write, file),
        };
        // A tombstone wins against a cell of the same write time. A delete-flag row does not win a tie under a
        // conditional write, or against cells that expire.
        let wins_ties = self.mode.has_cell_versions() || (self.mode.commutes() && self.lifetime == Lifetime::Unlimited);
        let highest = if file <= self.cutoff { self.overruling_version(file, stored) } else { file };
        match self.precedence(file, stored) {
            Precedence::Overruled(at) => Decision::Do(Action::Write, at),
            Precedence::Ambiguous(_) if wins_ties && stored == highest => Decision::Do(Action::Write, stored),
            Precedence::Ambiguous(conflict) => Decision::Conflict(conflict),
            Precedence::Newer if self.mode.has_cell_versions() => Decision::Do(Action::Fill, file),
            Precedence::Newer => Decision::Leave(Outcome::Stale),
        }
    }

    /// Decides for a stored key that the file lacks. The delete is written just below the cutoff, so that a corrected
    /// export of the same moment can still bring the row back.
    pub fn sweep(&self, stored: WinningRow<'_>) -> Decision {
        if !self.sweep || !stored.has_data() {
            return Decision::Leave(Outcome::Unchanged);
        }
        if self.borrows_times && stored.is_untimed() && !self.restates() {
            return Decision::Conflict(Conflict::OtherWriter);
        }
        let confirmed = self.state.confirmed.filter(|it| it.cut >= self.cutoff && stored.version < Some(it.cut));
        if confirmed.is_some_and(|it| !it.is_exact) {
            return Decision::Conflict(Conflict::MayBeConfirmed);
        }
        match confirmed.map(|it| it.cut).or(stored.version) {
            // Another export of the same moment contained the key.
            Some(version) if version == self.cutoff => Decision::Conflict(Conflict::SameDate),
            Some(version) if version > self.cutoff && version <= self.raised_up_to => {
                Decision::Conflict(Conflict::RaisedByStream)
            }
            Some(version) if version > self.cutoff => match self.untrusted_version(version) {
                Some(conflict) => Decision::Conflict(conflict),
                None => Decision::Leave(Outcome::Stale),
            },
            None if self.mode.has_cell_versions() => Decision::Do(Action::TrySweep, self.cutoff.previous()),
            _ => Decision::Do(Action::Sweep, self.cutoff.previous()),
        }
    }
}

/// Whether a record acts as a delete. A record that is about to expire counts as one if its key has no live row.
pub fn removes(record: &Record, stored: Option<WinningRow<'_>>, now: i64) -> bool {
    if stored.is_some_and(|stored| stored.live) { record.removes(now) } else { record.may_be_gone(now) }
}

/// Unsets the record's non-frozen collections that a newer record has set. Only a tombstone would keep the older
/// elements out of such a collection, and Cassandra may have purged it.
pub fn spare_newer_collections(layout: &Layout, record: &mut Record, row: &StoredRow) {
    let is_newer =
        |(cell, column): (&StoredCell, &Column)| column.cql_type.is_multi_cell() && cell.written > Some(record.version);
    let newer: Vec<usize> = row.cells.iter().zip(layout.data()).positions(is_newer).collect();
    if !newer.is_empty() && !record.delete {
        let is_spared =
            |place: usize| place >= layout.key_len && newer.binary_search(&(place - layout.key_len)).is_ok();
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
mod tests;
