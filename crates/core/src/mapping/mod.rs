//! Fields to a record, whatever their format.

pub mod dates;
pub mod key;
pub mod members;
pub mod notices;
pub mod projection;
pub mod unsigned;
pub mod watch;

use std::sync::Arc;

use self::dates::{DateRules, Expiry, TimeField};
pub use self::key::check_key;
use self::key::check_size;
pub use self::members::Members;
use self::notices::Notices;
pub use self::projection::fold;
use self::projection::{Projection, Wanted};
pub use self::watch::Fed;
use self::watch::Watch;
use crate::config::{Absent, DateField, Nulls, StreamSettings, TableSettings, Ttl};
use crate::error::{Code, Error, Result};
use crate::model::{
    Cause, Cell, Cells, Channel, CqlType, Date, Datum, Layout, Reason, Record, Reject, Tick, ValueOptions, Version,
    value,
};

const WITHHELD: &str = "it holds Debezium's placeholder for a value that has not changed";
pub const SEND_WHOLE_ROWS: &str = "give the source table REPLICA IDENTITY FULL";

/// What a table's strategy asks of its records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Demands {
    /// If false, dates are neither read nor checked, unless a TTL counts from them.
    pub dates: bool,
    /// Every record has to give every mapped column.
    pub whole_rows: bool,
}

/// A record that is set aside, with as much of its identity as could be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejected {
    pub reject: Reject,
    /// The cells of its key.
    pub key: Option<Cells>,
    /// Its date rounded down, if that is plausible.
    pub tick: Option<Tick>,
}

impl From<Reject> for Rejected {
    fn from(reject: Reject) -> Self {
        Self { reject, key: None, tick: None }
    }
}

/// What a message says about its record, apart from the fields.
#[derive(Debug, Clone, Copy, Default)]
pub struct Change<'a> {
    pub delete: bool,
    /// The date of a delete, and of any record where no field is named for that; or why there is none.
    pub date: Option<Result<i64, &'static str>>,
    /// The slots that hold a stand-in for a value that has not changed.
    pub withheld: &'a [usize],
    /// The message's Kafka timestamp, which settles a local time that occurs twice.
    pub published: Option<i64>,
}

/// Where a column's values come from.
#[derive(Debug)]
struct Source {
    slot: usize,
    options: ValueOptions,
    /// A record that lacks the field leaves the cell alone, whatever `absent` and the strategy say.
    optional: bool,
}

/// How one channel's fields become records of one table.
#[derive(Debug)]
pub struct Mapping {
    pub layout: Arc<Layout>,
    channel: Channel,
    key: Vec<Source>,
    /// One for each column after the key; `None` where this channel leaves it alone.
    data: Vec<Option<Source>>,
    rules: DateRules,
    /// Whether records get a date.
    dated: bool,
    date: Option<TimeField>,
    pub expiry: Option<Expiry>,
    /// The slot of the delete mark, and the value that makes a delete.
    pub delete_when: Option<(usize, String)>,
    whole_rows: bool,
    pub stream: Option<StreamSettings>,
    pub null: Cell<'static>,
    /// `None` where a record may leave nothing out.
    pub absent: Option<Cell<'static>>,
    pub stated_absent: Absent,
    pub watch: Option<Watch>,
    pub projection: Projection,
    pub notices: Notices,
    /// The zone of this channel's times that name none.
    pub timezone: Option<chrono_tz::Tz>,
}

impl Mapping {
    pub fn new(layout: Arc<Layout>, settings: &TableSettings, channel: Channel, demands: Demands) -> Result<Self> {
        let own = settings.channel(channel);
        let usage = |message: &str| Error::new(Code::Config, message.to_owned());
        let whole_rows = demands.whole_rows || settings.ttl.is_some();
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
            spelling: field.spelling(own.timezone),
        };
        let dated = (demands.dates || counts_from_date) && settings.is_dated(channel);
        let date = own.modified.as_ref().filter(|_| dated).map(&mut time_field);
        let expiry = settings.ttl.as_ref().map(|ttl| match ttl {
            Ttl::After(length) => Expiry::After(*length),
            Ttl::At(field) => Expiry::At(time_field(field)),
        });
        if let (Channel::Stream, Some(StreamSettings { unsigned: Some(listed), .. })) = (channel, &settings.stream) {
            unsigned::check(listed, &wanted, &own)?;
        }
        let unmapped = own.columns.iter().filter(|(_, setting)| setting.feed().is_none()).map(|(name, _)| name);
        let expected = unmapped.chain(own.time_fields.iter().map(|time| &time.field)).map(String::as_str);

        Ok(Self {
            notices: Notices::new(layout.name.clone(), expected),
            projection: Projection::new(wanted),
            timezone: own.timezone,
            rules: DateRules::new(settings),
            null: if settings.nulls == Nulls::Keep { Cell::Unset } else { Cell::Null },
            stated_absent: own.absent,
            watch: None,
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

    /// The date in the field that dates records, if it is there and plausible.
    pub fn field_date(&self, slots: &[Option<Datum<'_>>], published: Option<i64>, now: i64) -> Option<i64> {
        self.rules.date(self.date.as_ref()?, slots, published, now).ok()
    }

    /// Whether `delete-when` makes a delete of these fields.
    pub fn has_delete_mark(&self, slots: &[Option<Datum<'_>>]) -> bool {
        self.is_delete(slots, &mut Cells::with_capacity(0))
    }

    /// Whether a record takes the date that its message gives, and not that of a field.
    pub fn takes_given_date(&self, change: &Change<'_>) -> bool {
        self.dated && change.date.is_some() && (change.delete || self.date.is_none())
    }

    /// The name and the slot of each of the key's columns.
    pub fn key_columns(&self) -> impl Iterator<Item = (&str, usize)> {
        self.layout.key().iter().map(|column| column.name.as_str()).zip(self.key_slots())
    }

    /// The key in some fields, if they hold one that Cassandra takes.
    pub fn key_in(&self, slots: &[Option<Datum<'_>>]) -> Option<Cells> {
        let mut cells = Cells::with_capacity(0);
        self.push_key(slots, &[], &mut cells).ok().map(|()| cells)
    }

    /// Whether some fields would make a record, if their other values were right.
    pub fn has_key_and_date(&self, slots: &[Option<Datum<'_>>], now: i64) -> bool {
        self.key_in(slots).is_some() && self.date.iter().all(|field| self.rules.date(field, slots, None, now).is_ok())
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
        self.date.as_ref().is_some_and(|date| date.slot == slot && date.spelling.format.is_none())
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
    pub fn fed(&self) -> impl Iterator<Item = Fed<'_>> {
        self.layout.data().iter().zip(&self.data).enumerate().filter_map(|(index, (column, source))| {
            let field = self.projection.name(source.as_ref()?.slot);
            Some(Fed { place: self.key.len() + index, column: &column.name, field })
        })
    }

    /// Warns of the columns, and of a delete mark, whose slot was never filled, unless records are said to be partial.
    pub fn report_unfed(&self, filled: impl Fn(usize) -> bool) {
        if self.stated_absent == Absent::Keep {
            return;
        }
        if let Some((slot, _)) = self.delete_when.as_ref().filter(|(slot, _)| !filled(*slot)) {
            self.notices.no_delete_mark(self.projection.name(*slot));
        }
        // Its load knows better, once it has read every row.
        if self.is_watchful() {
            return;
        }
        for (column, source) in self.layout.data().iter().zip(&self.data) {
            if let Some(source) = source.as_ref().filter(|source| !source.optional && !filled(source.slot)) {
                self.notices.unfed_column(&column.name, self.projection.name(source.slot));
            }
        }
    }

    /// Makes the record of one row or message.
    pub fn record(&self, slots: &[Option<Datum<'_>>], now: i64) -> Result<Record, Rejected> {
        self.change(slots, Change::default(), now)
    }

    /// Makes the record of a message that says more than its fields.
    pub fn change(&self, slots: &[Option<Datum<'_>>], change: Change<'_>, now: i64) -> Result<Record, Rejected> {
        let date = match change.date.filter(|_| self.takes_given_date(&change)) {
            Some(given) => {
                let date = given.map_err(Reason::from).and_then(|date| self.rules.plausible(date, now));
                Some(date.map_err(|text| Reject::new(Cause::Date, text)))
            }
            None => self.date.as_ref().map(|field| self.rules.date(field, slots, change.published, now)),
        };
        self.assemble(slots, date.transpose(), change)
    }

    fn assemble(
        &self,
        slots: &[Option<Datum<'_>>],
        date: Result<Option<i64>, Reject>,
        change: Change<'_>,
    ) -> Result<Record, Rejected> {
        let tick = date.as_ref().ok().and_then(|date| Some(self.rules.ticks.floor(Date::from_micros((*date)?))));
        // A value is seldom longer than its text plus a length and the widest fixed type.
        let text_bytes: usize = slots.iter().flatten().filter_map(Datum::as_text).map(str::len).sum();
        let mut cells = Cells::with_capacity(text_bytes + 12 * self.layout.columns.len());
        let delete = change.delete || self.is_delete(slots, &mut cells);
        self.observe(slots, delete);
        self.push_key(slots, change.withheld, &mut cells).map_err(|reject| Rejected { reject, key: None, tick })?;
        match date
            .and_then(|date| if delete { Ok(None) } else { self.push_data(slots, change.withheld, date, &mut cells) })
        {
            Ok(expires) => Ok(Record {
                version: tick.map_or(Version::UNDATED, Tick::first_version),
                channel: self.channel,
                delete,
                expires,
                cells,
            }),
            Err(reject) => {
                Err(Rejected { reject, key: Some(Cells::from_bytes(cells.prefix(self.key.len()).to_vec())), tick })
            }
        }
    }

    fn is_delete(&self, slots: &[Option<Datum<'_>>], scratch: &mut Cells) -> bool {
        let Some((slot, equals)) = &self.delete_when else { return false };
        slots[*slot]
            .as_ref()
            .inspect(|_| self.notices.saw_delete_mark())
            .is_some_and(|mark| says(mark, equals, scratch))
    }

    fn push_key(&self, slots: &[Option<Datum<'_>>], withheld: &[usize], cells: &mut Cells) -> Result<(), Reject> {
        for (column, source) in self.layout.key().iter().zip(&self.key) {
            let reject = |message: Reason| Reject::in_field(Cause::Key, self.projection.name(source.slot), message);
            let lacking =
                |how| reject(format!("it is {how}, but the key column `{}` needs a value", column.name).into());
            if withheld.contains(&source.slot) {
                return Err(reject(format!("{WITHHELD}, but it is part of the key; {SEND_WHOLE_ROWS}").into()));
            }
            let datum = slots[source.slot].as_ref().ok_or_else(|| lacking("missing"))?;
            if !cells.push_with(|out| value::encode(datum, &column.cql_type, &source.options, out)).map_err(reject)? {
                return Err(lacking("null"));
            }
        }
        check_key(&self.layout, cells)
    }

    /// Adds the columns after the key, and answers with the record's expiry.
    fn push_data(
        &self,
        slots: &[Option<Datum<'_>>],
        withheld: &[usize],
        date: Option<i64>,
        cells: &mut Cells,
    ) -> Result<Option<i64>, Reject> {
        for (column, source) in self.layout.data().iter().zip(&self.data) {
            let Some(Source { slot, options, optional }) = source else {
                cells.push(Cell::Unset);
                continue;
            };
            if withheld.contains(slot) {
                cells.push(self.withheld(*slot)?);
                continue;
            }
            let Some(datum) = &slots[*slot] else {
                let absent = if *optional { Some(Cell::Unset) } else { self.absent };
                cells.push(absent.ok_or_else(|| self.incomplete(*slot))?);
                continue;
            };
            let stored = cells.push_with(|out| value::encode(datum, &column.cql_type, options, out));
            if !stored.map_err(|message| Reject::in_field(Cause::Value, self.projection.name(*slot), message))? {
                cells.push(self.null);
            }
        }
        check_size(&self.layout, cells)?;
        match &self.expiry {
            None => Ok(None),
            Some(Expiry::At(field)) if slots[field.slot].is_none() && self.absent.is_none() => {
                Err(self.incomplete(field.slot))
            }
            Some(expiry) => self.rules.expiry(expiry, date.unwrap_or(0), slots),
        }
    }

    /// Neither `absent` nor `on-invalid` may make a null of a value that is still there.
    fn withheld(&self, slot: usize) -> Result<Cell<'static>, Reject> {
        if !self.whole_rows {
            return Ok(Cell::Unset);
        }
        let message = format!("{WITHHELD}, and this table's strategy or ttl needs whole rows; {SEND_WHOLE_ROWS}");
        Err(Reject::in_field(Cause::Incomplete, self.projection.name(slot), message))
    }

    fn incomplete(&self, slot: usize) -> Reject {
        let message =
            "it is missing, and this table's strategy or ttl needs whole rows; send it, or set absent = \"null\"";
        Reject::in_field(Cause::Incomplete, self.projection.name(slot), message)
    }
}

/// Whether a delete mark has the value `equals`. Spreadsheets change letter case, and databases spell booleans
/// in many ways; a mark that went unseen would write the row that it should remove. `scratch` is left as it was.
fn says(mark: &Datum<'_>, equals: &str, scratch: &mut Cells) -> bool {
    let Some(text) = mark.as_text() else { return false };
    if text.trim().eq_ignore_ascii_case(equals.trim()) {
        return true;
    }
    let Ok(expected) = equals.parse::<bool>() else { return false };
    let mut flag = None;
    let read = scratch.push_with(|out| {
        value::encode(mark, &CqlType::Boolean, &ValueOptions::default(), out).map(|stored| {
            flag = out.last().filter(|_| stored).map(|byte| *byte != 0);
            false
        })
    });
    read.is_ok() && flag == Some(expected)
}
