//! A table whose key goes beyond that of the source whose change log supplies it.
//!
//! The source's key is the message's: here `id`. The table's is `(customer, id)`, so an update or a delete has to say
//! which customer the row had, and only its `before` can.
//!
//! | Event | `before` | Outcome |
//! |---|---|---|
//! | update to customer 8 | `{"id": 5, "customer": 7}` | the row `(7, 5)` is deleted |
//! | update | none | a hazard, unless `key-never-changes` is set |
//! | delete | `{"id": 5, "customer": 7}` | the row `(7, 5)` is deleted |
//! | delete | `{"id": 5, "customer": 0}`, which is [made up](super::blanks) | a hazard |

use std::sync::Arc;

use itertools::Itertools;
use memchr::memmem;
use serde::Deserializer;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::blanks::is_blank;
use super::columns::SourceColumns;
use super::envelope::{Event, MONGODB, POSTGRESQL};
use super::frame;
use super::placeholder::Placeholders;
use super::raw::KEY;
use lastword_core::mapping::{Mapping, SEND_WHOLE_ROWS};
use lastword_core::mapping::{Members, fold};
use lastword_core::model::Datum;

/// The connectors whose old rows are always whole.
const WHOLE_OLD_ROWS: [&str; 4] = ["mysql", "mariadb", "sqlserver", MONGODB];

const SEND_OLD_DOCUMENTS: &str = "give the collection changeStreamPreAndPostImages and the connector \
                                  capture.mode=change_streams_update_full_with_pre_image";

/// An event's old row, as text and as the fields that the mapping wants.
#[derive(Clone, Copy)]
pub struct Before<'a> {
    pub row: &'a str,
    pub slots: &'a [Option<Datum<'a>>],
    pub withheld: &'a [usize],
}

/// The form of a message's key.
#[derive(Debug, Clone, PartialEq, Eq)]
enum SourceKey {
    /// The source has no key, so it identifies a row by all its values, and nothing can be left out.
    None,
    /// One value, with no name.
    Bare,
    Fields(Vec<String>),
}

/// Compares the table's key with the source's, event by event.
#[derive(Clone)]
pub struct KeyComparison {
    mapping: Arc<Mapping>,
    placeholders: Placeholders,
    source_key: SourceKey,
    /// The start of the last key, if any key that starts so has the same fields: it holds the schema or its id.
    schema_prefix: Option<Vec<u8>>,
    /// The slots of the table's key that the source's key does not fill.
    beyond: Vec<usize>,
    /// Whether the last update came with its old row. PostgreSQL sends that only under `REPLICA IDENTITY FULL`.
    sends_old_rows: Option<bool>,
}

impl KeyComparison {
    pub fn new(mapping: Arc<Mapping>, placeholders: Placeholders) -> Self {
        let beyond = beyond(&mapping, &SourceKey::None);
        Self { mapping, placeholders, source_key: SourceKey::None, schema_prefix: None, beyond, sends_old_rows: None }
    }

    /// Whether both have learnt the same of the source.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let Self { mapping: _, placeholders: _, source_key, schema_prefix, beyond: _, sends_old_rows } = self;
        *source_key == other.source_key
            && *schema_prefix == other.schema_prefix
            && *sends_old_rows == other.sends_old_rows
    }

    /// Whether a key is seen to have the same fields as the last, without converting it.
    pub fn knows(&self, key: &[u8]) -> bool {
        if let Some(prefix) = &self.schema_prefix {
            return key.starts_with(prefix);
        }
        let SourceKey::Fields(names) = &self.source_key else { return false };
        let (mut names, mut same) = (names.iter(), true);
        let members = Members(|name: &str, _| same &= names.next().is_some_and(|known| known == name));
        let is_object = serde_json::Deserializer::from_slice(key).deserialize_map(members).is_ok();
        is_object && same && names.next().is_none()
    }

    /// Takes a message's key, as it came and as plain JSON.
    pub fn learn(&mut self, key: Option<(&[u8], &RawValue)>) {
        let source_key = key.map_or(SourceKey::None, |(_, plain)| SourceKey::of(plain));
        self.schema_prefix = key.and_then(|(sent, _)| schema_prefix(sent)).map(<[u8]>::to_vec);
        if source_key != self.source_key {
            self.beyond = beyond(&self.mapping, &source_key);
            self.source_key = source_key;
        }
    }

    /// Whether the source's key fills all of the table's.
    pub fn matches_source(&self) -> bool {
        self.beyond.is_empty()
    }

    /// Whether an update or a delete truly says what the table's key was.
    pub fn tells_old_key(
        &mut self,
        event: &Event<'_>,
        before: Option<Before<'_>>,
        columns: Option<&SourceColumns>,
    ) -> bool {
        let has_key = |before: &Before<'_>| {
            self.beyond.iter().all(|slot| before.slots[*slot].is_some() && !before.withheld.contains(slot))
        };
        let told = before.filter(has_key).is_some_and(|before| self.is_real(event, before, columns));
        if event.update {
            self.sends_old_rows = Some(told);
        }
        told
    }

    /// Whether an old row's values are the source's own, and not made up.
    fn is_real(&self, event: &Event<'_>, before: Before<'_>, columns: Option<&SourceColumns>) -> bool {
        if self.source_key == SourceKey::None || event.connector.is_some_and(|name| WHOLE_OLD_ROWS.contains(&name)) {
            return true;
        }
        let row: Map<String, Value> = serde_json::from_str(before.row).unwrap_or_default();
        let filled = self.filled_outside_key(&row);
        if event.update {
            // An update has no made-up row, unless it is the source's key alone.
            return !filled.is_empty() || self.sends_old_rows == Some(true) || self.keeps_key(event, &row);
        }
        if filled.is_empty() {
            return false;
        }
        let is_filled =
            |slot: &usize| filled.iter().any(|(name, _)| slots_filled_by(&self.mapping, name).contains(slot));
        let key_is_filled = self.beyond.iter().all(is_filled);
        if self.sends_old_rows == Some(true) {
            return true;
        }
        match columns.map(|columns| &columns.defaults) {
            // A bare key does not say which field is its own, and that one is always real.
            Some(_) if self.source_key == SourceKey::Bare && !key_is_filled => false,
            Some(defaults) => filled.iter().any(|(name, value)| !defaults.may_be(name, value)),
            // Any value may be a default.
            None => key_is_filled && self.sends_old_rows.is_none(),
        }
    }

    /// Whether all the values of a delete's old row are known to be the source's own.
    pub fn has_real_old_row(&self, event: &Event<'_>, columns: Option<&SourceColumns>) -> bool {
        self.source_key == SourceKey::None
            || event.connector.is_some_and(|name| WHOLE_OLD_ROWS.contains(&name))
            || self.has_whole_old_row(event, columns)
    }

    /// Empties the slots that an old row fills from outside the source's key, as their values may be made up.
    pub fn keep_only_the_key(&self, slots: &mut [Option<Datum<'_>>]) {
        let names = if let SourceKey::Fields(names) = &self.source_key { &names[..] } else { &[] };
        let kept = names.iter().flat_map(|name| slots_filled_by(&self.mapping, name)).collect_vec();
        for (slot, datum) in slots.iter_mut().enumerate() {
            if !kept.contains(&slot) && !self.mapping.projection().name(slot).starts_with('$') {
                *datum = None;
            }
        }
    }

    /// Whether PostgreSQL's old row has a value that only `REPLICA IDENTITY FULL` sends. Without a schema that cannot
    /// be known, as any value may be a default that Debezium has filled in.
    pub fn has_whole_old_row(&self, event: &Event<'_>, columns: Option<&SourceColumns>) -> bool {
        let (Some(POSTGRESQL), Some(before), Some(columns), SourceKey::Fields(_)) =
            (event.connector, event.before, columns, &self.source_key)
        else {
            return false;
        };
        let row: Map<String, Value> = serde_json::from_str(before.get()).unwrap_or_default();
        self.filled_outside_key(&row).iter().any(|(name, value)| !columns.defaults.may_be(name, value))
    }

    /// The fields of an old row that are outside the source's key, and neither blank nor a placeholder.
    fn filled_outside_key<'a>(&self, row: &'a Map<String, Value>) -> Vec<(&'a String, &'a Value)> {
        let is_withheld = |value: &Value| {
            to_raw_value(value).is_ok_and(|raw| Datum::from_json(&raw).is_ok_and(|datum| self.placeholders.is(&datum)))
        };
        let outside_key = row.iter().filter(|(name, _)| !self.source_key.has(name));
        outside_key.filter(|(_, value)| !is_blank(value) && !is_withheld(value)).collect()
    }

    /// Whether an update has the same values afterwards in the fields that fill the table's key.
    fn keeps_key(&self, event: &Event<'_>, before: &Map<String, Value>) -> bool {
        let after: Map<String, Value> =
            event.row.and_then(|row| serde_json::from_str(row.get()).ok()).unwrap_or_default();
        let feeds_key = |name: &str| slots_filled_by(&self.mapping, name).iter().any(|slot| self.beyond.contains(slot));
        before.iter().filter(|(name, _)| feeds_key(name)).all(|(name, value)| after.get(name) == Some(value))
    }

    /// Why an event that does not tell the old key cannot be written, if it cannot.
    pub fn hazard(&self, event: &Event<'_>) -> Option<String> {
        let never_changes = self.mapping.stream().is_some_and(|stream| stream.key_never_changes);
        if self.source_key == SourceKey::None || (event.update && never_changes) {
            return None;
        }
        let columns = self.columns_beyond().iter().map(|name| format!("`{name}`")).join(", ");
        let cause = format!("the table's key has {columns}, which the source's key has not");
        let send = if event.connector == Some(MONGODB) { SEND_OLD_DOCUMENTS } else { SEND_WHOLE_ROWS };
        let remedy = format!(
            "{send}, load a fresh export with --sweep, and start the consumer with --from the time of that export"
        );
        Some(if event.update {
            format!(
                "{cause}, and an update does not say what the row had there before, so an old row might stay; \
                 if a row never changes there, set key-never-changes = true in the stream section; if it may, {remedy}"
            )
        } else {
            format!(
                "{cause}, and a delete has no value there that is known to be real, so the row might stay; {remedy}. \
                 If the source sends whole rows already, turn on the converter's schemas, which tell a value from a default"
            )
        })
    }

    /// The columns of the table's key that the source's key does not fill.
    pub fn columns_beyond(&self) -> Vec<String> {
        let columns = self.mapping.key_columns().filter(|(_, slot)| self.beyond.contains(slot));
        columns.map(|(name, _)| name.to_owned()).dedup().collect()
    }

    /// The fields of the source's key that are mapped to no column of the table's.
    pub fn fields_left_out(&self) -> Vec<String> {
        let SourceKey::Fields(names) = &self.source_key else { return Vec::new() };
        let feeds_key =
            |field: &str| self.mapping.key_slots().any(|slot| slots_filled_by(&self.mapping, field).contains(&slot));
        let takes_whole_key = self.mapping.key_slots().any(|slot| self.mapping.projection().name(slot) == KEY);
        let is_kept = |name: &str| takes_whole_key || feeds_key(name) || feeds_key(&format!("{KEY}.{name}"));
        names.iter().filter(|name| !is_kept(name)).cloned().collect()
    }
}

impl SourceKey {
    fn of(key: &RawValue) -> Self {
        let mut names = Vec::new();
        let members = Members(|name: &str, _| names.push(name.to_owned()));
        match serde_json::Deserializer::from_str(key.get()).deserialize_map(members) {
            Ok(()) => Self::Fields(names),
            Err(_) if key.get() == "null" => Self::None,
            Err(_) => Self::Bare,
        }
    }

    fn has(&self, field: &str) -> bool {
        matches!(self, Self::Fields(names) if names.iter().any(|name| name == field))
    }
}

/// The start of a key up to where its values begin, if that holds its schema or the schema's id.
fn schema_prefix(key: &[u8]) -> Option<&[u8]> {
    if frame::has_prefix(key) {
        return key.get(..5);
    }
    if !key.starts_with(b"{\"schema\":{") {
        return None;
    }
    let payload = memmem::rfind(key, b"},\"payload\":{")?;
    Some(&key[..payload])
}

/// The slots of the table's key that come from the row, and not from the source's key.
fn beyond(mapping: &Mapping, source_key: &SourceKey) -> Vec<usize> {
    // Fields such as `$key` and `$source.db` are no part of the row.
    let from_row = mapping.key_slots().filter(|slot| !mapping.projection().name(*slot).starts_with('$'));
    match source_key {
        SourceKey::Fields(names) => {
            let filled = names.iter().flat_map(|name| slots_filled_by(mapping, name)).collect_vec();
            from_row.filter(|slot| !filled.contains(slot)).collect()
        }
        SourceKey::Bare if mapping.key_slots().map(|slot| fold(mapping.projection().name(slot))).all_equal() => {
            Vec::new()
        }
        SourceKey::Bare | SourceKey::None => from_row.collect(),
    }
}

/// The slots that take a field of the row, or something inside it.
fn slots_filled_by(mapping: &Mapping, field: &str) -> Vec<usize> {
    let Some(route) = mapping.projection().find(field).map(|route| mapping.projection().route(route)) else {
        return Vec::new();
    };
    route.slots.iter().chain(&route.inside).map(|(slot, _)| *slot).collect()
}
