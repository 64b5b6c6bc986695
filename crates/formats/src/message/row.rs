//! A message whose value is a plain row, which may be a flattened event of Debezium, to a record.

use lastword_core::mapping::Change;
use lastword_core::mapping::projection::Slots;
use lastword_core::model::{Cause, Datum, Record, Reject};

use super::envelope::{self, Event};
use super::event;
use super::flattened::Flattened;
use super::guards::Provenance;
use super::raw::{KAFKA_RESOLUTION, PAYLOAD, PlainJson, RawMessage, ReadError};
use super::reader::TopicReader;

impl TopicReader {
    pub(super) fn row(
        &mut self,
        plain: &PlainJson<'_>,
        message: &RawMessage<'_>,
        now: i64,
    ) -> Result<Option<Record>, ReadError> {
        let (row, extras) = (&*plain.json, self.extras(message)?);
        let mut slots = self.fields(row, &extras)?;
        for slot in &plain.in_maps {
            slots[*slot].get_or_insert(Datum::Null);
        }
        self.remarks.resolution = self.field_resolution(&slots);
        let flattened = Flattened::of(row);
        let delete = flattened.as_ref().is_some_and(|event| self.is_flattened_delete(event, &slots));
        let mut withheld = self.placeholders.slots(row, &slots, self.mapping.projection());
        let provenance = Provenance {
            columns: plain.columns.as_deref(),
            connector: flattened.as_ref().and_then(|event| event.connector),
            from_debezium: flattened.is_some(),
        };
        let mut faults = self.guards.check(&mut slots, &withheld, provenance);
        if flattened.is_some() {
            envelope::unpack_decimals(&mut slots);
        }
        if self.is_row_filtered(&slots, message, &extras)? {
            if let Some(key) = message.key.filter(|_| delete) {
                self.recent_deletes.add(key);
            }
            return Ok(None);
        }
        let has_old_key = event::has_old_key(message);
        if !delete {
            let is_whole = flattened.as_ref().is_some_and(Flattened::is_insert) && !has_old_key;
            let hazard =
                if is_whole { None } else { self.find_withheld_in_row(row, &slots, &mut withheld, provenance) };
            let misread_key = self.misread_key(message, &extras, &slots)?;
            self.remarks.hazard = hazard.or_else(|| self.guards.undeclared_array(&slots, provenance)).or(misread_key);
        }
        if !withheld.is_empty() && has_old_key {
            faults.data = self.missing_under_new_key(&withheld);
        }
        let mut change = Change { delete, withheld: &withheld, published: message.timestamp, ..Change::default() };
        if let Some(event) = flattened.filter(|_| delete) {
            change.date = self.date_flattened_delete(&event, &slots, message, now).map(Ok);
            if let Some(key) = message.key {
                self.recent_deletes.add(key);
            }
        }
        let hint = "it looks like an event of Debezium, so try format = \"debezium\"";
        match self.record(&slots, change, faults, now) {
            Ok(_) if self.is_unread_envelope(row) => {
                Err(Reject::new(Cause::Syntax, format!("no field of its `after` is mapped to a column; {hint}")).into())
            }
            Ok(record) => Ok(Some(record)),
            Err(mut rejected) => {
                if matches!(rejected.reject.cause, Cause::Key | Cause::Date) && is_envelope(row) {
                    rejected.reject.message = rejected.reject.message.map(|message| format!("{message}; {hint}"));
                }
                Err(rejected.into())
            }
        }
    }

    fn is_flattened_delete(&self, event: &Flattened<'_>, slots: &Slots<'_>) -> bool {
        event.is_delete() && (!event.is_overridden(self.mapping.projection()) || self.mapping.has_delete_mark(slots))
    }

    /// A deleted row's `modified` field is the date of its last update at best, and often null or 1970. So the delete
    /// takes its commit time, or else its Kafka timestamp. `None` leaves it to the field, where that is no earlier.
    fn date_flattened_delete(
        &mut self,
        event: &Flattened<'_>,
        slots: &Slots<'_>,
        message: &RawMessage<'_>,
        now: i64,
    ) -> Option<i64> {
        let published = message.timestamp.map(|timestamp| (timestamp, KAFKA_RESOLUTION));
        let (date, resolution) = event.committed().or(published)?;
        if self.mapping.field_date(slots, message.timestamp, now).is_some_and(|own| own >= date) {
            return None;
        }
        self.remarks.resolution = resolution;
        Some(date)
    }

    /// Adds the large values that a row with no envelope lacks, and answers why it cannot be trusted, if so.
    fn find_withheld_in_row(
        &self,
        row: &str,
        slots: &Slots<'_>,
        withheld: &mut Vec<usize>,
        provenance: Provenance<'_>,
    ) -> Option<String> {
        // Only a placeholder shows that the source holds large values back. It may be in a field that is not mapped.
        let may_be_partial = !withheld.is_empty()
            || self.guards.takes_null_for_unchanged()
            || (self.guards.has_null_array(slots, provenance) && self.placeholders.any_in(row));
        if may_be_partial && let Err(hazard) = self.guards.find_unmarked(slots, withheld, provenance) {
            return Some(hazard);
        }
        if provenance.from_debezium { self.guards.unknown_placeholder(slots, withheld) } else { None }
    }

    /// Whether a row is Debezium's envelope, and the mapping takes nothing from the rows inside it.
    fn is_unread_envelope(&self, row: &str) -> bool {
        let is_read = |name| self.mapping.projection().find(name).is_some();
        is_envelope(row) && !["after", "before", PAYLOAD].into_iter().any(is_read)
    }
}

fn is_envelope(row: &str) -> bool {
    // A glance spares every other row a second parse.
    let is_likely = row.contains("\"op\"") && (row.contains("\"after\"") || row.contains("\"before\""));
    is_likely && Event::parse(row).is_ok_and(|event| event.committed.is_ok())
}
