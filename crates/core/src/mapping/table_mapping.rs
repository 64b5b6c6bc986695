//! Which field fills which column of one table, and by what rules.

use std::sync::Arc;

use super::dates::{DateRules, Expiry, TimeField};
use super::notices::Notices;
use super::presence::Presence;
use super::projection::{Projection, Wanted};
use super::unsigned;
use crate::config::{Absent, DateField, Nulls, StreamSettings, TableSettings, Ttl};
use crate::error::{Code, Error, Result};
use crate::model::{Cell, Channel, CqlType, Layout, ValueOptions};

/// What a table's strategy asks of its records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Requirements {
    /// If false, dates are neither read nor checked, unless a TTL counts from them.
    pub dates: bool,
    /// Every record has to give every mapped column.
    pub whole_rows: bool,
}

/// Where a column's values come from.
#[derive(Debug)]
pub(super) struct Source {
    pub(super) slot: usize,
    pub(super) options: ValueOptions,
    /// A record that lacks the field leaves the cell alone, whatever `absent` and the strategy say.
    pub(super) optional: bool,
}

/// A column after the key that a field is to feed.
#[derive(Debug, Clone, Copy)]
pub struct MappedColumn<'a> {
    /// Among a record's cells.
    pub place: usize,
    pub column: &'a str,
    pub field: &'a str,
}

/// How one channel's fields become records of one table.
#[derive(Debug)]
pub struct Mapping {
    pub(super) layout: Arc<Layout>,
    pub(super) channel: Channel,
    pub(super) key: Vec<Source>,
    /// One for each column after the key; `None` where this channel leaves it alone.
    pub(super) data: Vec<Option<Source>>,
    pub(super) rules: DateRules,
    /// Whether records get a date.
    pub(super) dated: bool,
    pub(super) date: Option<TimeField>,
    pub(super) expiry: Option<Expiry>,
    /// The slot of the delete mark, and the value that makes a delete.
    pub(super) delete_when: Option<(usize, String)>,
    pub(super) whole_rows: bool,
    pub(super) stream: Option<StreamSettings>,
    pub(super) null: Cell<'static>,
    /// `None` where a record may leave nothing out.
    pub(super) absent: Option<Cell<'static>>,
    pub(super) stated_absent: Absent,
    pub(super) presence: Option<Presence>,
    pub(super) projection: Projection,
    pub(super) notices: Notices,
    pub(super) timezone: Option<chrono_tz::Tz>,
}

impl Mapping {
    pub fn new(
        layout: Arc<Layout>,
        settings: &TableSettings,
        channel: Channel,
        requirements: Requirements,
    ) -> Result<Self> {
        let own = settings.channel(channel);
        let usage = |message: &str| Error::new(Code::Config, message.to_owned());
        let whole_rows = requirements.whole_rows || settings.ttl.is_some();
        if whole_rows && settings.nulls == Nulls::Keep {
            return Err(usage("nulls = \"keep\" cannot work where the strategy or a ttl needs whole rows; remove it"));
        }
        let counts_from_date = matches!(settings.ttl, Some(Ttl::After(_)));
        if counts_from_date && !settings.is_dated(channel) {
            return Err(usage(
                "a ttl counts from each record's date; name its field with modified = { field = \"...\" }",
            ));
        }

        own.check_centuries(&layout).map_err(|cause| Error::new(Code::Config, cause))?;

        let mut wanted = Vec::new();
        let mut slot = |name: &str, for_column| {
            let want = Wanted { name: name.to_owned(), for_column };
            wanted.iter().position(|other| *other == want).unwrap_or_else(|| {
                wanted.push(want);
                wanted.len() - 1
            })
        };
        let mut source = |column: &str| {
            let (field, options) = own.source_of(column)?;
            Some(Source { slot: slot(field, true), options, optional: false })
        };
        let key = layout.key().iter().map(|column| {
            let unmapped = || usage(&format!("the column `{}` is part of the key, so it cannot be false", column.name));
            source(&column.name).ok_or_else(unmapped)
        });
        let mut key: Vec<Source> = key.collect::<Result<_>>()?;
        key.iter_mut().for_each(|source| source.options.is_key = true);
        let data: Vec<_> = layout.data().iter().map(|column| source(&column.name)).collect();
        if let Some((column, _)) = layout.data().iter().zip(&data).find(|(_, source)| whole_rows && source.is_none()) {
            return Err(usage(&format!(
                "`{}` is false for one channel only, but the strategy or a ttl needs whole rows; \
                 feed it in both, or set it to false for the table",
                column.name
            )));
        }
        let delete_when = own.delete_when.as_ref().map(|mark| (slot(&mark.field, false), mark.equals.clone()));
        let mut time_field = |field: &DateField| TimeField {
            name: field.field.clone(),
            slot: slot(&field.field, false),
            time_format: field.time_format(own.timezone),
        };
        let dated = (requirements.dates || counts_from_date) && settings.is_dated(channel);
        let date = own.modified.as_ref().filter(|_| dated).map(&mut time_field);
        let expiry = settings.ttl.as_ref().map(|ttl| match ttl {
            Ttl::After(length) => Expiry::After(*length),
            Ttl::At(field) => Expiry::At(time_field(field)),
        });
        if let (Channel::Stream, Some(StreamSettings { unsigned: Some(listed), .. })) = (channel, &settings.stream) {
            unsigned::check(listed, &wanted, &own)?;
        }
        let unmapped =
            own.columns.iter().filter(|(_, setting)| setting.field_setting().is_none()).map(|(name, _)| name);
        let expected = unmapped.chain(own.time_fields.iter().map(|time| &time.field)).map(String::as_str);

        Ok(Self {
            notices: Notices::new(layout.name.clone(), expected),
            projection: Projection::new(wanted),
            timezone: own.timezone,
            rules: DateRules::new(settings),
            null: if settings.nulls == Nulls::Keep { Cell::Unset } else { Cell::Null },
            stated_absent: own.absent,
            presence: None,
            absent: if own.absent == Absent::Null { Some(Cell::Null) } else { (!whole_rows).then_some(Cell::Unset) },
            stream: settings.stream.clone(),
            layout,
            channel,
            key,
            data,
            whole_rows,
            dated,
            date,
            expiry,
            delete_when,
        })
    }

    /// Makes the formats decode every field, even one that no column takes.
    pub fn reading_all_fields(mut self) -> Self {
        self.projection.want_all();
        self
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The fields that a format is to decode.
    pub fn projection(&self) -> &Projection {
        &self.projection
    }

    pub fn notices(&self) -> &Notices {
        &self.notices
    }

    pub fn stream(&self) -> Option<&StreamSettings> {
        self.stream.as_ref()
    }

    /// The zone of this channel's times that name none.
    pub fn timezone(&self) -> Option<chrono_tz::Tz> {
        self.timezone
    }

    /// Whether the settings say `absent = "keep"`.
    pub fn keeps_absent(&self) -> bool {
        self.stated_absent == Absent::Keep
    }

    /// Lets records lack the fields of these columns, as the source may not send those of a new column yet.
    pub fn with_optional(mut self, columns: &[String]) -> Self {
        for (column, source) in self.layout.data().iter().zip(&mut self.data) {
            if let Some(source) = source {
                source.optional |= columns.contains(&column.name);
            }
        }
        self
    }

    /// Whether any record so far has had a field that feeds no column, and so might feed one that is added.
    pub fn has_unused_fields(&self) -> bool {
        self.notices.has_unused_fields()
    }

    /// The field that dates records, unless they have no dates or the message gives them.
    pub fn date_field(&self) -> Option<&TimeField> {
        self.date.as_ref()
    }

    /// The name and the slot of each of the key's columns.
    pub fn key_columns(&self) -> impl Iterator<Item = (&str, usize)> {
        self.layout.key().iter().map(|column| column.name.as_str()).zip(self.key_slots())
    }

    /// The slots of the key's columns, in order.
    pub fn key_slots(&self) -> impl Iterator<Item = usize> {
        self.key.iter().map(|source| source.slot)
    }

    /// The slots without which no record can be made.
    pub fn required_slots(&self) -> impl Iterator<Item = usize> {
        self.key_slots().chain(self.date.as_ref().map(|date| date.slot))
    }

    /// The type and the settings of each column that a slot feeds.
    pub fn columns_of(&self, slot: usize) -> impl Iterator<Item = (&CqlType, &ValueOptions)> {
        let sources = self.key.iter().map(Some).chain(self.data.iter().map(Option::as_ref));
        sources.zip(&self.layout.columns).filter_map(move |(source, column)| {
            source.filter(|source| source.slot == slot).map(|source| (&column.cql_type, &source.options))
        })
    }

    /// The column for which a slot may hold a [`Datum::Wire`].
    pub fn only_column(&self, slot: usize) -> Option<(&CqlType, &ValueOptions)> {
        let mut columns = self.columns_of(slot);
        columns.next().filter(|_| columns.next().is_none())
    }

    /// Whether a slot may hold a [`Datum::Instant`].
    pub fn takes_instant(&self, slot: usize) -> bool {
        self.date.as_ref().is_some_and(|date| date.slot == slot && date.time_format.format.is_none())
            && !matches!(&self.expiry, Some(Expiry::At(field)) if field.slot == slot)
            && self.delete_when.as_ref().is_none_or(|(mark, _)| *mark != slot)
    }

    /// Whether a field is read, and by no column that takes bytes.
    pub fn reads_as_text(&self, field: &str) -> bool {
        let Some(route) = self.projection.find(field).map(|route| self.projection.route(route)) else { return false };
        let mut columns = route.slots.iter().flat_map(|(slot, _)| self.columns_of(*slot));
        !route.slots.is_empty() && !columns.any(|(ty, options)| ty.has(&[CqlType::Blob]) || options.encoding.is_some())
    }

    /// Whether a field is read by a column that takes a UUID.
    pub fn reads_as_uuid(&self, field: &str) -> bool {
        let slots = self.projection.find(field).into_iter().flat_map(|route| &self.projection.route(route).slots);
        slots.flat_map(|(slot, _)| self.columns_of(*slot)).any(|(ty, _)| ty.has(&[CqlType::Uuid, CqlType::TimeUuid]))
    }

    /// The columns after the key that are not left alone.
    pub fn mapped_columns(&self) -> impl Iterator<Item = MappedColumn<'_>> {
        self.layout.data().iter().zip(&self.data).enumerate().filter_map(|(index, (column, source))| {
            let field = self.projection.name(source.as_ref()?.slot);
            Some(MappedColumn { place: self.key.len() + index, column: &column.name, field })
        })
    }

    /// Warns of the columns, and of a delete mark, whose slot was never filled, unless records are said to be partial.
    pub fn report_unfilled(&self, filled: impl Fn(usize) -> bool) {
        if self.stated_absent == Absent::Keep {
            return;
        }
        if let Some((slot, _)) = self.delete_when.as_ref().filter(|(slot, _)| !filled(*slot)) {
            self.notices.no_delete_mark(self.projection.name(*slot));
        }
        // A load that tracks its fields reports them itself, once it has read every row.
        if self.presence.is_some() {
            return;
        }
        for (column, source) in self.layout.data().iter().zip(&self.data) {
            if let Some(source) = source.as_ref().filter(|source| !source.optional && !filled(source.slot)) {
                self.notices.unfilled_column(&column.name, self.projection.name(source.slot));
            }
        }
    }
}
