//! The second step of mapping: decoded fields become a record of one table.

use super::change::Change;
use super::dates::Expiry;
use super::key::{check_key, check_size};
use super::rejected::Rejected;
use super::table_mapping::{Mapping, Source};
use crate::model::{
    Cause, Cell, Cells, CqlType, Date, Datum, Reason, Record, Reject, Tick, ValueOptions, Version, value,
};

const WITHHELD: &str = "it holds Debezium's placeholder for a value that has not changed";
pub const SEND_WHOLE_ROWS: &str = "give the source table REPLICA IDENTITY FULL";

impl Mapping {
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

    /// The key in some fields, if they hold one that Cassandra takes.
    pub fn key_in(&self, slots: &[Option<Datum<'_>>]) -> Option<Cells> {
        let mut cells = Cells::with_capacity(0);
        self.push_key(slots, &[], &mut cells).ok().map(|()| cells)
    }

    /// Whether some fields would make a record, if their other values were right.
    pub fn has_key_and_date(&self, slots: &[Option<Datum<'_>>], now: i64) -> bool {
        self.key_in(slots).is_some() && (self.date.is_none() || self.field_date(slots, None, now).is_some())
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
        let expiry = match date {
            Ok(_) if delete => Ok(None),
            Ok(date) => self.push_data(slots, change.withheld, date, &mut cells),
            Err(reject) => Err(reject),
        };
        match expiry {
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
        let Some(mark) = &slots[*slot] else { return false };
        self.notices.saw_delete_mark();
        mark_equals(mark, equals, scratch)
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

/// Whether a delete mark has the value `equals`. Spreadsheets change letter case, and databases write booleans
/// in many ways; a mark that went unseen would write the row that it should remove. `scratch` is left as it was.
fn mark_equals(mark: &Datum<'_>, equals: &str, scratch: &mut Cells) -> bool {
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
