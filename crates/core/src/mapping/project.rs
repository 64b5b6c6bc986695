//! The second step of mapping: decoded fields become a record of one table.

use super::change::Change;
use super::expressions::{SEND_WHOLE_ROWS, WITHHELD};
use super::rejected::Rejected;
use super::set::Mapped;
use super::slots::{Source, Value};
use super::table_mapping::{DeleteRule, Mapping, NEEDS_WHOLE_ROWS};
use crate::model::{
    Cause, Cell, Cells, CqlType, Date, Datum, Layout, Reason, Record, Reject, Tick, ValueOptions, Version, value,
};
use crate::model::{check_key, check_size, check_timed};

impl Mapping {
    /// The date in the field that dates records, if it is there and plausible.
    pub fn field_date(&self, slots: &[Option<Datum<'_>>], published: Option<i64>, now: i64) -> Option<i64> {
        self.rules.date(self.date.as_ref()?, slots, published, now).ok()
    }

    /// Whether `delete-when` makes a delete of these fields.
    pub fn has_delete_mark(&self, slots: &[Option<Datum<'_>>]) -> bool {
        self.is_delete(slots, &[], &mut Cells::with_capacity(0)) == Ok(true)
    }

    /// Whether a record takes the date that its message gives, and not that of a field.
    pub fn takes_given_date(&self, change: &Change<'_>) -> bool {
        self.dated && change.date.is_some() && (change.delete || self.date.is_none())
    }

    /// The key in some fields, if they hold one that Cassandra takes.
    pub fn key_in(&self, slots: &[Option<Datum<'_>>]) -> Option<Cells> {
        let mut cells = Cells::with_capacity(0);
        self.push_key(slots, Change::default(), &mut cells).ok().map(|()| cells)
    }

    /// Whether some fields would make a record, if their other values were right.
    pub fn has_key_and_date(&self, slots: &[Option<Datum<'_>>], now: i64) -> bool {
        self.key_in(slots).is_some() && (self.date.is_none() || self.field_date(slots, None, now).is_some())
    }

    /// Makes the record of one row of a file, unless the row is not about the table.
    pub fn record(&self, slots: &[Option<Datum<'_>>], now: i64) -> Mapped {
        match self.is_about_table(slots) {
            Ok(Some(true)) => self.change(slots, Change::default(), now).map(Some),
            Ok(Some(false) | None) => Ok(None),
            Err(reject) => Err(Rejected { reject, key: self.key_in(slots), tick: None }),
        }
    }

    /// Makes the record of fields that are known to be [about the table](Self::is_about_table).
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
        let delete = if change.delete { Ok(true) } else { self.is_delete(slots, change.withheld, &mut cells) };
        self.observe(slots, delete == Ok(true));
        self.push_key(slots, change, &mut cells).map_err(|reject| Rejected { reject, key: None, tick })?;
        let version = tick.map_or(Version::UNDATED, Tick::first_version);
        let mut record = Record { version, channel: self.channel, ..Record::of_key(cells, true) };
        let filled = date.and_then(|date| {
            if delete? {
                return Ok(());
            }
            if !self.passes_where(slots, change.withheld)? {
                record.fails_filter = true;
                return Ok(());
            }
            self.fill(&mut record, slots, change.withheld, date)?;
            self.followers.iter().try_for_each(|follower| follower.rows(&record).map(drop))
        });
        match filled {
            Ok(()) => Ok(record),
            Err(reject) => {
                let key = Cells::from_bytes(record.cells.prefix(self.key.len()).to_vec());
                Err(Rejected { reject, key: Some(key), tick })
            }
        }
    }

    fn is_delete(&self, slots: &[Option<Datum<'_>>], withheld: &[usize], scratch: &mut Cells) -> Result<bool, Reject> {
        if self.delete_slots.iter().any(|slot| slots[*slot].is_some()) {
            self.notices.saw_delete_mark();
        }
        match &self.delete_when {
            None => Ok(false),
            Some(DeleteRule::Mark(slot, equals)) => {
                Ok(slots[*slot].as_ref().is_some_and(|mark| mark_equals(mark, equals, scratch)))
            }
            Some(DeleteRule::Condition(condition)) => {
                if condition.slots().any(|slot| withheld.contains(&slot)) {
                    self.check_fields(condition, slots, withheld)?;
                }
                self.note_missed(condition, slots);
                Ok(condition.test(slots)? == Some(true))
            }
        }
    }

    fn push_key(&self, slots: &[Option<Datum<'_>>], change: Change<'_>, cells: &mut Cells) -> Result<(), Reject> {
        for (column, source) in self.layout.key().iter().zip(&self.key) {
            let reject = |slot, message: Reason| Reject::in_field(Cause::Key, self.projection.name(slot), message);
            let lacking =
                |how| Reason::from(format!("it is {how}, but the key column `{}` needs a value", column.name));
            let withheld =
                |slot| reject(slot, format!("{WITHHELD}, but it is part of the key; {SEND_WHOLE_ROWS}").into());
            match &source.value {
                Value::Field { slot, .. } if change.withheld.contains(slot) => return Err(withheld(*slot)),
                Value::Field { slot, options } => {
                    let datum = slots[*slot].as_ref().ok_or_else(|| reject(*slot, lacking("missing")))?;
                    let stored = cells.push_with(|out| value::encode(datum, &column.cql_type, options, out));
                    if !stored.map_err(|message| reject(*slot, message))? {
                        return Err(reject(*slot, lacking("null")));
                    }
                }
                Value::Computed(computed) => {
                    if let Some(slot) = computed.slots().find(|slot| change.withheld.contains(slot)) {
                        return Err(withheld(slot));
                    }
                    // A message that deletes may have its key alone, so what it lacks need not be null.
                    let absent = match change.delete {
                        true => computed.expression.absent_fields_read(slots).first().copied(),
                        false => self.unknown_value(computed, slots),
                    };
                    if let Some(slot) = absent {
                        return Err(reject(slot, lacking("missing")));
                    }
                    let stored = cells.push_with(|out| computed.encode(slots, out));
                    if !stored.map_err(|reject| Reject { cause: Cause::Key, ..reject })? {
                        let message = format!("`{}` gives NULL, but a key column needs a value", computed.setting);
                        return Err(Reject::new(Cause::Key, message));
                    }
                }
            }
        }
        check_key(&self.layout, cells)
    }

    /// Makes an upsert of a record that has only its key so far.
    fn fill(
        &self,
        record: &mut Record,
        slots: &[Option<Datum<'_>>],
        withheld: &[usize],
        date: Option<i64>,
    ) -> Result<(), Reject> {
        record.delete = false;
        self.push_data(&self.layout, &self.data, slots, withheld, &mut record.cells)?;
        record.expires = match (&self.expiry, self.expiry_slot()) {
            (None, _) => None,
            (_, Some(slot)) if slots[slot].is_none() && self.absent.is_none() => return Err(self.incomplete(slot)),
            (Some(expiry), _) => self.rules.expiry(expiry, date.or(self.snapshot_time), slots)?,
        };
        if let Some(layout) = &self.layout.statics {
            let mut cells = Cells::from_bytes(record.cells.prefix(layout.key_len).to_vec());
            self.push_data(layout, &self.statics, slots, withheld, &mut cells)?;
            record.statics = Some(Box::new(Record { cells, statics: None, ..*record }));
        }
        Ok(())
    }

    /// Adds the columns after the key.
    fn push_data(
        &self,
        layout: &Layout,
        sources: &[Option<Source>],
        slots: &[Option<Datum<'_>>],
        withheld: &[usize],
        cells: &mut Cells,
    ) -> Result<(), Reject> {
        for (column, source) in layout.data().iter().zip(sources) {
            let Some(Source { value, optional }) = source else {
                cells.push(Cell::Unset);
                continue;
            };
            let left_out =
                |slot| if *optional { Ok(Cell::Unset) } else { self.absent.ok_or_else(|| self.incomplete(slot)) };
            let stand_in = match value {
                Value::Field { slot, .. } if withheld.contains(slot) => Some(self.withheld(*slot)?),
                Value::Field { slot, options } => match &slots[*slot] {
                    None => Some(left_out(*slot)?),
                    Some(datum) => {
                        let stored = cells.push_with(|out| value::encode(datum, &column.cql_type, options, out));
                        let reject = |message| Reject::in_field(Cause::Value, self.projection.name(*slot), message);
                        (!stored.map_err(reject)?).then_some(self.null)
                    }
                },
                Value::Computed(computed) => match self.check_fields(computed, slots, withheld) {
                    Ok(()) => (!cells.push_with(|out| computed.encode(slots, out))?).then_some(self.null),
                    // If the record says nothing of any of its fields, it says nothing of the column.
                    Err(reject) => match computed.slots().next() {
                        Some(first) if computed.slots().all(|slot| withheld.contains(&slot)) => {
                            Some(self.withheld(first)?)
                        }
                        Some(first) if computed.slots().all(|slot| slots[slot].is_none()) => Some(left_out(first)?),
                        _ => return Err(reject),
                    },
                },
            };
            if let Some(cell) = stand_in {
                cells.push(cell);
            }
        }
        check_timed(layout, cells)?;
        check_size(layout, cells)
    }

    /// Neither `absent` nor `on-invalid` may make a null of a value that is still there.
    fn withheld(&self, slot: usize) -> Result<Cell<'static>, Reject> {
        if !self.whole_rows {
            return Ok(Cell::Unset);
        }
        let message = format!("{WITHHELD}, and {NEEDS_WHOLE_ROWS}; {SEND_WHOLE_ROWS}");
        Err(Reject::in_field(Cause::Incomplete, self.projection.name(slot), message))
    }

    fn incomplete(&self, slot: usize) -> Reject {
        let message = format!(
            "it is missing, and {NEEDS_WHOLE_ROWS}; send it, or, if the producer leaves out only nulls, set absent = \"null\""
        );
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
