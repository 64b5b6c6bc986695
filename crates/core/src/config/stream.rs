//! A table's `stream` section.

use std::sync::Arc;

use chrono_tz::Tz;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::column::ColumnSetting;
use super::proto_files::ProtoFiles;
use super::record::{DateField, DeleteWhen};
use super::values;
use crate::expression::Sql;

/// What a Kafka message with no value means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnNull {
    #[default]
    Reject,
    Delete,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MessageFormat {
    /// Bare, or in a registry's framing for JSON Schema.
    #[default]
    Json,
    Avro,
    /// Bare, or in a registry's framing.
    Protobuf,
    /// As JSON, with or without schemas, or as Avro.
    Debezium,
}

/// How a message's key is written, where its bytes do not show that. The names are those of Java's serializers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyFormat {
    String,
    Short,
    Integer,
    Long,
    Float,
    Double,
    Uuid,
}

/// What Debezium means by a null array or vector in an update that has no old row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NullArrays {
    Null,
    Unchanged,
}

/// The connector's `decimal.handling.mode`, where events without schemas leave it unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimals {
    String,
}

/// The `stream` section: which topics are read, and how.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct StreamSettings {
    /// One or more, all different.
    #[serde(rename = "topic", deserialize_with = "topics")]
    pub topics: Vec<String>,
    #[serde(default)]
    pub format: MessageFormat,
    /// The path of the file that describes bare Protobuf.
    pub proto: Option<String>,
    /// What `proto` leads to, or why that cannot be read. That is no problem for a program that reads no messages.
    #[serde(skip)]
    pub proto_files: Option<Result<Arc<ProtoFiles>, String>>,
    /// The name of the Protobuf type that every value has.
    pub message: Option<String>,
    pub key_format: Option<KeyFormat>,
    #[serde(default)]
    pub on_null: OnNull,
    /// In percent of a partition's messages.
    #[serde(default = "ten_percent", deserialize_with = "percent")]
    pub max_rejects: f64,
    /// States that a row keeps its values in those key columns that are not in the source's key.
    #[serde(default)]
    pub key_never_changes: bool,
    /// States that although messages have no key, all of a row's go to one partition.
    #[serde(default)]
    pub partitioned_by_row: bool,
    /// States that the events of this connector, which lastword does not know, hold whole rows.
    pub connector: Option<String>,
    /// The connector's `unavailable.value.placeholder`.
    pub placeholder: Option<String>,
    pub null_arrays: Option<NullArrays>,
    /// The fields that are `BIGINT UNSIGNED` at the source.
    pub unsigned: Option<Vec<String>>,
    pub decimals: Option<Decimals>,
    /// States that no column which has a default is ever NULL at the source.
    #[serde(default)]
    pub defaults_are_real: bool,
    dead_letter_topic: Option<String>,
    pub(super) modified: Option<DateField>,
    #[serde(default, deserialize_with = "values::timezone")]
    pub(super) timezone: Option<Tz>,
    pub(super) delete_when: Option<DeleteWhen>,
    pub(super) only: Option<Sql>,
    #[serde(default)]
    pub(super) columns: IndexMap<String, ColumnSetting>,
}

fn topics<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "write the name of a topic, or a list such as [\"crm.eu\", \"crm.us\"]")]
    enum Names {
        One(String),
        Several(Vec<String>),
    }
    let topics = match Names::deserialize(input)? {
        Names::One(topic) => vec![topic],
        Names::Several(topics) => topics,
    };
    if topics.is_empty() {
        return Err(D::Error::custom("the list of topics is empty; name a topic, or remove the stream section"));
    }
    match topics.iter().duplicates().next() {
        Some(topic) => Err(D::Error::custom(format!("the topic `{topic}` is listed twice; remove one"))),
        None => Ok(topics),
    }
}

fn ten_percent() -> f64 {
    10.0
}

fn percent<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    let text = values::scalar(input)?;
    let wrong = || D::Error::custom(format!("`{text}` is not a share from \"0%\" to \"100%\", such as \"10%\""));
    values::share(&text).ok_or_else(wrong)
}

impl StreamSettings {
    /// Where the rejected messages of `topic` go.
    pub fn dead_letter_topic(&self, topic: &str) -> String {
        self.dead_letter_topic.clone().unwrap_or_else(|| format!("{topic}.rejects"))
    }

    /// The dead-letter topics of all the topics, each once.
    pub fn dead_letter_topics(&self) -> Vec<String> {
        self.topics.iter().map(|topic| self.dead_letter_topic(topic)).unique().collect()
    }

    /// What to do about having no schema registry, if no message can be read without one.
    pub(super) fn need_of_registry(&self) -> Option<&'static str> {
        match self.format {
            MessageFormat::Avro => Some("Avro's schemas are in a registry; add registry = \"URL\" to [kafka]"),
            MessageFormat::Protobuf if self.proto.is_none() => Some(
                "Protobuf needs a schema; add registry = \"URL\" to [kafka], or for bare messages set `proto` and \
                 `message` in the stream section",
            ),
            MessageFormat::Json | MessageFormat::Protobuf | MessageFormat::Debezium => None,
        }
    }

    /// Finds settings that are each well formed but cannot work.
    pub(super) fn check(&self) -> Result<(), String> {
        let dead_letter_topics = self.dead_letter_topics();
        if dead_letter_topics.iter().any(|topic| self.topics.contains(topic)) {
            return Err("the dead-letter-topic is the topic itself; give it another name".into());
        }
        if self.format == MessageFormat::Debezium && self.on_null == OnNull::Delete {
            return Err("Debezium sends each delete as an event, and its tombstones are skipped; remove on-null".into());
        }
        if self.format != MessageFormat::Protobuf && (self.proto.is_some() || self.message.is_some()) {
            return Err("`proto` and `message` describe Protobuf; set format = \"protobuf\", or remove them".into());
        }
        if self.proto.is_some() && self.message.is_none() {
            return Err("`proto` needs `message`, the name of the type that the topic's values have".into());
        }
        if matches!(self.placeholder.as_deref(), Some("" | "hex:")) {
            return Err("an empty placeholder cannot be told from an empty value; give the connector another".into());
        }
        match self.topics.iter().chain(&dead_letter_topics).find(|topic| !is_topic_name(topic)) {
            Some(topic) => Err(format!(
                "`{topic}` cannot be a topic's name; Kafka takes up to 249 letters, digits, dots, hyphens and underscores"
            )),
            None => Ok(()),
        }
    }
}

fn is_topic_name(name: &str) -> bool {
    (1..=249).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
