//! A dead letter: a message as it came, with headers that say where it was, why it is here and what rank it took.
//!
//! If that is too large for its topic, a *reference* is sent in its place. This has only the headers, and a replay
//! fetches the message from where they say.

use std::collections::BTreeMap;
use std::str::FromStr;

use chrono::DateTime;
use xxhash_rust::xxh3::Xxh3;

use crate::decode::TakenRank;
use crate::kafka::{Message, Offset};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Rank, Reason, Reject, TableName, now, show_date};

/// The number of the layout of the headers.
const FORMAT: &str = "1";

/// That of a reference, which release 0.1.0 must not take for a message with no value.
const REFERENCE_FORMAT: &str = "2";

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
    /// Set if this is a reference, whose `message` is empty. It is the size of the original, in bytes.
    pub absent_bytes: Option<usize>,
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

/// The reference to send in place of a dead letter that [`RejectedMessage::into_dead_letter`] has made.
pub fn reference_to(dead_letter: &Message, topic: &str) -> Message {
    let mut headers = Headers::of(dead_letter);
    let id = id_of(topic, dead_letter, headers.get("arrival"));
    for (name, value) in
        [("format", REFERENCE_FORMAT.to_owned()), ("id", id.to_string()), ("size", dead_letter.size().to_string())]
    {
        headers.0.insert(name.to_owned(), value);
    }
    let mut reference = Message::new(None, None);
    reference.timestamp = dead_letter.timestamp;
    for (name, value) in &headers.0 {
        reference.add_header(&format!("lastword.{name}"), value);
    }
    reference
}

/// A recreated topic reuses its offsets, so the id also covers the timestamp and the content.
fn id_of(topic: &str, message: &Message, arrival: Option<i64>) -> u64 {
    let mut id = Xxh3::new();
    id.update(topic.as_bytes());
    let origin = [message.partition.into(), message.offset.get(), message.timestamp.unwrap_or(0), arrival.unwrap_or(0)];
    id.update(origin.map(i64::to_be_bytes).as_flattened());
    message.key.iter().chain(&message.value).for_each(|bytes| id.update(bytes));
    id.digest()
}

impl DeadLetter {
    /// Reads the headers of a message. Returns `None` if it is not one of this table's dead letters.
    pub fn parse(message: Message, table: &TableName) -> Result<Option<Self>> {
        let headers = Headers::of(&message);
        if headers.get("table").as_ref() != Some(table) {
            return Ok(None);
        }
        let Message { partition, offset, .. } = message;
        let dead_letter = headers.dead_letter(message).ok_or_else(|| {
            Error::new(
                Code::StoredFormat,
                format!(
                    "offset {offset} of partition {partition} lacks the headers of a dead letter of format {FORMAT} or \
                     {REFERENCE_FORMAT}; use the release of lastword that wrote it"
                ),
            )
        });
        dead_letter.map(Some)
    }

    /// Gives a reference the message that its topic has at its offset, provided that this is still the original.
    pub fn restore(&mut self, found: Message) {
        if id_of(&self.topic, &found, self.arrival) == self.id {
            self.message = found;
            self.absent_bytes = None;
        }
    }
}

/// Ours among a message's headers, by the names that follow `lastword.`.
#[derive(Default)]
struct Headers(BTreeMap<String, String>);

impl Headers {
    fn of(message: &Message) -> Self {
        let mut headers = Self::default();
        for (name, value) in message.headers() {
            // A dead letter that was republished and rejected again has two sets of headers. The last one counts.
            if name == "lastword.format" && headers.0.contains_key("format") {
                headers.0.clear();
            }
            let value = String::from_utf8_lossy(value.unwrap_or_default());
            headers.0.extend(name.strip_prefix("lastword.").map(|name| (name.to_owned(), value.into_owned())));
        }
        headers
    }

    fn get<T: FromStr>(&self, name: &str) -> Option<T> {
        self.0.get(name)?.parse().ok()
    }

    fn dead_letter(&self, mut message: Message) -> Option<DeadLetter> {
        let topic: String = self.get("topic")?;
        (message.partition, message.offset) = (self.get("partition")?, Offset::new(self.get("offset")?));
        // The header has the original timestamp. The dead-letter topic may have replaced the message's own.
        message.timestamp = self.get("timestamp");

        let cause = serde_json::from_value(self.get::<String>("cause")?.into()).ok()?;
        let mut reject = Reject { cause, field: self.get("field"), message: "".into() };
        // The reason starts with the field's name, unless another release worded it differently.
        let reason = self.0.get("reason")?;
        reject.message = Reason::kept(reason.strip_prefix(&reject.to_string()).unwrap_or(reason));

        let arrival = self.get("arrival");
        let (id, absent_bytes): (u64, Option<usize>) = match self.0.get("format")?.as_str() {
            FORMAT => (id_of(&topic, &message, arrival), None),
            REFERENCE_FORMAT => (self.get("id")?, Some(self.get("size")?)),
            _ => return None,
        };
        Some(DeadLetter {
            id,
            absent_bytes,
            rank: self.get("tie").zip(self.get("rank")).map(|(tie, rank)| TakenRank { tie, rank: Rank::new(rank) }),
            rejected_at: DateTime::parse_from_rfc3339(self.0.get("rejected-at")?).ok()?.timestamp_micros(),
            arrival,
            topic,
            message,
            reject,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use lastword_core::model::Cause;

    fn original(value: &str) -> Message {
        let mut message = Message::new(Some(b"key".to_vec()), Some(value.into()));
        (message.partition, message.offset, message.timestamp) = (2, Offset::new(7), Some(1_000));
        message
    }

    #[test]
    fn a_reference_is_a_copy_of_its_dead_letter_and_takes_back_only_the_original() {
        let reject = Reject::new(Cause::Size, "it is long");
        let rejected = RejectedMessage { message: original("long"), reject, rank: None, arrival: Some(5) };
        let sent = rejected.into_dead_letter("a.b", "t");
        let parse = |message| DeadLetter::parse(message, &"a.b".parse().unwrap()).unwrap().unwrap();
        let (mut reference, whole) = (parse(reference_to(&sent, "t")), parse(sent));
        assert_eq!((reference.id, &reference.reject), (whole.id, &whole.reject));
        assert_eq!((reference.absent_bytes, whole.absent_bytes), (Some(7), None));

        reference.restore(original("of a topic that was made again"));
        assert_eq!((reference.absent_bytes, reference.message.size()), (Some(7), 0));
        reference.restore(original("long"));
        assert_eq!((reference.absent_bytes, reference.message.value), (None, whole.message.value));
    }
}
