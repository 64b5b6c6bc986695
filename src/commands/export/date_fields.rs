//! The fields that a load needs beside the columns: a row's date, and its expiry.

use lastword_cassandra::store::CellMetadata;
use lastword_cassandra::table::Table;
use lastword_core::config::{DateField, Ttl, TtlLength};
use lastword_core::model::{
    Cell, Cells, Channel, Column, ColumnKind, CqlType, MICROS_PER_SECOND, Precision, StoredCell, StoredRow, Ticks,
    Version, show_date,
};

use super::reloading::column_of;

/// The extra fields of an export. Each is named as in the table's settings for files, and is left out if a column has
/// that name.
pub struct DateFields {
    date: Option<String>,
    expiry: Option<String>,
    /// Whether `expiry` is a number of seconds, and not a time.
    counts_seconds: bool,
    /// Whether each cell after the key tells its row's date and expiry. Another source's and a static one do not.
    is_own: Vec<bool>,
    ticks: Ticks,
    /// How long after its date a row expires, in microseconds, if the settings say.
    lifetime: Option<i64>,
    /// The date given to a row that has none. It is the earliest allowed, so that the row outranks nothing.
    earliest: i64,
    /// The position of the column that stands in for the date, and whether it is a `timestamp`.
    column: Option<(usize, bool)>,
    /// What the scan must ask for.
    pub times: CellMetadata,
}

impl DateFields {
    pub fn of(table: &Table) -> Self {
        let settings = &table.settings;
        let added = |date: &DateField| column_of(table, &date.field).is_none().then(|| String::from(&*date.field));
        let (expiry, lifetime) = match &settings.ttl {
            None => (None, None),
            Some(Ttl::At(field)) => (added(field), None),
            Some(Ttl::After(TtlLength::Fixed(length), _)) => (None, length.as_micros().try_into().ok()),
            Some(Ttl::After(TtlLength::InField(field), _)) => {
                (column_of(table, field).is_none().then(|| String::from(&**field)), None)
            }
        };
        let modified = table
            .channel(Channel::Batch)
            .modified
            .clone()
            .filter(|_| table.mode.uses_dates() || matches!(settings.ttl, Some(Ttl::After(..))));
        let date = modified.as_ref().and_then(added);
        // A column that dates the records of both channels holds the date of its row, unless it is too coarse.
        let may_differ = table.channel(Channel::Stream).modified != modified || settings.precision == Precision::Us;
        let needs_write_times =
            date.is_some() || (modified.is_some() && may_differ) || table.strategy.wins_by_write_times();
        let times = if expiry.is_some() || lifetime.is_some() {
            CellMetadata::WithTtls
        } else if needs_write_times {
            CellMetadata::Written
        } else {
            CellMetadata::None
        };
        let is_own =
            |column: &Column| column.kind == ColumnKind::Regular && table.source_owning(&column.name).is_none();
        Self {
            date,
            times,
            expiry,
            counts_seconds: matches!(settings.ttl, Some(Ttl::After(TtlLength::InField(_), _))),
            is_own: table.layout.data().iter().map(is_own).collect(),
            ticks: table.ticks,
            lifetime,
            earliest: settings.min_date,
            column: modified.and_then(|date| {
                column_of(table, &date.field).map(|(index, column)| (index, column.cql_type == CqlType::Timestamp))
            }),
        }
    }

    /// The names and types of the fields. They are text, because a `timestamp` cannot hold microseconds.
    pub fn fields(&self) -> impl Iterator<Item = (String, CqlType)> {
        self.date.iter().chain(&self.expiry).map(|name| (name.clone(), CqlType::Text))
    }

    /// Whether the export adds a field for the date, and no expiry counts from that.
    pub fn has_only_a_date(&self) -> bool {
        self.date.is_some() && self.times != CellMetadata::WithTtls
    }

    /// The version of the row as its main source has written it, given that of the whole row.
    pub fn version(&self, row: &StoredRow, of_all_cells: Option<Version>) -> Option<Version> {
        if self.is_own.iter().all(|is_own| *is_own) {
            return of_all_cells;
        }
        self.own_cells(row).filter_map(|cell| cell.written).max()
    }

    fn own_cells<'a>(&'a self, row: &'a StoredRow) -> impl Iterator<Item = &'a StoredCell> {
        row.cells.iter().zip(&self.is_own).filter(|(_, is_own)| **is_own).map(|(cell, _)| cell)
    }

    /// Whether a load of the export would give the row a different date than it has now, or none.
    pub fn misdates(&self, row: &StoredRow, version: Option<Version>) -> bool {
        let Some((index, is_timestamp)) = self.column else { return false };
        let Some(value) = row.content().nth(index).and_then(|cell| cell.value()) else { return true };
        let millis = value.try_into().ok().filter(|_| is_timestamp).map(i64::from_be_bytes);
        let tick = version.map(|version| self.span_of(version));
        millis.zip(tick).is_some_and(|(millis, (first, last))| !(first..=last).contains(&millis.saturating_mul(1000)))
    }

    /// The first and the last microsecond of a version's tick.
    fn span_of(&self, version: Version) -> (i64, i64) {
        (self.ticks.tick_of(version).micros(), self.ticks.last(version).micros())
    }

    /// Adds a cell for each field.
    pub fn add(&self, row: &StoredRow, version: Option<Version>, now: i64, cells: &mut Cells) {
        let ttl = self.own_cells(row).filter_map(|cell| cell.ttl).max();
        let expires = ttl.map(|seconds| now + i64::from(seconds) * MICROS_PER_SECOND);
        let mut push = |date: Option<i64>| match date {
            Some(date) => cells.push(Cell::Value(show_date(date).as_bytes())),
            None => cells.push(Cell::Null),
        };
        if self.date.is_some() {
            // A lifetime counts from the date before it is rounded.
            let began = self.lifetime.map(|lifetime| expires.map(|expires| expires - lifetime));
            push(Some(match (version.map(|version| self.span_of(version)), began) {
                (Some((first, last)), began) => {
                    began.flatten().unwrap_or(first).min(last).max(first).max(self.earliest)
                }
                // An early date would make it expire at once.
                (None, Some(began)) => began.unwrap_or(now),
                (None, None) => self.earliest,
            }));
        }
        if self.expiry.is_some() && self.counts_seconds {
            let start = version
                .filter(|_| self.date.is_some() || self.column.is_some())
                .map_or(now, |version| self.span_of(version).0);
            let seconds = expires.map_or(0, |expires| ((expires - start) / MICROS_PER_SECOND).max(1));
            cells.push(Cell::Value(seconds.to_string().as_bytes()));
        } else if self.expiry.is_some() {
            push(expires);
        }
    }
}
