//! A dead letter: a message as it came, with headers that say where it was, why it is here and what rank it took.

use std::collections::HashMap;
use std::str::FromStr;

use chrono::DateTime;
use xxhash_rust::xxh3::Xxh3;

use crate::decode::TakenRank;
use crate::kafka::Message;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Rank, Reason, Reject, TableName, now, show_date};

/// The number of the layout of the headers.
const FORMAT: &str = "1";

/// A message that is to become a letter.
pub struct Aside {
    pub message: Message,
    pub reject: Reject,
    pub rank: Option<TakenRank>,
    /// The write time that it would have had, where the last write wins.
    pub arrival: Option<i64>,
}

/// A letter that has been read back.
pub struct Letter {
    /// The same for every copy, unless each had an arrival of its own.
    pub id: u64,
    pub topic: String,
    /// With its partition, offset and timestamp in `topic`.
    pub message: Message,
    pub reject: Reject,
    pub rank: Option<TakenRank>,
    pub arrival: Option<i64>,
    pub rejected_at: i64,
}

impl Aside {
    /// Adds the headers to a message of `topic`.
    pub fn seal(self, table: &str, topic: &str) -> Message {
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

impl Letter {
    /// `None` for a message that is not one of this table's letters.
    pub fn open(message: Message, table: &TableName) -> Result<Option<Self>> {
        let mut headers = Headers::default();
        for (name, value) in message.headers() {
            // A letter that was sent to its topic again has older headers before the ones that count.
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
        let letter = headers.letter(message).ok_or_else(|| {
            Error::new(
                Code::StoredFormat,
                format!(
                    "offset {offset} of partition {partition} lacks the headers of a dead letter of format {FORMAT}; \
                 use the release of lastword that wrote it"
                ),
            )
        });
        letter.map(Some)
    }
}

#[derive(Default)]
struct Headers(HashMap<String, String>);

impl Headers {
    fn get<T: FromStr>(&self, name: &str) -> Option<T> {
        self.0.get(name)?.parse().ok()
    }

    fn letter(&self, mut message: Message) -> Option<Letter> {
        self.0.get("format").filter(|format| *format == FORMAT)?;
        let topic: String = self.get("topic")?;
        (message.partition, message.offset) = (self.get("partition")?, self.get("offset")?);
        // A dead-letter topic may stamp messages with their arrival.
        message.timestamp = self.get("timestamp");

        let cause = serde_json::from_value(self.get::<String>("cause")?.into()).ok()?;
        let mut reject = Reject { cause, field: self.get("field"), message: "".into() };
        // The reason begins with its field, in words that another release may have chosen otherwise.
        let reason = self.0.get("reason")?;
        reject.message = Reason::kept(reason.strip_prefix(&reject.to_string()).unwrap_or(reason));

        // A topic that is made again starts at the same offsets.
        let mut id = Xxh3::new();
        id.update(topic.as_bytes());
        let arrival = self.get("arrival");
        let place = [message.partition.into(), message.offset, message.timestamp.unwrap_or(0), arrival.unwrap_or(0)];
        id.update(place.map(i64::to_be_bytes).as_flattened());
        message.key.iter().chain(&message.value).for_each(|bytes| id.update(bytes));
        Some(Letter {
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
