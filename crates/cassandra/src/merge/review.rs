//! What has come of a write, by its row as it is read back. No I/O.
//!
//! No read shows a delete or a null's write time. The stream deletes a key at 01:00, and loses the message that
//! brings it back with its old date, 00:30. The file's row is written at 00:30 and does not show. A snapshot then
//! writes it again at the cut, up to which it is the truth. For a plain load the delete is simply newer, provided that
//! one of lastword's writers can have made it.

use super::{Action, Conflict, Decision, MergeRules, WinningRow};
use crate::table::Lifetime;
use lastword_core::model::{Layout, Outcome, Record};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Review {
    Is(Outcome),
    Conflict(Conflict),
    /// This is to be written, and reviewed as a [`Action::Revive`].
    Again(Record),
}

impl MergeRules {
    /// `record` is as it was written.
    pub fn review(
        &self,
        layout: &Layout,
        action: Action,
        record: &Record,
        seen: Option<WinningRow<'_>>,
        now: i64,
    ) -> Review {
        let live = seen.filter(|seen| seen.live);
        if action == Action::TrySweep {
            return Review::Is(if live.is_some() { Outcome::Stale } else { Outcome::Deleted });
        }
        let Some(row) = live else {
            return if record.may_be_gone(now) {
                Review::Is(Outcome::Deleted)
            } else {
                self.no_row(action, record, seen)
            };
        };
        if record.delete {
            return match self.decide(layout, record, seen, now) {
                Decision::Conflict(conflict) => Review::Conflict(conflict),
                _ => Review::Is(Outcome::Stale),
            };
        }
        // Up to the cut, a consumer that is behind may just have written a change that its next one will replace.
        let contrast = self.without_authority().contrast(layout, record, row, now);
        let is_repair = matches!(action, Action::Repair | Action::Revive);
        match contrast.conflict {
            Some(conflict) if !self.is_outdated() => Review::Conflict(conflict),
            _ if contrast.older => Review::Conflict(Conflict::OtherWriter),
            // A repair is never planned over a null, so a null is a change that came since.
            _ if contrast.nulls && action != Action::Repair => self.no_value(action, record, row),
            _ if is_repair && !contrast.nulls => Review::Is(Outcome::Repaired),
            _ if contrast.is_none() && action != Action::FillNulls => Review::Is(Outcome::Written),
            _ => Review::Is(Outcome::Stale),
        }
    }

    fn no_row(&self, action: Action, record: &Record, marker: Option<WinningRow<'_>>) -> Review {
        let version = record.version;
        if action == Action::Insert && version < self.cut {
            return Review::Again(Record { version: self.cut, ..record.clone() });
        }
        if let Some(marker) = marker {
            let is_tie = marker.version == Some(version);
            return if is_tie { Review::Conflict(Conflict::SameDate) } else { Review::Is(Outcome::Stale) };
        }
        // Only --allow-old gets this far.
        if self.true_at(version) < self.past.swept {
            return Review::Conflict(Conflict::Swept);
        }
        // A row that has expired hides older records as a delete does.
        let may_have_expired = self.lifetime != Lifetime::Unlimited && self.past.has_changes_above(version);
        self.hidden(record, self.past.has_deletes_above(version) || may_have_expired)
    }

    /// For a live row in which a null hides some of the record's values.
    fn no_value(&self, action: Action, record: &Record, seen: WinningRow<'_>) -> Review {
        let version = record.version;
        if action == Action::Insert && version < self.cut {
            return Review::Again(Record { version: self.cut, ..record.clone() });
        }
        // A newer record would have left a newer cell, unless it had only nulls.
        let may_be_newer = seen.version > Some(version) || self.past.has_blanks_above(version) || self.is_outdated();
        if self.past.loaded >= Some(version) && !may_be_newer {
            return Review::Conflict(Conflict::SameDate);
        }
        self.hidden(record, self.past.has_changes_above(version))
    }

    fn hidden(&self, record: &Record, is_explained: bool) -> Review {
        match is_explained {
            true if Some(record.version) < self.doubted_up_to && !self.is_outdated() => {
                Review::Conflict(Conflict::BeforeTime)
            }
            true if Some(record.version) < self.past.replaced => Review::Conflict(Conflict::Replaced),
            true => Review::Is(Outcome::Stale),
            false => Review::Conflict(Conflict::OtherWriter),
        }
    }
}
