//! What a writer may assume of its input and of the table, and so what a stored version proves.
//!
//! Take `precision = "s"`, TIME 02:00:00.4, and so the cut 01:59:59.999999. The file has a row
//! dated 01:30:00 whose content differs from the table's:
//!
//! | The stored version | In a snapshot | In a plain load |
//! |---|---|---|
//! | 01:30:00 | overruled at 01:30:00.999999 | in doubt: another load wrote it |
//! | 01:30:00 and a rank | overruled: the stream lost the last change of that second | newer |
//! | 01:45:00 and a rank | in doubt: the file should have had that change | newer |
//! | 02:05:00 and a rank | newer | newer |

use super::{Conflict, Resolution};
use crate::table::past::RangeState;
use crate::table::{Lifetime, Mode, Table};
use lastword_core::model::{Ticks, Version};

/// Ranks are taken to stay within this many microseconds of their date, even where a tick is shorter.
const ROOM_FOR_RANKS: i64 = 1_000;

#[derive(Debug, Clone, Copy)]
pub struct MergeRules {
    pub ticks: Ticks,
    pub mode: Mode,
    pub lifetime: Lifetime,
    pub resolution: Resolution,
    /// Of a snapshot: the last microsecond of the last tick that had ended by its TIME.
    pub as_of: Option<Version>,
    /// The input may overrule the table up to here: `as_of`, unless it has no such right.
    pub cut: Version,
    /// A record that is dated up to the cut may have been written at a version up to this.
    pub reach: Version,
    /// Of a row that a snapshot has rejected: it overrules nothing, but nothing up to that cut is newer.
    pub doubted_up_to: Option<Version>,
    pub restate: bool,
    pub sweep: bool,
    pub allow_old: bool,
    pub past: RangeState,
}

/// What a stored version means for a record that differs from it, and is not above it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// The record is right, and may be written at this higher version.
    Overruled(Version),
    Newer,
    InDoubt(Conflict),
}

impl MergeRules {
    /// For records that say nothing but their own dates.
    pub fn plain(table: &Table) -> Self {
        Self { lifetime: table.lifetime, ..Self::new(table.ticks, table.mode) }
    }

    pub fn new(ticks: Ticks, mode: Mode) -> Self {
        Self {
            ticks,
            mode,
            lifetime: Lifetime::Unlimited,
            resolution: Resolution::Tick,
            as_of: None,
            cut: Version::MIN,
            reach: Version::MIN,
            doubted_up_to: None,
            restate: false,
            sweep: false,
            allow_old: false,
            past: RangeState::default(),
        }
    }

    /// For a snapshot that has every change up to `cut`.
    pub fn up_to(self, cut: Version) -> Self {
        Self { as_of: Some(cut), cut, reach: cut, ..self }
    }

    /// For a key with this past. A snapshot has no say where a later one has swept.
    pub fn given(self, past: RangeState) -> Self {
        let rules = Self { past, ..self };
        if rules.is_outdated() { rules.without_authority() } else { rules }
    }

    /// For rows of a snapshot that may overrule nothing.
    pub fn without_authority(self) -> Self {
        Self { cut: Version::MIN, sweep: false, ..self }
    }

    /// Whether this is a snapshot, and a later one with every key has been loaded.
    pub fn is_outdated(&self) -> bool {
        !self.allow_old && self.as_of.is_some() && self.past.swept > self.as_of
    }

    /// The latest moment at which the input says that a record of this version was its key's last.
    pub(super) fn true_at(&self, file: Version) -> Option<Version> {
        self.as_of.max(Some(file))
    }

    /// Why a record may not create its row: the source may have deleted the key since, and the table cannot tell.
    pub fn age(&self, file: Version) -> Option<Conflict> {
        let (true_at, forgotten) = (self.true_at(file), self.past.forgotten);
        let before_the_notes = self.as_of.is_some() && true_at.map(Version::micros) < forgotten.unnoted;
        if self.allow_old {
            None
        } else if true_at < self.past.swept {
            Some(Conflict::Swept)
        } else {
            (true_at < forgotten.by_anyone() || before_the_notes).then_some(Conflict::ForgottenDelete)
        }
    }

    /// Whether a stored null may be a later change, whose tombstone Cassandra has dropped.
    pub fn may_have_forgotten_a_null(&self, file: Version) -> bool {
        let forgotten = self.past.forgotten;
        !self.allow_old && self.true_at(file) < forgotten.nulls.max(forgotten.by_anyone())
    }

    /// `stored` is at least `file`.
    pub(super) fn standing(&self, file: Version, stored: Version) -> Standing {
        if stored <= self.cut {
            let (in_time, at) = (stored <= self.resolution.last(self.ticks, file), self.overruling(file, stored));
            let conflict = if in_time || self.restate { Conflict::SameDate } else { Conflict::BeforeTime };
            return if stored < at { Standing::Overruled(at) } else { Standing::InDoubt(conflict) };
        }
        let conflict = if file <= self.cut {
            // It cannot be overruled either, as the stream's next change would take the very next version.
            (stored <= self.reach).then_some(Conflict::Lead)
        } else {
            let before_time = (Some(stored) <= self.doubted_up_to).then_some(Conflict::BeforeTime);
            self.is_same_date(file, stored).then_some(Conflict::SameDate).or(before_time)
        };
        conflict.or_else(|| self.distrust(stored)).map_or(Standing::Newer, Standing::InDoubt)
    }

    /// The version at which a snapshot writes over a stored one.
    pub(super) fn overruling(&self, file: Version, stored: Version) -> Version {
        let end_of_tick = self.ticks.last(file);
        match self.restate {
            true => self.cut,
            false if stored <= end_of_tick => end_of_tick,
            false => self.resolution.last(self.ticks, file).min(self.cut),
        }
    }

    /// Whether a load made the stored version for the record's own date, or the record's date is too coarse to tell.
    fn is_same_date(&self, file: Version, stored: Version) -> bool {
        let end_of_tick = self.ticks.last(file);
        let is_in_coarse_tick = || {
            stored > end_of_tick
                && stored.micros() - file.micros() >= ROOM_FOR_RANKS
                && stored <= self.resolution.last(self.ticks, file)
        };
        stored == file
            || stored == end_of_tick
            // After TIME a snapshot claims nothing, and leaves the rest to the stream and the next export.
            || (self.as_of.is_none() && is_in_coarse_tick())
    }

    /// Why a higher version is no proof of a later change.
    pub(super) fn distrust(&self, stored: Version) -> Option<Conflict> {
        if Some(stored) <= self.past.replaced {
            Some(Conflict::Replaced)
        } else {
            (self.mode.by_cell() && !self.past.explains(self.ticks, stored)).then_some(Conflict::OtherWriter)
        }
    }
}
