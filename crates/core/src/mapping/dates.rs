//! A record's date and expiry, and the safety checks that keep out implausible ones.

use std::time::Duration;

use humantime::format_duration;

use crate::config::TableSettings;
use crate::model::{
    Cause, CqlType, Datum, MICROS_PER_SECOND, Reason, Reject, Ticks, TimeFormat, ValueOptions, show_date, time, value,
};

/// 2038-01-19T03:14:06Z, the last expiry that Cassandra's default storage format holds.
const LAST_EXPIRY: i64 = (i32::MAX as i64 - 1) * MICROS_PER_SECOND;

/// A field that holds a point in time.
#[derive(Debug)]
pub struct TimeField {
    pub name: String,
    pub slot: usize,
    pub time_format: TimeFormat,
}

/// Where a record's expiry comes from.
#[derive(Debug)]
pub enum Expiry {
    After(Duration),
    /// After the number of seconds in a field.
    AfterSeconds {
        name: String,
        slot: usize,
    },
    At(TimeField),
}

/// A table's rules for dates.
#[derive(Debug)]
pub struct DateRules {
    pub ticks: Ticks,
    min_date: i64,
    max_future: Duration,
}

impl DateRules {
    pub fn new(settings: &TableSettings) -> Self {
        Self { ticks: settings.ticks(), min_date: settings.min_date, max_future: settings.max_future }
    }

    /// The record's date, not yet rounded. `published` is a message's Kafka timestamp.
    pub fn date(
        &self,
        field: &TimeField,
        slots: &[Option<Datum<'_>>],
        published: Option<i64>,
        now: i64,
    ) -> Result<i64, Reject> {
        let undated = |how| {
            Reason::from(format!("it is {how}, so the record has no date; `modified` names the field that dates it"))
        };
        match &slots[field.slot] {
            None => Err(undated("missing")),
            Some(Datum::Null) => Err(undated("null")),
            Some(Datum::Instant(date)) => self.plausible(*date, now),
            Some(datum) => time::message_date(datum, &field.time_format, self.ticks, published)
                .and_then(|date| self.plausible(date, now)),
        }
        .map_err(|message| Reject::in_field(Cause::Date, &field.name, message))
    }

    pub fn plausible(&self, date: i64, now: i64) -> Result<i64, Reason> {
        if date > now.saturating_add(micros(self.max_future)) {
            let limit = format_duration(self.max_future);
            return Err(Reason::of_date(
                date,
                format!(
                    "is more than `max-future` ({limit}) ahead, and would outrank every change until then; \
                 check the source's clock, `timezone` and `unit`"
                ),
            ));
        }
        self.not_too_old(date)
    }

    fn not_too_old(&self, date: i64) -> Result<i64, Reason> {
        if date < self.min_date {
            let limit = show_date(self.min_date);
            return Err(Reason::of_date(
                date,
                format!("is before `min-date` ({limit}); check `unit`, or lower `min-date`"),
            ));
        }
        Ok(date)
    }

    /// When a record expires. `start` is what a length of time counts from.
    pub fn expiry(
        &self,
        expiry: &Expiry,
        start: Option<i64>,
        slots: &[Option<Datum<'_>>],
    ) -> Result<Option<i64>, Reject> {
        let undated =
            || Reject::new(Cause::Date, "the `ttl` counts from a snapshot's time; load a fresh export with --as-of");
        let after = |length: i64| start.map(|start| start.saturating_add(length)).ok_or_else(undated);
        match expiry {
            Expiry::After(length) => {
                storable(after(micros(*length))?).map_err(|message| Reject::new(Cause::Date, message))
            }
            Expiry::AfterSeconds { name, slot } => {
                let reject = |message| Reject::in_field(Cause::Date, name, message);
                let Some(seconds) = seconds_to_live(slots[*slot].as_ref()).map_err(reject)? else { return Ok(None) };
                storable(after(seconds.saturating_mul(MICROS_PER_SECOND))?).map_err(reject)
            }
            Expiry::At(field) => match &slots[field.slot] {
                None | Some(Datum::Null) => return Ok(None),
                Some(datum) if datum.as_text().is_some_and(|text| text.trim().is_empty()) => return Ok(None),
                // A wrong unit would put the expiry in 1970, and so turn the record into a delete.
                Some(datum) => time::data_instant(datum, &field.time_format)
                    .and_then(|expires| self.not_too_old(expires))
                    .and_then(storable)
                    .map_err(|message| Reject::in_field(Cause::Date, &field.name, message)),
            },
        }
        .map(Some)
    }
}

/// `None` means for ever.
fn seconds_to_live(datum: Option<&Datum<'_>>) -> Result<Option<i64>, Reason> {
    let mut bytes = Vec::new();
    value::encode(datum.unwrap_or(&Datum::Null), &CqlType::BigInt, &ValueOptions::default(), &mut bytes)?;
    match bytes.try_into().map_or(0, i64::from_be_bytes) {
        0 => Ok(None),
        seconds @ 1.. => Ok(Some(seconds)),
        seconds => Err(Reason::of_value(&seconds.to_string(), "is negative; send seconds to live, or 0 for no expiry")),
    }
}

fn storable(expires: i64) -> Result<i64, Reason> {
    if expires > LAST_EXPIRY {
        let end = Reason::new("too late", format!("at {}", show_date(expires)));
        return Err(
            end.map(|end| format!("the `ttl` ends {end}, and Cassandra stores no expiry after 2038-01-19; shorten it"))
        );
    }
    Ok(expires)
}

fn micros(length: Duration) -> i64 {
    i64::try_from(length.as_micros()).unwrap_or(i64::MAX)
}
