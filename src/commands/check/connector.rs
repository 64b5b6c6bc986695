//! Inspects a topic's newest messages to find mistakes in how their producer is configured.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use lastword_cassandra::table::Table;
use lastword_core::config::{MessageFormat, StreamSettings};
use lastword_core::error::Result;
use lastword_core::mapping::NEEDS_WHOLE_ROWS;
use lastword_core::model::{Channel, MICROS_PER_SECOND, Precision, Record, now, value};
use lastword_formats::{EventOrigin, RawMessage, ReadError, Remarks, TopicReader};
use lastword_stream::kafka::{Brokers, Message};
use tracing::subscriber::NoSubscriber;

use super::findings::Severity;

const MESSAGES_READ: usize = 100;

/// With this many dates, it is no coincidence if all of them fall on whole seconds.
const FEWEST_DATES: usize = 20;

const POSTGRESQL: &str = "postgresql";

/// The connectors that can send an event for a TRUNCATE, and by default do not.
const SKIP_TRUNCATES: [&str; 4] = [POSTGRESQL, "mysql", "mariadb", "oracle"];

const SEND_OLD_ROWS: &str = "run ALTER TABLE ... REPLICA IDENTITY FULL at the source";

type Advice = (Severity, String);

/// One message, with everything that decoding it has revealed.
struct SampledMessage {
    key: Option<Vec<u8>>,
    record: Option<Record>,
    remarks: Remarks,
    origin: Option<EventOrigin>,
}

/// A topic's newest messages, the oldest first.
struct TopicSample<'a> {
    table: &'a Table,
    stream: &'a StreamSettings,
    partitions: usize,
    sampled: Vec<SampledMessage>,
}

pub fn examine(brokers: &Brokers, table: &Table, stream: &StreamSettings, topic: &str) -> Result<Vec<Advice>> {
    let partitions = brokers.partitions(topic)?.unwrap_or(0);
    let messages = brokers.newest(topic, MESSAGES_READ)?;
    // `check` has tried the mapping already, and given its warnings.
    let sampled = tracing::subscriber::with_default(NoSubscriber::new(), || read(brokers, table, stream, &messages))?;
    let sample = TopicSample { table, stream, partitions, sampled };
    let advice = [
        sample.connector(),
        sample.truncates(),
        sample.unsafe_values(),
        sample.defaults_for_nulls(),
        sample.statement_times(),
        sample.whole_rows(),
        sample.key_beyond_the_sources(),
        sample.key_short_of_the_sources(),
        sample.keyless(),
        sample.whole_seconds(),
    ];
    Ok(advice.into_iter().flatten().collect())
}

fn read(
    brokers: &Brokers,
    table: &Table,
    stream: &StreamSettings,
    messages: &[Message],
) -> Result<Vec<SampledMessage>> {
    let schemas = brokers.schemas()?;
    let mut reader = TopicReader::new(table.mapping(Channel::Stream)?, stream.format, stream.on_null, schemas);
    let read_message = |message: &Message| {
        let parts = RawMessage {
            key: message.key.as_deref(),
            value: message.value.as_deref(),
            headers: message.headers(),
            timestamp: message.timestamp_micros(),
        };
        let record = match reader.read(&parts, now()) {
            Ok(record) => record,
            Err(ReadError::Rejected(_)) => None,
            Err(ReadError::NoAnswer(error)) => return Err(error),
        };
        let remarks = reader.take_remarks();
        let origin = if stream.format == MessageFormat::Debezium { reader.origin(&parts) } else { None };
        Ok(SampledMessage { key: message.key.clone(), record, remarks, origin })
    };
    messages.iter().map(read_message).collect()
}

impl TopicSample<'_> {
    /// Returns the newest first, so that a source which has been fixed is judged by its current behaviour.
    fn origins(&self) -> impl Iterator<Item = &EventOrigin> {
        self.sampled.iter().rev().filter_map(|sampled| sampled.origin.as_ref())
    }

    fn connector_name(&self) -> Option<&str> {
        self.origins().find_map(|origin| origin.connector.as_deref())
    }

    /// Whether the newest update has its old row, if there is an update.
    fn sends_old_rows(&self) -> Option<bool> {
        self.origins().find_map(|origin| origin.has_old_row)
    }

    fn connector(&self) -> Option<Advice> {
        if let Some(refusal) = self.origins().next()?.refusal.clone() {
            return Some((Severity::Fault, refusal));
        }
        let name = value::excerpt(self.connector_name()?);
        Some((Severity::Ok, format!("Debezium's connector {name} writes it")))
    }

    /// Finds a value that would make the consumer stop the table, from the newest update onwards.
    fn unsafe_values(&self) -> Option<Advice> {
        let is_update =
            |sampled: &SampledMessage| sampled.origin.as_ref().is_some_and(|origin| origin.has_old_row.is_some());
        let newest = &self.sampled[self.sampled.iter().rposition(is_update).unwrap_or(0)..];
        // The connector and the key have advice of their own.
        let is_plain = |origin: &EventOrigin| origin.refusal.is_none() && origin.columns_beyond.is_empty();
        let mut others = newest.iter().filter(|sampled| sampled.origin.as_ref().is_none_or(is_plain));
        others.find_map(|sampled| Some((Severity::Fault, sampled.remarks.hazard.clone()?)))
    }

    fn defaults_for_nulls(&self) -> Option<Advice> {
        let advice = "its converter sends a column's default in place of NULL; give the JSON converter \
                      replace.null.with.default=false, or the Avro converter ignore.default.for.nullables=true";
        let matters = !self.stream.defaults_are_real && self.connector_name()? != "mongodb";
        (matters && self.origins().next()?.has_defaults_for_nulls).then(|| (Severity::Note, advice.into()))
    }

    fn truncates(&self) -> Option<Advice> {
        self.connector_name().filter(|name| SKIP_TRUNCATES.contains(name))?;
        let advice = "by default its connector sends no event for a TRUNCATE, so the rows would stay unnoticed; \
                      unless that is done already, set skipped.operations=none there";
        Some((Severity::Note, advice.into()))
    }

    fn statement_times(&self) -> Option<Advice> {
        self.connector_name().filter(|name| ["mysql", "mariadb"].contains(name))?;
        let newest = self.sampled.iter().rfind(|sampled| sampled.origin.is_some())?;
        let advice = "its events are dated in whole seconds by the start of their statement, not by their commit, so a \
            change that an export lacks may be dated before that export began; give --as-of a time before the start of \
            every transaction that was open then. MySQL with GTIDs sends commit times";
        (newest.remarks.resolution == MICROS_PER_SECOND).then(|| (Severity::Note, advice.into()))
    }

    fn whole_rows(&self) -> Option<Advice> {
        if !self.table.whole_rows() || self.connector_name()? != POSTGRESQL {
            return None;
        }

        match self.sends_old_rows() {
            Some(true) => None,
            Some(false) => Some((
                Severity::Fault,
                format!(
                    "{NEEDS_WHOLE_ROWS}. But its updates have no `before`, so they lack large values that have not changed; \
                     {SEND_OLD_ROWS}"
                ),
            )),
            None => Some((Severity::Note, format!("{NEEDS_WHOLE_ROWS}; unless that is done already, {SEND_OLD_ROWS}"))),
        }
    }

    fn key_beyond_the_sources(&self) -> Option<Advice> {
        let columns = listed(&self.origins().next()?.columns_beyond)?;
        let has_old_row =
            |sampled: &&SampledMessage| sampled.origin.as_ref().is_some_and(|origin| origin.has_old_row == Some(true));
        let is_safe = |sampled: &&SampledMessage| has_old_row(sampled) && sampled.remarks.hazard.is_none();
        let mut since_safe = self.sampled.iter().rev().take_while(|sampled| !is_safe(sampled));
        if let Some(hazard) = since_safe.find_map(|sampled| sampled.remarks.hazard.clone()) {
            return Some((Severity::Fault, hazard));
        }
        let mismatch = format!("the table's key has {columns}, which the source's key has not");
        Some(match self.sends_old_rows() {
            Some(true) => (Severity::Ok, format!("{mismatch}; updates name the old row, which is deleted if it moves")),
            Some(false) => (
                Severity::Note,
                format!("{mismatch}, and updates have no `before`, so a delete would stop the table; {SEND_OLD_ROWS}"),
            ),
            None => (
                Severity::Note,
                format!("{mismatch}, so updates and deletes must have the old row; in PostgreSQL, {SEND_OLD_ROWS}"),
            ),
        })
    }

    fn key_short_of_the_sources(&self) -> Option<Advice> {
        let fields = listed(&self.origins().next()?.fields_left_out)?;
        let mismatch = format!("the source's key has {fields}, which the table's key has not");
        Some(if self.rows_collide() {
            let harm = "different rows of the source share a row of the table, which a delete of either removes";
            (Severity::Fault, format!("{mismatch}, and {harm}; add that to the table's key"))
        } else {
            let condition = "that is right only if the table's key is unique at the source too";
            (Severity::Note, format!("{mismatch}; {condition}"))
        })
    }

    /// Whether two rows of the source have had the same key in the table at once.
    fn rows_collide(&self) -> bool {
        let mut owners: HashMap<&[u8], &[u8]> = HashMap::new();
        for sampled in &self.sampled {
            let (Some(source_key), Some(record)) = (sampled.key.as_deref(), &sampled.record) else { continue };
            owners.retain(|_, owner| *owner != source_key);
            let key = record.cells.prefix(self.table.layout.key_len);
            if !record.delete && owners.insert(key, source_key).is_some() {
                return true;
            }
        }
        false
    }

    fn keyless(&self) -> Option<Advice> {
        let count = self.sampled.iter().filter(|sampled| sampled.key.is_none() && sampled.record.is_some()).count();
        if count == 0 || self.partitions < 2 || self.stream.partitioned_by_row {
            return None;
        }
        let advice = format!(
            "{count} of its newest {} messages have no key, so one row's changes may lie on several partitions, where \
             offsets do not order those of one date; have the producer set the row's key as the message's, or set \
             partitioned-by-row = true if it sends all of a row's messages to one partition",
            self.sampled.len()
        );
        Some((Severity::Note, advice))
    }

    /// Finds dates that are all whole seconds, although their format suggests a finer precision.
    fn whole_seconds(&self) -> Option<Advice> {
        let settings = &self.table.settings;
        let is_fine = matches!(settings.precision, Precision::Ms | Precision::Us);
        if !is_fine || !self.table.mode.uses_dates() || self.table.channel(Channel::Stream).modified.is_none() {
            return None;
        }
        let taken_as_fine = self.sampled.iter().filter(|sampled| sampled.remarks.resolution < MICROS_PER_SECOND);
        // A delete may be dated by its commit or by Kafka's timestamp.
        let writes = taken_as_fine.filter_map(|sampled| sampled.record.as_ref()).filter(|record| !record.delete);
        let dates: BTreeSet<i64> = writes.map(|record| record.version.micros()).collect();
        if dates.len() < FEWEST_DATES || dates.iter().any(|date| date % MICROS_PER_SECOND != 0) {
            return None;
        }
        let advice = format!(
            "all {} dates of its newest messages are whole seconds, and `precision` is finer, so a change could lose \
             to an older row of a file in the same second; set precision = \"s\", or give the stream's `modified` a \
             `format` with no fraction, such as \"%Y-%m-%dT%H:%M:%SZ\"",
            dates.len()
        );
        Some((Severity::Fault, advice))
    }
}

/// `None` if there are no names.
fn listed(names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| names.iter().map(|name| value::excerpt(name)).join(", "))
}
