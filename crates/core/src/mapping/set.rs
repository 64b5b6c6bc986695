//! The mappings of all the tables that one file fills, so that it is taken apart once.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use smallvec::SmallVec;

use super::projection::Projection;
use super::rejected::Rejected;
use super::table_mapping::Mapping;
use crate::model::{CqlType, Datum, Record, ValueOptions};

/// What a row gives one table. `None` if it is not about that table.
pub type Mapped = Result<Option<Record>, Rejected>;

/// What a row gives each table, in the order of the set.
pub type MappedRow = SmallVec<[Mapped; 1]>;

/// Each mapping keeps slots of its own, side by side, so a slot is read as one table's column wants it.
#[derive(Debug)]
pub struct MappingSet {
    mappings: Vec<Arc<Mapping>>,
    slots: Vec<Range<usize>>,
    projection: Projection,
}

impl MappingSet {
    /// There must be at least one.
    pub fn new(mappings: Vec<Arc<Mapping>>) -> Self {
        let projections: Vec<_> = mappings.iter().map(|mapping| mapping.projection()).collect();
        let mut slots: Vec<Range<usize>> = Vec::new();
        for projection in &projections {
            let start = slots.last().map_or(0, |last| last.end);
            slots.push(start..start + projection.slot_count());
        }
        Self { projection: Projection::joined(&projections), mappings, slots }
    }

    pub fn mappings(&self) -> &[Arc<Mapping>] {
        &self.mappings
    }

    /// Each mapping with its slots.
    pub fn iter(&self) -> impl Iterator<Item = (&Mapping, Range<usize>)> {
        self.mappings.iter().map(|mapping| &**mapping).zip(self.slots.iter().cloned())
    }

    pub fn projection(&self) -> &Projection {
        &self.projection
    }

    #[inline]
    pub fn records(&self, slots: &[Option<Datum<'_>>], now: i64) -> MappedRow {
        let mut row = MappedRow::new();
        for (mapping, own) in self.iter() {
            row.push(mapping.record(&slots[own], now));
        }
        row
    }

    /// A row that cannot be taken apart is rejected for every table.
    pub fn reject_for_all(&self, rejected: impl Into<Rejected>) -> MappedRow {
        SmallVec::from_elem(Err(rejected.into()), self.mappings.len())
    }

    /// Whether some fields would make a record for every table, if their other values were right.
    pub fn has_key_and_date(&self, slots: &[Option<Datum<'_>>], now: i64) -> bool {
        self.iter().all(|(mapping, own)| mapping.has_key_and_date(&slots[own], now))
    }

    /// The mapping that a slot belongs to, and its own number for it.
    fn owner(&self, slot: usize) -> Option<(&Mapping, usize)> {
        self.iter().find(|(_, own)| own.contains(&slot)).map(|(mapping, own)| (mapping, slot - own.start))
    }

    /// The slots without which some table can make no record.
    pub fn required_slots(&self) -> impl Iterator<Item = usize> {
        self.iter().flat_map(|(mapping, own)| mapping.required_slots().map(move |slot| own.start + slot))
    }

    pub fn is_key(&self, slot: usize) -> bool {
        self.owner(slot).is_some_and(|(mapping, own)| mapping.key_slots().any(|key| key == own))
    }

    /// The type for which a slot may hold a [`Datum::Wire`], if it is read in only one way.
    pub fn only_column(&self, slot: usize) -> Option<(&CqlType, &ValueOptions)> {
        let (mapping, own) = self.owner(slot)?;
        let mut columns = mapping.columns_of(own);
        columns.next().filter(|_| columns.next().is_none())
    }

    /// Whether a slot may hold a [`Datum::Instant`].
    pub fn takes_instant(&self, slot: usize) -> bool {
        self.owner(slot).is_some_and(|(mapping, own)| mapping.takes_instant(own))
    }

    /// The ways in which a field is read.
    fn columns_of_field(&self, field: &str) -> impl Iterator<Item = (&CqlType, &ValueOptions)> {
        let owners = self.slots_of(field).filter_map(|slot| self.owner(slot));
        owners.flat_map(|(mapping, own)| mapping.columns_of(own))
    }

    fn slots_of(&self, field: &str) -> impl Iterator<Item = usize> {
        let route = self.projection.find(field).map(|route| self.projection.route(route));
        route.into_iter().flat_map(|route| &route.slots).map(|(slot, _)| *slot)
    }

    /// Whether a field is read, and by no column that takes bytes.
    pub fn reads_as_text(&self, field: &str) -> bool {
        let takes_bytes =
            |(ty, options): (&CqlType, &ValueOptions)| ty.has(&[CqlType::Blob]) || options.encoding.is_some();
        self.slots_of(field).next().is_some() && !self.columns_of_field(field).any(takes_bytes)
    }

    /// Whether a field is read by a column that takes a UUID.
    pub fn reads_as_uuid(&self, field: &str) -> bool {
        self.columns_of_field(field).any(|(ty, _)| ty.has(&[CqlType::Uuid, CqlType::TimeUuid]))
    }

    /// The zone of the file's times that name none, if the tables agree on one.
    pub fn timezone(&self) -> Option<chrono_tz::Tz> {
        self.mappings.iter().map(|mapping| mapping.timezone).all_equal_value().ok()?
    }

    /// Notes a field that no table reads.
    pub fn note_unused_field(&self, name: &str) {
        self.mappings.iter().for_each(|mapping| mapping.notices().unused_field(name));
    }

    /// Notes whether a line break shows that the last value of a CSV file is whole.
    pub fn note_end_of_file(&self, name: &str, has_line_break: bool) {
        self.mappings.iter().for_each(|mapping| mapping.notices().end_of_file(name, has_line_break));
    }

    pub fn note_title(&self, lines: usize) {
        self.mappings.iter().take(1).for_each(|mapping| mapping.notices().title(lines));
    }

    /// Notes which slots a file's header or schema fills, and warns of the columns that it leaves.
    pub fn report_unfilled(&self, filled: impl Fn(usize) -> bool) {
        for (mapping, own) in self.iter() {
            mapping.note_header(|slot| filled(own.start + slot));
            mapping.report_unfilled(|slot| filled(own.start + slot));
        }
    }
}

impl From<Arc<Mapping>> for MappingSet {
    fn from(mapping: Arc<Mapping>) -> Self {
        Self::new(vec![mapping])
    }
}
