//! What a topic's newest messages show of their producer, and what that producer has to do for the table.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use tracing::subscriber::NoSubscriber;

use super::Verdict;
use lastword_cassandra::table::Table;
use lastword_core::config::{MessageFormat, StreamSettings};
use lastword_core::error::Result;
use lastword_core::model::{Channel, MICROS_PER_SECOND, Precision, Record, now, value};
use lastword_formats::{EventOrigin, RawMessage, ReadError, Remarks, TopicReader};
use lastword_stream::kafka::{Brokers, Message};

const MESSAGES_READ: usize = 100;

/// So many dates do not all fall on whole seconds by chance.
const TELLING_DATES: usize = 20;

const POSTGRESQL: &str = "postgresql";

/// The connectors that can send an event for a TRUNCATE, and by default do not.
const SKIP_TRUNCATES: [&str; 4] = [POSTGRESQL, "mysql", "mariadb", "oracle"];

const SEND_OLD_ROWS: &str = "run ALTER TABLE ... REPLICA IDENTITY FULL at the source";

type Advice = (Verdict, String);

/// One message, and all that it says.
struct Seen {
    key: Option<Vec<u8>>,
    record: Option<Record>,
    remarks: Remarks,
    origin: Option<EventOrigin>,
}

/// A topic's newest messages, the oldest first.
struct Sample<'a> {
    table: &'a Table,
    stream: &'a StreamSettings,
    partitions: usize,
    seen: Vec<Seen>,
}

pub fn examine(brokers: &Brokers, table: &Table, stream: &StreamSettings) -> Result<Vec<Advice>> {
    let partitions = brokers.partitions(&stream.topic)?.unwrap_or(0);
    let messages = brokers.newest(&stream.topic, MESSAGES_READ)?;
    // `check` has tried the mapping already, and given its warnings.
    let seen = tracing::subscriber::with_default(NoSubscriber::new(), || read(brokers, table, stream, &messages))?;
    let sample = Sample { table, stream, partitions, seen };
    let advice = [
        sample.connector(),
        sample.truncates(),
        sample.doubtful_values(),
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

fn read(brokers: &Brokers, table: &Table, stream: &StreamSettings, messages: &[Message]) -> Result<Vec<Seen>> {
    let schemas = brokers.schemas()?;
    let mut reader = TopicReader::new(table.mapping(Channel::Stream)?, stream.format, stream.on_null, schemas);
    let see = |message: &Message| {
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
        Ok(Seen { key: message.key.clone(), record, remarks, origin })
    };
    messages.iter().map(see).collect()
}

impl Sample<'_> {
    /// The newest first, as a source that has been mended is to be judged as it is now.
    fn origins(&self) -> impl Iterator<Item = &EventOrigin> {
        self.seen.iter().rev().filter_map(|seen| seen.origin.as_ref())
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
            return Some((Verdict::Fault, refusal));
        }
        let name = value::excerpt(self.connector_name()?);
        Some((Verdict::Ok, format!("Debezium's connector {name} writes it")))
    }

    /// What would stop the table at the newest update, or at any message after it.
    fn doubtful_values(&self) -> Option<Advice> {
        let is_update = |seen: &Seen| seen.origin.as_ref().is_some_and(|origin| origin.has_old_row.is_some());
        let newest = &self.seen[self.seen.iter().rposition(is_update).unwrap_or(0)..];
        // The connector and the key have advice of their own.
        let is_plain = |origin: &EventOrigin| origin.refusal.is_none() && origin.columns_beyond.is_empty();
        let mut others = newest.iter().filter(|seen| seen.origin.as_ref().is_none_or(is_plain));
        others.find_map(|seen| Some((Verdict::Fault, seen.remarks.hazard.clone()?)))
    }

    fn defaults_for_nulls(&self) -> Option<Advice> {
        let advice = "its converter sends a column's default in place of NULL; give the JSON converter \
                      replace.null.with.default=false, or the Avro converter ignore.default.for.nullables=true";
        let matters = !self.stream.defaults_are_real && self.connector_name()? != "mongodb";
        (matters && self.origins().next()?.has_defaults_for_nulls).then(|| (Verdict::Note, advice.into()))
    }

    fn truncates(&self) -> Option<Advice> {
        self.connector_name().filter(|name| SKIP_TRUNCATES.contains(name))?;
        let advice = "by default its connector sends no event for a TRUNCATE, so the rows would stay unnoticed; \
                      set skipped.operations=none there";
        Some((Verdict::Note, advice.into()))
    }

    fn statement_times(&self) -> Option<Advice> {
        self.connector_name().filter(|name| ["mysql", "mariadb"].contains(name))?;
        let newest = self.seen.iter().rfind(|seen| seen.origin.is_some())?;
        let advice = "its events are dated in whole seconds by the start of their statement, not by their commit, \
                      so a change that an export lacks may be dated before that export began; give --as-of a TIME \
                      before the start of every transaction that was open then. MySQL with GTIDs sends commit times";
        (newest.remarks.resolution == MICROS_PER_SECOND).then(|| (Verdict::Note, advice.into()))
    }

    fn whole_rows(&self) -> Option<Advice> {
        if !self.table.whole_rows() || self.connector_name()? != POSTGRESQL {
            return None;
        }
        let need = "the table's strategy or ttl needs whole rows";
        match self.sends_old_rows() {
            Some(true) => None,
            Some(false) => Some((
                Verdict::Fault,
                format!(
                    "{need}, and its updates have no `before`, so they lack large values that have not changed; \
                     {SEND_OLD_ROWS}"
                ),
            )),
            None => Some((Verdict::Note, format!("{need}; unless that is done already, {SEND_OLD_ROWS}"))),
        }
    }

    fn key_beyond_the_sources(&self) -> Option<Advice> {
        let columns = listed(&self.origins().next()?.columns_beyond)?;
        let has_old_row = |seen: &&Seen| seen.origin.as_ref().is_some_and(|origin| origin.has_old_row == Some(true));
        let is_sound = |seen: &&Seen| has_old_row(seen) && seen.remarks.hazard.is_none();
        let mut since_sound = self.seen.iter().rev().take_while(|seen| !is_sound(seen));
        if let Some(hazard) = since_sound.find_map(|seen| seen.remarks.hazard.clone()) {
            return Some((Verdict::Fault, hazard));
        }
        let mismatch = format!("the table's key has {columns}, which the source's key has not");
        Some(match self.sends_old_rows() {
            Some(true) => (Verdict::Ok, format!("{mismatch}; updates name the old row, which is deleted if it moves")),
            Some(false) => (
                Verdict::Note,
                format!("{mismatch}, and updates have no `before`, so a delete would stop the table; {SEND_OLD_ROWS}"),
            ),
            None => (
                Verdict::Note,
                format!("{mismatch}, so updates and deletes must have the old row; in PostgreSQL, {SEND_OLD_ROWS}"),
            ),
        })
    }

    fn key_short_of_the_sources(&self) -> Option<Advice> {
        let fields = listed(&self.origins().next()?.fields_left_out)?;
        let mismatch = format!("the source's key has {fields}, which the table's key has not");
        Some(if self.rows_collide() {
            let harm = "different rows of the source share a row of the table, which a delete of either removes";
            (Verdict::Fault, format!("{mismatch}, and {harm}; add that to the table's key"))
        } else {
            let condition = "that is right only if the table's key is unique at the source too";
            (Verdict::Note, format!("{mismatch}; {condition}"))
        })
    }

    /// Whether two rows of the source have had the same key in the table at once.
    fn rows_collide(&self) -> bool {
        let mut owners: HashMap<&[u8], &[u8]> = HashMap::new();
        for seen in &self.seen {
            let (Some(source_key), Some(record)) = (seen.key.as_deref(), &seen.record) else { continue };
            owners.retain(|_, owner| *owner != source_key);
            let key = record.cells.prefix(self.table.layout.key_len);
            if !record.delete && owners.insert(key, source_key).is_some() {
                return true;
            }
        }
        false
    }

    fn keyless(&self) -> Option<Advice> {
        let count = self.seen.iter().filter(|seen| seen.key.is_none() && seen.record.is_some()).count();
        if count == 0 || self.partitions < 2 || self.stream.partitioned_by_row {
            return None;
        }
        let advice = format!(
            "{count} of its newest {} messages have no key, so one row's changes may lie on several partitions, where \
             offsets do not order those of one date; have the producer set the row's key as the message's, or set \
             partitioned-by-row = true if it sends all of a row's messages to one partition",
            self.seen.len()
        );
        Some((Verdict::Note, advice))
    }

    /// Dates that are coarser than their spelling says.
    fn whole_seconds(&self) -> Option<Advice> {
        let settings = &self.table.settings;
        let is_fine = matches!(settings.precision, Precision::Ms | Precision::Us);
        if !is_fine || !self.table.mode.uses_dates() || self.table.channel(Channel::Stream).modified.is_none() {
            return None;
        }
        let taken_as_fine = self.seen.iter().filter(|seen| seen.remarks.resolution < MICROS_PER_SECOND);
        // A delete may be dated by its commit or by Kafka's timestamp.
        let writes = taken_as_fine.filter_map(|seen| seen.record.as_ref()).filter(|record| !record.delete);
        let dates: BTreeSet<i64> = writes.map(|record| record.version.micros()).collect();
        if dates.len() < TELLING_DATES || dates.iter().any(|date| date % MICROS_PER_SECOND != 0) {
            return None;
        }
        let advice = format!(
            "all {} dates of its newest messages are whole seconds, and `precision` is finer, so a change could lose \
             to an older row of a file in the same second; set precision = \"s\", or give the stream's `modified` a \
             `format` with no fraction, such as \"%Y-%m-%dT%H:%M:%SZ\"",
            dates.len()
        );
        Some((Verdict::Fault, advice))
    }
}

/// `None` if there are no names.
fn listed(names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| names.iter().map(|name| value::excerpt(name)).join(", "))
}
