//! The decisions about rows that an undated snapshot [confirms](crate::table::confirmed) instead of writing them.

use lastword_core::model::{Layout, Outcome, Record, Version};

use super::{Action, Conflict, Decision, MergeRules, WinningRow};
use crate::table::confirmed::Confirmed;

impl MergeRules {
    /// Whether a record that has the stored row's content may be left unwritten. The row must have been read with its
    /// TTLs, as one that an earlier setting has given a TTL would expire.
    pub fn may_confirm(&self, record: &Record, stored: WinningRow<'_>) -> bool {
        // A row of nulls shows neither a write time nor a TTL.
        let Some(version) = stored.version.filter(|_| self.confirms && stored.live) else { return false };
        let mut values = stored.row.cells.iter().filter(|cell| cell.value.is_some());
        values.all(|cell| cell.written == Some(version) && cell.ttl.is_none())
            && !record.delete
            && !record.is_partial()
            && self.untrusted_version(version).is_none()
    }

    /// Whether a snapshot may have confirmed the stored row at a later date than this.
    pub fn is_confirmed_after(&self, version: Version) -> bool {
        self.state.confirmed.is_some_and(|confirmed| version < confirmed.cut)
    }

    /// Decides again for a record that the row's write times would let in, as if the snapshot had written the row.
    pub(super) fn decide_as_confirmed(
        &self,
        layout: &Layout,
        record: &Record,
        stored: WinningRow<'_>,
        confirmed: Confirmed,
        now: i64,
    ) -> Decision {
        let mut row = stored.row.clone();
        confirmed.raise(&mut row);
        // A later snapshot fills a null at its own cutoff, as it would a written one. And where a column may be new,
        // its nulls were never confirmed.
        if self.cutoff > confirmed.cut || !confirmed.is_exact {
            for null in row.cells.iter_mut().filter(|cell| cell.value.is_none()) {
                null.written = None;
            }
        }
        let raised = WinningRow { row: &row, version: stored.version.max(Some(confirmed.cut)), live: true };
        let lost = match confirmed.is_exact {
            true => Decision::Leave(Outcome::Stale),
            false => Decision::Conflict(Conflict::MayBeConfirmed),
        };
        // A write below the cutoff is meant to lose in Cassandra, which knows nothing of the mark. So it is not sent.
        match self.decide_as_stored(layout, record, Some(raised), now) {
            Decision::Do(Action::Renew, at) if at < confirmed.cut => Decision::Leave(Outcome::Unchanged),
            Decision::Do(_, at) if at < confirmed.cut => lost,
            Decision::Leave(Outcome::Stale) => lost,
            decision => decision,
        }
    }
}
