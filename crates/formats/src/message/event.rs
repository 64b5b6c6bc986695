//! One of Debezium's events to a record.

use serde_json::value::RawValue;

use super::envelope::{self, Event, MONGODB, POSTGRESQL};
use super::guards::Provenance;
use super::mongodb;
use super::raw::{PlainJson, RawMessage, ReadError, SOURCE};
use super::reader::TopicReader;
use super::source_key::Before;
use crate::json::Extra;
use lastword_core::mapping::projection::Slots;
use lastword_core::mapping::{Change, SEND_WHOLE_ROWS};
use lastword_core::model::{Cause, Cells, Datum, Record, Reject};

/// Whether it is the insert that a change of key ends with.
pub fn has_old_key(message: &RawMessage<'_>) -> bool {
    message.headers.iter().any(|(name, _)| *name == "__debezium.oldkey")
}

impl TopicReader {
    pub(super) fn event(
        &mut self,
        envelope: &PlainJson<'_>,
        message: &RawMessage<'_>,
        now: i64,
    ) -> Result<Option<Record>, ReadError> {
        let event = Event::parse(&envelope.json)?;
        if let Some(refusal) = self.unknown_connector(&event) {
            self.remarks.hazard = Some(refusal.clone());
            return Err(Reject::new(Cause::Syntax, refusal).into());
        }
        self.note_connector(event.connector);
        if !self.from_mongodb {
            let provenance =
                Provenance { columns: envelope.columns.as_deref(), connector: event.connector, from_debezium: true };
            return self.change(&event, provenance, message, now);
        }
        let before = event.before.map(mongodb::document).transpose()?;
        let row = event.row.map(mongodb::document).transpose()?;
        let event = Event { before: before.as_deref(), row: row.as_deref(), ..event };
        // A document names its own types.
        self.change(
            &event,
            Provenance { columns: None, connector: event.connector, from_debezium: false },
            message,
            now,
        )
    }

    pub(super) fn unknown_connector(&self, event: &Event<'_>) -> Option<String> {
        event.unknown_connector(self.mapping.stream().and_then(|stream| stream.connector.as_deref()))
    }

    pub(super) fn note_connector(&mut self, name: Option<&str>) {
        self.from_mongodb = name == Some(MONGODB);
    }

    fn change(
        &mut self,
        event: &Event<'_>,
        provenance: Provenance<'_>,
        message: &RawMessage<'_>,
        now: i64,
    ) -> Result<Option<Record>, ReadError> {
        let mut extras = self.extras(message)?;
        extras.extend(event.source.filter(|_| self.wants_source).map(|source| (SOURCE.into(), source.to_owned())));
        let change =
            Change { delete: event.delete, date: Some(event.committed), withheld: &[], published: message.timestamp };
        let by_commit = self.mapping.takes_given_date(&change);
        if by_commit {
            self.remarks.resolution = event.resolution;
        }
        if self.is_event_filtered(event, provenance, message, &extras)? {
            return Ok(None);
        }
        let left = self.old_key(event, provenance, message, &extras)?;
        // A change of key is a delete and then an insert, and only the delete shows whether rows are whole.
        if event.delete && self.updates_are_whole.is_none() && self.keys.has_whole_old_row(event, provenance.columns) {
            self.updates_are_whole = Some(true);
        }
        let Some(row) = event.row.map(RawValue::get) else { return self.by_key(message, extras, change, now) };
        let mut slots = self.fields(row, &extras)?;
        self.mapping.observe_fields(&slots);
        let mut withheld = self.placeholders.slots(row, &slots, self.mapping.projection());
        let mut faults = self.guards.check(&mut slots, &withheld, provenance);
        envelope::unpack_decimals(&mut slots);
        if !by_commit {
            self.remarks.resolution = self.field_resolution(&slots);
        }
        let is_key_withheld = self.mapping.key_slots().any(|slot| withheld.contains(&slot));
        self.remarks.old_key = left.filter(|left| {
            !is_key_withheld && faults.key.is_none() && self.mapping.key_in(&slots).as_ref() != Some(left)
        });
        if self.from_mongodb {
            self.complete_document(row, &mut slots, message, &extras)?;
        } else if !event.delete {
            let hazard = self.find_withheld(event, has_old_key(message), &slots, &mut withheld, provenance);
            self.remarks.hazard = self.remarks.hazard.take().or(hazard);
            if !event.update || self.remarks.old_key.is_some() {
                faults.data = self.missing_under_new_key(&withheld).or(faults.data);
            }
        }
        Ok(Some(self.record(&slots, Change { withheld: &withheld, ..change }, faults, now)?))
    }

    /// Why a row under a new key cannot be written, if it lacks a value that only the old row had.
    pub(super) fn missing_under_new_key(&self, withheld: &[usize]) -> Option<Reject> {
        let field = self.mapping.projection().name(*withheld.first()?);
        let fault = "the row has a new key, and its large value was not sent again; load a fresh export";
        Some(Reject::in_field(Cause::Incomplete, field, format!("{fault}, and {SEND_WHOLE_ROWS}")))
    }

    /// Adds the large values that a write lacks with no placeholder, and answers why it cannot be trusted, if so.
    fn find_withheld(
        &mut self,
        event: &Event<'_>,
        has_old_key: bool,
        slots: &Slots<'_>,
        withheld: &mut Vec<usize>,
        provenance: Provenance<'_>,
    ) -> Option<String> {
        if event.update {
            self.updates_are_whole = Some(event.before.is_some());
        }
        if event.connector == Some(POSTGRESQL) && (event.update || has_old_key) && self.updates_are_whole != Some(true)
        {
            let unmarked = self.guards.find_unmarked(slots, withheld, provenance).err();
            if let Some(hazard) = unmarked.or_else(|| self.guards.unknown_placeholder(slots, withheld)) {
                return Some(hazard);
            }
        }
        if let Some(hazard) = self.guards.undeclared_array(slots, provenance) {
            return Some(hazard);
        }
        self.guards.replaced_null(slots, provenance.columns.filter(|_| event.has_defaults_for_nulls)?)
    }

    /// A document is whole, so a field that it lacks has been removed.
    fn complete_document(
        &mut self,
        document: &str,
        slots: &mut Slots<'_>,
        message: &RawMessage<'_>,
        extras: &[Extra],
    ) -> Result<(), ReadError> {
        // A column `id` takes `_id` only where there is no field of its own name, as in the key of a delete.
        if let Some(key) = message.key.filter(|_| document.contains("\"id\":")) {
            let key = self.key(key, message)?;
            let named = self.fields(key.get(), extras).ok().and_then(|slots| self.mapping.key_in(&slots));
            if named.zip(self.mapping.key_in(slots)).is_some_and(|(named, own)| named != own) {
                self.remarks.hazard = Some(mongodb::OTHER_ID.into());
            }
        }
        if !self.mapping.keeps_absent() {
            for (slot, datum) in slots.iter_mut().enumerate() {
                let is_from_document = !self.mapping.projection().name(slot).starts_with('$');
                if is_from_document && datum.is_none() {
                    *datum = Some(Datum::Null);
                }
            }
        }
        Ok(())
    }

    /// The key that a row had before an update, if that may differ from the one after. Where an update or a delete
    /// should tell it and does not, that is remarked as a hazard.
    fn old_key(
        &mut self,
        event: &Event<'_>,
        provenance: Provenance<'_>,
        message: &RawMessage<'_>,
        extras: &[Extra],
    ) -> Result<Option<Cells>, ReadError> {
        if !event.update && !event.delete {
            return Ok(None);
        }
        self.learn_source_key(message)?;
        if self.keys.matches_source() {
            return Ok(None);
        }
        let row = event.before.map(RawValue::get);
        let mut before = row.and_then(|row| Some((row, self.fields(row, extras).ok()?)));
        let mut withheld = Vec::new();
        if let Some((row, slots)) = &mut before {
            withheld = self.placeholders.slots(row, slots, self.mapping.projection());
            if let Some(reject) = self.guards.check(slots, &withheld, provenance).key {
                return Err(reject.into());
            }
            envelope::unpack_decimals(slots);
        }
        let told = before.as_ref().map(|(row, slots)| Before { row, slots, withheld: &withheld });
        if self.keys.tells_old_key(event, told, provenance.columns) {
            return Ok(before.filter(|_| event.update).and_then(|(_, slots)| self.mapping.key_in(&slots)));
        }
        self.remarks.hazard = self.keys.hazard(event);
        Ok(None)
    }

    pub(super) fn learn_source_key(&mut self, message: &RawMessage<'_>) -> Result<(), ReadError> {
        if message.key.is_some_and(|key| self.keys.knows(key)) {
            return Ok(());
        }
        let plain = match message.key.map(|key| self.key(key, message)) {
            Some(Ok(plain)) => Some(plain),
            Some(Err(no_answer @ ReadError::NoAnswer(_))) => return Err(no_answer),
            // The row is in the value, so a key that cannot be read is not an error in the event.
            Some(Err(ReadError::Rejected(_))) | None => None,
        };
        self.keys.learn(message.key.zip(plain.as_deref()));
        Ok(())
    }
}
