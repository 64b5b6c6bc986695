//! What a load asks of its mapping to learn which fields its input has.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::presence::Presence;
use super::table_mapping::{MappedColumn, Mapping};
use crate::config::Absent;
use crate::model::{Cell, Datum, Record};

impl Mapping {
    /// Lets a load see which fields its rows lack: a cell is unset only where its field is left out. The rows of a
    /// `whole` snapshot may then lack fields under any strategy, as they are completed later. It does nothing where
    /// `absent` is stated.
    pub fn tracking_presence(mut self, whole: bool) -> Self {
        if self.stated_absent == Absent::Unstated {
            let keeps_nulls = self.null == Cell::Unset;
            self.presence =
                Some(Presence { keeps_nulls, absent_is_null: whole && !keeps_nulls, ..Presence::default() });
            self.null = Cell::Null;
            self.absent = self.absent.or(whole.then_some(Cell::Unset));
        }
        self
    }

    /// Gives the time of the snapshot, from which a `ttl` counts if the rows have no dates.
    pub fn as_of(self, time: Option<i64>) -> Self {
        Self { snapshot_time: time, ..self }
    }

    pub fn tracks_presence(&self) -> bool {
        self.presence.is_some()
    }

    /// Applies `nulls = "keep"` to a record of a mapping that tracks presence.
    pub fn keep_nulls(&self, record: &mut Record) {
        if self.presence.as_ref().is_some_and(|presence| presence.keeps_nulls) {
            record.cells =
                record.cells.iter().map(|cell| if cell == Cell::Null { Cell::Unset } else { cell }).collect();
        }
    }

    /// Notes the fields of a row.
    pub(super) fn observe(&self, slots: &[Option<Datum<'_>>], delete: bool) {
        let Some(presence) = &self.presence else { return };
        // Several threads share the flags, so each is written once only.
        let raise = |flag: &AtomicBool, seen: bool| {
            if seen && !flag.load(Relaxed) {
                flag.store(true, Relaxed);
            }
        };
        if let Some(mark) = self.delete_slots.iter().find_map(|slot| slots[*slot].as_ref()) {
            raise(&presence.delete_mark, true);
            raise(&presence.marked_live_row, !delete && !matches!(mark, Datum::Null));
        }
        if let Some(slot) = self.expiry_slot() {
            raise(&presence.expiry, slots[slot].is_some());
        }
    }

    /// Whether a row that is no delete has had a value in the field of `delete-when`.
    pub fn marks_live_rows(&self) -> bool {
        self.presence.as_ref().is_some_and(|presence| presence.marked_live_row.load(Relaxed))
    }

    /// The field of `delete-when`, if no row has had it or some file lacks it, and a field that has no use may have
    /// taken its place. With no such field the input is an export of live rows.
    pub fn lost_delete_mark(&self) -> Option<&str> {
        let slot = self.delete_slots.first().filter(|_| self.notices.has_stray_fields())?;
        let presence = self.presence.as_ref()?;
        (!presence.delete_mark.load(Relaxed) || presence.file_without_mark.load(Relaxed))
            .then(|| self.projection.name(*slot))
    }

    /// Whether any field has had no use at all.
    pub fn has_stray_fields(&self) -> bool {
        self.notices.has_stray_fields()
    }

    /// The field of the `ttl`, if no row has had it.
    pub fn unseen_expiry(&self) -> Option<&str> {
        let slot = self.expiry_slot()?;
        (!self.presence.as_ref()?.expiry.load(Relaxed)).then(|| self.projection.name(slot))
    }

    pub fn warn_unfilled(&self, mapped: MappedColumn<'_>) {
        self.notices.unfilled_column(mapped.column, mapped.field);
    }
}
