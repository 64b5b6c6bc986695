//! What a Debezium event shows of the database and the table that it comes from.

use super::envelope::Event;
use super::{RawMessage, TopicReader};

/// An event's source, and how its key compares with the table's.
#[derive(Debug)]
pub struct EventOrigin {
    /// Such as `postgresql`.
    pub connector: Option<String>,
    /// Why its connector's events are refused, if they are.
    pub refusal: Option<String>,
    pub has_defaults_for_nulls: bool,
    /// Whether it has the old row, if it is an update.
    pub has_old_row: Option<bool>,
    /// The columns of the table's key that the source's key does not fill.
    pub columns_beyond: Vec<String>,
    /// The fields of the source's key that the table's key leaves out.
    pub fields_left_out: Vec<String>,
}

impl TopicReader {
    /// `None` if the message is not an event that changes a row.
    pub fn origin(&mut self, message: &RawMessage<'_>) -> Option<EventOrigin> {
        let envelope = self.value(message.value?, message).ok()?;
        let event = Event::parse(&envelope.json).ok()?;
        self.note_connector(event.connector);
        self.learn_source_key(message).ok()?;
        Some(EventOrigin {
            connector: event.connector.map(str::to_owned),
            refusal: self.unknown_connector(&event),
            has_defaults_for_nulls: event.has_defaults_for_nulls,
            has_old_row: event.update.then_some(event.before.is_some()),
            columns_beyond: if message.key.is_some() { self.keys.columns_beyond() } else { Vec::new() },
            fields_left_out: self.keys.fields_left_out(),
        })
    }
}
