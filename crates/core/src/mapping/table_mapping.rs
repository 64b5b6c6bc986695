//! Which field fills which column of one table, and by what rules.

use std::sync::Arc;

use super::computed::{Computed, ExpressionField};
use super::dates::{DateRules, Expiry, TimeField};
use super::notices::Notices;
use super::presence::Presence;
use super::projection::Projection;
use super::slots::{Reading, SlotPlan, Source};
use super::unsigned;
use crate::config::{Absent, DateField, DeleteWhen, Nulls, StreamSettings, TableSettings, Ttl, TtlLength};
use crate::error::{Code, Error, Result};
use crate::follow::Derivation;
use crate::model::{Cell, Channel, Column, CqlType, Layout, Part, ValueOptions};

/// Says in a message why a record may not leave out a field.
pub const NEEDS_WHOLE_ROWS: &str = "this table needs whole rows, because of its strategy, a ttl, `where`, a query table or \
                                    a non-frozen column on Cassandra 4";

/// What a table's strategy asks of its records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Requirements {
    /// If false, dates are neither read nor checked, unless a TTL counts from them.
    pub dates: bool,
    /// Every record has to give every mapped column.
    pub whole_rows: bool,
}

/// What makes a record a delete.
#[derive(Debug)]
pub(super) enum DeleteRule {
    /// A slot, and the value in it that does.
    Mark(usize, String),
    Condition(Box<Computed>),
}

/// A column after the key that a field is to fill.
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
    pub(super) key_slots: Vec<usize>,
    /// One for each column after the key; `None` where this channel leaves it alone.
    pub(super) data: Vec<Option<Source>>,
    /// The same for the static columns.
    pub(super) statics: Vec<Option<Source>>,
    pub(super) readings: Vec<Reading>,
    pub(super) expression_fields: Vec<ExpressionField>,
    pub(super) only: Option<Computed>,
    /// The `where` setting.
    pub(super) condition: Option<Computed>,
    pub(super) rules: DateRules,
    /// Whether records get a date.
    pub(super) dated: bool,
    pub(super) date: Option<TimeField>,
    pub(super) expiry: Option<Expiry>,
    pub(super) snapshot_time: Option<i64>,
    pub(super) delete_when: Option<DeleteRule>,
    /// The slots that `delete-when` reads.
    pub(super) delete_slots: Vec<usize>,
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
    pub(super) followers: Vec<Arc<Derivation>>,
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
        let whole_rows = requirements.whole_rows || settings.needs_whole_rows();
        if whole_rows && settings.nulls == Nulls::Keep {
            return Err(usage(&format!("nulls = \"keep\" cannot work, as {NEEDS_WHOLE_ROWS}; remove it")));
        }
        let counts_from_date = matches!(settings.ttl, Some(Ttl::After(..)));
        if counts_from_date && channel == Channel::Stream && !settings.is_dated(channel) {
            return Err(usage(
                "a ttl counts from each record's date; name its field with modified = { field = \"...\" }, \
                 which may be \"$timestamp\"",
            ));
        }
        own.check_centuries(&layout).map_err(|cause| Error::new(Code::Config, cause))?;

        let mut plan = SlotPlan::new(&own, &layout);
        let mut key = Vec::new();
        for column in layout.key() {
            let unmapped = || usage(&format!("the column `{}` is part of the key, so it cannot be false", column.name));
            key.push(plan.of_column(column)?.ok_or_else(unmapped)?);
        }
        let mut sources_of = |columns: &[Column]| {
            let source = |column: &Column| match plan.of_column(column)? {
                None if whole_rows => Err(usage(&format!(
                    "`{}` is false for only one of files and the stream, but {NEEDS_WHOLE_ROWS}; map it in both, or \
                     set it to false for the table",
                    column.name
                ))),
                source => Ok(source),
            };
            columns.iter().map(source).collect::<Result<Vec<_>>>()
        };
        let data = sources_of(layout.data())?;
        let statics = sources_of(layout.statics.as_ref().map_or(&[], |statics| statics.data()))?;

        let only = own.only.as_ref().map(|sql| plan.of_condition("only", sql)).transpose()?;
        let condition = settings.condition.as_ref().map(|sql| plan.of_condition("where", sql)).transpose()?;
        let delete_when = match &own.delete_when {
            None => None,
            Some(DeleteWhen::Mark(mark)) => Some(DeleteRule::Mark(plan.of_record(&mark.field), mark.equals.clone())),
            Some(DeleteWhen::Condition(sql)) => {
                Some(DeleteRule::Condition(plan.of_condition("delete-when", sql)?.into()))
            }
        };
        let delete_slots = match &delete_when {
            None => Vec::new(),
            Some(DeleteRule::Mark(slot, _)) => vec![*slot],
            Some(DeleteRule::Condition(condition)) => condition.slots().collect(),
        };
        let mut time_field = |field: &DateField| TimeField {
            name: field.field.to_string(),
            slot: plan.of_record(&field.field),
            time_format: field.time_format(own.timezone),
        };
        let dated = (requirements.dates || counts_from_date) && settings.is_dated(channel);
        let date = own.modified.as_ref().filter(|_| dated).map(&mut time_field);
        let expiry = match &settings.ttl {
            None => None,
            Some(Ttl::At(field)) => Some(Expiry::At(time_field(field))),
            Some(Ttl::After(TtlLength::Fixed(length), _)) => Some(Expiry::After(*length)),
            Some(Ttl::After(TtlLength::InField(field), _)) => {
                Some(Expiry::AfterSeconds { name: field.to_string(), slot: plan.of_record(field) })
            }
        };
        let SlotPlan { wanted, readings, expression_fields, .. } = plan;
        if let (Channel::Stream, Some(StreamSettings { unsigned: Some(listed), .. })) = (channel, &settings.stream) {
            unsigned::check(listed, &wanted, &own)?;
        }
        let unmapped =
            own.columns.iter().filter(|(_, setting)| setting.field_setting().is_none()).map(|(name, _)| name);
        let times = own.time_fields.iter().flat_map(|time| time.field.all());
        let expected = unmapped.chain(times).map(String::as_str);
        let watched = expression_fields.iter().map(|field| (field.slot, &*wanted[field.slot].name));
        Ok(Self {
            notices: Notices::new(layout.name.clone(), expected, watched),
            projection: Projection::new(wanted),
            timezone: own.timezone,
            rules: DateRules::new(settings),
            null: if settings.nulls == Nulls::Keep { Cell::Unset } else { Cell::Null },
            stated_absent: own.absent,
            presence: None,
            absent: if own.absent == Absent::Null { Some(Cell::Null) } else { (!whole_rows).then_some(Cell::Unset) },
            stream: settings.stream.clone(),
            key_slots: key.iter().flat_map(Source::slots).collect(),
            layout,
            channel,
            key,
            data,
            whole_rows,
            dated,
            date,
            expiry,
            delete_when,
            delete_slots,
            statics,
            readings,
            expression_fields,
            only,
            condition,
            snapshot_time: None,
            followers: Vec::new(),
        })
    }

    /// Rejects the records from which one of these followers could make no row.
    pub fn followed_by(self, followers: Vec<Arc<Derivation>>) -> Self {
        Self { followers, ..self }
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

    /// Whether any record so far has had a field that is mapped to no column, and so might fill one that is added.
    pub fn has_unused_fields(&self) -> bool {
        self.notices.has_unused_fields()
    }

    /// The slot of the delete mark and the value in it that deletes, unless `delete-when` is a condition.
    pub fn delete_mark(&self) -> Option<(usize, &str)> {
        match self.delete_when.as_ref()? {
            DeleteRule::Mark(slot, equals) => Some((*slot, equals.as_str())),
            DeleteRule::Condition(_) => None,
        }
    }

    /// The field that dates records, unless they have no dates or the message gives them.
    pub fn date_field(&self) -> Option<&TimeField> {
        self.date.as_ref()
    }

    /// The name of each of the key's columns, with each slot that it depends on.
    pub fn key_columns(&self) -> impl Iterator<Item = (&str, usize)> {
        let columns = self.layout.key().iter().zip(&self.key);
        columns.flat_map(|(column, source)| source.slots().into_iter().map(|slot| (column.name.as_str(), slot)))
    }

    /// The slots that the key depends on.
    pub fn key_slots(&self) -> impl Iterator<Item = usize> {
        self.key_slots.iter().copied()
    }

    /// The slots without which no record can be made.
    pub fn required_slots(&self) -> impl Iterator<Item = usize> {
        let is_optional =
            |slot: usize| self.expression_fields.iter().any(|field| field.slot == slot && field.is_optional);
        self.key_slots().filter(move |slot| !is_optional(*slot)).chain(self.date.as_ref().map(|date| date.slot))
    }

    /// The type and the settings with which each column or expression reads a slot.
    pub fn columns_of(&self, slot: usize) -> impl Iterator<Item = (&CqlType, &ValueOptions)> {
        let readings = self.readings.iter().filter(move |reading| reading.slot == slot);
        readings.map(|reading| (&reading.cql_type, &reading.options))
    }

    /// Whether a slot may hold a [`Datum::Instant`](crate::model::Datum::Instant).
    pub(super) fn takes_instant(&self, slot: usize) -> bool {
        self.date.as_ref().is_some_and(|date| date.slot == slot && date.time_format.format.is_none())
            && self.expiry_slot() != Some(slot)
            && !self.delete_slots.contains(&slot)
    }

    /// The slot of the field that says when a record expires, if one does.
    pub(super) fn expiry_slot(&self) -> Option<usize> {
        match self.expiry.as_ref()? {
            Expiry::After(_) => None,
            Expiry::AfterSeconds { slot, .. } | Expiry::At(TimeField { slot, .. }) => Some(*slot),
        }
    }

    /// The columns after the key that depend on a field, in this mapping's layout or in that of its statics.
    pub fn mapped_columns<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = MappedColumn<'a>> {
        let sources = if layout.part == Part::Statics { &self.statics } else { &self.data };
        layout.data().iter().zip(sources).enumerate().filter_map(|(index, (column, source))| {
            let field = self.projection.name(*source.as_ref()?.slots().first()?);
            Some(MappedColumn { place: layout.key_len + index, column: &column.name, field })
        })
    }

    /// Warns of the columns, and of a delete mark, whose slot was never filled, unless records are said to be partial.
    pub fn report_unfilled(&self, filled: impl Fn(usize) -> bool) {
        if self.stated_absent == Absent::Keep {
            return;
        }
        if let Some(slot) = self.delete_slots.first().filter(|_| !self.delete_slots.iter().any(|slot| filled(*slot))) {
            self.notices.no_delete_mark(self.projection.name(*slot));
        }
        // A load that tracks its fields reports them itself, once it has read every row.
        if self.presence.is_some() {
            return;
        }
        let statics = self.layout.statics.iter().flat_map(|statics| statics.data()).zip(&self.statics);
        for (column, source) in self.layout.data().iter().zip(&self.data).chain(statics) {
            let slots = source.iter().filter(|source| !source.optional).flat_map(Source::slots);
            if let Some(slot) = slots.into_iter().find(|slot| !filled(*slot)) {
                self.notices.unfilled_column(&column.name, self.projection.name(slot));
            }
        }
    }
}
