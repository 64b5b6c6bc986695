//! A dead letter: a message as it came, with headers that say where it was, why it is here and what rank it took.

use std::collections::HashMap;
use std::str::FromStr;

use chrono::DateTime;
use xxhash_rust::xxh3::Xxh3;

use crate::decode::TakenRank;
use crate::kafka::{Message, Offset};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Rank, Reason, Reject, TableName, now, show_date};

/// The number of the layout of the headers.
const FORMAT: &str = "1";

/// A message that could not be stored, on its way to the dead-letter topic.
pub struct RejectedMessage {
    pub message: Message,
    pub reject: Reject,
    pub rank: Option<TakenRank>,
    /// The write time that it would have had, where the last write wins.
    pub arrival: Option<i64>,
}

/// A message that has been read back from the dead-letter topic.
pub struct DeadLetter {
    /// Identifies the original message, so that duplicates are replayed once. Copies with different `arrival`s differ.
    pub id: u64,
    pub topic: String,
    /// The original message, with the partition, offset and timestamp that it had in `topic`.
    pub message: Message,
    pub reject: Reject,
    pub rank: Option<TakenRank>,
    pub arrival: Option<i64>,
    pub rejected_at: i64,
}

impl RejectedMessage {
    /// Adds the headers to a message of `topic`.
    pub fn into_dead_letter(self, table: &str, topic: &str) -> Message {
        let Self { mut message, reject, rank, arrival } = self;
        for (name, value) in [
            ("format", Some(FORMAT.to_owned())),
            ("reason", Some(reject.reason().with_values().to_owned())),
            ("cause", serde_json::json!(reject.cause).as_str().map(str::to_owned)),
            ("field", reject.field.clone()),
            ("table", Some(table.to_owned())),
            ("topic", Some(topic.to_owned())),
            ("partition", Some(message.partition.to_string())),
            ("offset", Some(message.offset.to_string())),
            ("timestamp", message.timestamp.map(|millis| millis.to_string())),
            ("rank", rank.map(|rank| rank.rank.get().to_string())),
            ("tie", rank.map(|rank| rank.tie.to_string())),
            ("arrival", arrival.map(|micros| micros.to_string())),
            ("rejected-at", Some(show_date(now()))),
        ] {
            if let Some(value) = value {
                message.add_header(&format!("lastword.{name}"), &value);
            }
        }
        message
    }
}

impl DeadLetter {
    /// Reads the headers of a message. Returns `None` if it is not one of this table's dead letters.
    pub fn parse(message: Message, table: &TableName) -> Result<Option<Self>> {
        let mut headers = Headers::default();
        for (name, value) in message.headers() {
            // A dead letter that was republished and rejected again has two sets of headers. The last one counts.
            if name == "lastword.format" && headers.0.contains_key("format") {
                headers.0.clear();
            }
            let value = String::from_utf8_lossy(value.unwrap_or_default());
            headers.0.extend(name.strip_prefix("lastword.").map(|name| (name.to_owned(), value.into_owned())));
        }
        if headers.get("table").as_ref() != Some(table) {
            return Ok(None);
        }
        let Message { partition, offset, .. } = message;
        let dead_letter = headers.dead_letter(message).ok_or_else(|| {
            Error::new(
                Code::StoredFormat,
                format!(
                    "offset {offset} of partition {partition} lacks the headers of a dead letter of format {FORMAT}; \
                 use the release of lastword that wrote it"
                ),
            )
        });
        dead_letter.map(Some)
    }
}

#[derive(Default)]
struct Headers(HashMap<String, String>);

impl Headers {
    fn get<T: FromStr>(&self, name: &str) -> Option<T> {
        self.0.get(name)?.parse().ok()
    }

    fn dead_letter(&self, mut message: Message) -> Option<DeadLetter> {
        self.0.get("format").filter(|format| *format == FORMAT)?;
        let topic: String = self.get("topic")?;
        (message.partition, message.offset) = (self.get("partition")?, Offset::new(self.get("offset")?));
        // The header has the original timestamp. The dead-letter topic may have replaced the message's own.
        message.timestamp = self.get("timestamp");

        let cause = serde_json::from_value(self.get::<String>("cause")?.into()).ok()?;
        let mut reject = Reject { cause, field: self.get("field"), message: "".into() };
        // The reason starts with the field's name, unless another release worded it differently.
        let reason = self.0.get("reason")?;
        reject.message = Reason::kept(reason.strip_prefix(&reject.to_string()).unwrap_or(reason));

        // A recreated topic reuses its offsets, so the id also covers the timestamp and the content.
        let mut id = Xxh3::new();
        id.update(topic.as_bytes());
        let arrival = self.get("arrival");
        let origin =
            [message.partition.into(), message.offset.get(), message.timestamp.unwrap_or(0), arrival.unwrap_or(0)];
        id.update(origin.map(i64::to_be_bytes).as_flattened());
        message.key.iter().chain(&message.value).for_each(|bytes| id.update(bytes));
        Some(DeadLetter {
            id: id.digest(),
            rank: self.get("tie").zip(self.get("rank")).map(|(tie, rank)| TakenRank { tie, rank: Rank::new(rank) }),
            rejected_at: DateTime::parse_from_rfc3339(self.0.get("rejected-at")?).ok()?.timestamp_micros(),
            arrival,
            topic,
            message,
            reject,
        })
    }
}
