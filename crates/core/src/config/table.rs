//! A `[tables."KEYSPACE.TABLE"]` section and those below it.

use std::time::Duration;

use chrono_tz::Tz;
use indexmap::IndexMap;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

use super::text::{self, Escapes, HeaderSetting, LineEnd};
use super::{ColumnSetting, Feed, fold, values};
use crate::model::time::lacks_century;
use crate::model::{
    Channel, CqlType, DecimalMark, Dialect, Layout, MICROS_PER_SECOND, Precision, Ticks, TimeSpelling, Unit,
    ValueOptions,
};

/// The window is held in memory for each partition, and read again on every assignment.
const WIDEST_TIE_WINDOW: u32 = 10_000_000;

/// How far the clocks of two machines may differ, and so how far ahead a TIME may lie.
pub const CLOCK_SKEW: Duration = Duration::from_secs(60);

/// Well under the quarter of an hour by which two zones differ at the least.
const MAX_FUTURE: Duration = Duration::from_secs(300);

/// A field that holds a date.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DateField {
    pub field: String,
    pub unit: Option<Unit>,
    #[serde(default)]
    pub zoneless: bool,
    #[serde(default, deserialize_with = "values::strftime")]
    pub format: Option<String>,
    #[serde(default, deserialize_with = "values::pivot")]
    pub pivot: Option<i32>,
}

impl DateField {
    pub fn spelling(&self, timezone: Option<Tz>) -> TimeSpelling {
        let Self { unit, zoneless, pivot, .. } = *self;
        TimeSpelling { unit, format: self.format.clone(), pivot, timezone, zoneless }
    }

    /// A record's date lies between 1970 and today, so its century is known.
    fn as_record_date(&self) -> Self {
        Self { pivot: self.pivot.or(Some(1970)), ..self.clone() }
    }
}

/// The value of a field that makes its record a delete.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeleteWhen {
    pub field: String,
    #[serde(deserialize_with = "values::scalar")]
    pub equals: String,
}

/// When rows expire.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Ttl {
    /// This long after the record's date.
    After(Duration),
    /// At the time in this field.
    At(DateField),
}

impl TryFrom<Value> for Ttl {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Table(table) => table.try_into().map(Self::At).map_err(|error| error.message().to_owned()),
            Value::String(text) => match values::parse_duration(&text)? {
                length if length.as_secs() == 0 => Err("a ttl must be at least a second".into()),
                length => Ok(Self::After(length)),
            },
            _ => Err("ttl takes a length of time, such as \"30d\", or { field = \"expires_at\" }".into()),
        }
    }
}

/// What a null does to its cell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Nulls {
    #[default]
    Clear,
    Keep,
}

/// What a field that is left out does to its cell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Absent {
    /// It keeps the cell, but it is null in a whole snapshot, and a file may not lack a field that earlier ones had.
    #[default]
    #[serde(skip)]
    Unstated,
    Keep,
    Null,
}

/// What a Kafka message with no value means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnNull {
    #[default]
    Reject,
    Delete,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileFormat {
    Csv,
    Tsv,
    #[serde(alias = "json")]
    Jsonl,
    Parquet,
    Avro,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MessageFormat {
    #[default]
    Json,
    Avro,
    /// As JSON, with or without schemas, or as Avro.
    Debezium,
}

/// What Debezium means by a null array or vector in an update that has no old row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NullArrays {
    Null,
    Unchanged,
}

/// The connector's `decimal.handling.mode`, where events without schemas leave it in doubt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimals {
    String,
}

/// The `batch` section: how files are read.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BatchSettings {
    /// For standard input, and for files whose name does not tell.
    pub format: Option<FileFormat>,
    pub dialect: Dialect,
    #[serde(deserialize_with = "text::delimiter")]
    pub delimiter: Option<String>,
    pub header: Option<HeaderSetting>,
    #[serde(deserialize_with = "text::null_markers")]
    pub null: Option<Vec<String>>,
    pub quotes: Option<bool>,
    pub escapes: Option<Escapes>,
    pub line_end: Option<LineEnd>,
    #[serde(deserialize_with = "text::encoding")]
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub decimal_mark: Option<DecimalMark>,
    absent: Option<Absent>,
    modified: Option<DateField>,
    #[serde(deserialize_with = "values::timezone")]
    timezone: Option<Tz>,
    delete_when: Option<DeleteWhen>,
    columns: IndexMap<String, ColumnSetting>,
}

impl BatchSettings {
    /// Only those that say how text is written, and none that maps its fields.
    pub fn text_settings(self) -> Self {
        Self { absent: None, modified: None, timezone: None, delete_when: None, columns: IndexMap::new(), ..self }
    }

    /// The format of a file whose name does not tell. A dialect is one of CSV.
    pub fn unnamed_format(&self) -> Option<FileFormat> {
        self.format.or((self.dialect != Dialect::Standard).then_some(FileFormat::Csv))
    }
}

/// The `stream` section: which topic is read, and how.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct StreamSettings {
    pub topic: String,
    #[serde(default)]
    pub format: MessageFormat,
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
    modified: Option<DateField>,
    #[serde(default, deserialize_with = "values::timezone")]
    timezone: Option<Tz>,
    delete_when: Option<DeleteWhen>,
    #[serde(default)]
    columns: IndexMap<String, ColumnSetting>,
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
    pub fn dead_letter_topic(&self) -> String {
        self.dead_letter_topic.clone().unwrap_or_else(|| format!("{}.rejects", self.topic))
    }
}

/// The settings that a channel may override, as they stand for that channel.
#[derive(Debug, Clone)]
pub struct ChannelSettings {
    pub absent: Absent,
    pub modified: Option<DateField>,
    pub timezone: Option<Tz>,
    pub delete_when: Option<DeleteWhen>,
    pub columns: IndexMap<String, ColumnSetting>,
    /// The fields whose spelling `modified` or `ttl` gives, whether or not they date this channel's records.
    pub time_fields: Vec<DateField>,
}

impl ChannelSettings {
    /// The field that feeds a column, and how it is spelled; `None` if the column is set to false.
    pub fn source_of<'a>(&'a self, column: &'a str) -> Option<(&'a str, ValueOptions)> {
        let Some(setting) = self.columns.get(column) else {
            return Some((column, self.options(column, &Feed::default())));
        };
        let feed = setting.feed()?;
        let field = feed.field.as_deref().unwrap_or(column);
        Some((field, self.options(field, feed)))
    }

    /// Fails if a field gives years of two digits, and nothing says in which century.
    pub fn check_centuries(&self, layout: &Layout) -> Result<(), String> {
        let dates = self.time_fields.iter().map(|date| (date.field.as_str(), date.spelling(None)));
        let columns = layout.columns.iter().filter(|column| column.cql_type.has(&[CqlType::Date, CqlType::Timestamp]));
        let columns = columns.filter_map(|column| self.source_of(&column.name)).map(|(field, own)| (field, own.time));
        for (field, spelling) in dates.chain(columns) {
            if spelling.pivot.is_none() && spelling.format.as_deref().is_some_and(lacks_century) {
                return Err(format!(
                    "the `format` of `{field}` has a year of two digits, so 55 could be 1955 or 2055; beside it, set \
                     `pivot` to the earliest year that can be meant, as in pivot = 1930"
                ));
            }
        }
        Ok(())
    }

    fn options(&self, field: &str, feed: &Feed) -> ValueOptions {
        let mut options = feed.options(self.timezone);
        // A column that stores the date or the expiry need not repeat how the field is spelled.
        if let Some(time) = self.time_fields.iter().find(|time| fold(&time.field) == fold(field))
            && (feed.unit, &feed.format, feed.zoneless) == (None, &None, false)
        {
            options.time = time.spelling(options.time.timezone);
        }
        options
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct TableSettings {
    /// The first of the program's strategies if there is none.
    pub strategy: Option<String>,
    pub precision: Precision,
    pub nulls: Nulls,
    pub absent: Absent,
    pub ttl: Option<Ttl>,
    pub tie_window: u32,
    #[serde(deserialize_with = "values::duration")]
    pub max_future: Duration,
    #[serde(deserialize_with = "values::date")]
    pub min_date: i64,
    pub version_column: String,
    pub deleted_column: String,
    pub channel_column: String,
    #[serde(deserialize_with = "values::duration")]
    pub rewind_margin: Duration,
    /// How long a loader's lease and a consumer's heartbeat last unless they are renewed.
    #[serde(deserialize_with = "values::duration")]
    pub lease: Duration,
    pub batch: BatchSettings,
    pub stream: Option<StreamSettings>,
    /// The section without `stream`, spelled the same whatever its order, spacing and comments.
    #[serde(skip)]
    pub canonical: String,
    modified: Option<DateField>,
    #[serde(deserialize_with = "values::timezone")]
    timezone: Option<Tz>,
    delete_when: Option<DeleteWhen>,
    columns: IndexMap<String, ColumnSetting>,
}

impl Default for TableSettings {
    fn default() -> Self {
        Self {
            strategy: None,
            precision: Precision::default(),
            nulls: Nulls::default(),
            absent: Absent::default(),
            ttl: None,
            tie_window: 100_000,
            max_future: MAX_FUTURE,
            min_date: 365 * 86_400 * MICROS_PER_SECOND,
            version_column: "version".into(),
            deleted_column: "deleted".into(),
            channel_column: "channel".into(),
            rewind_margin: Duration::from_secs(300),
            lease: Duration::from_secs(30),
            batch: BatchSettings::default(),
            stream: None,
            canonical: String::new(),
            modified: None,
            timezone: None,
            delete_when: None,
            columns: IndexMap::new(),
        }
    }
}

impl TableSettings {
    pub fn ticks(&self) -> Ticks {
        Ticks { precision: self.precision, timezone: self.timezone.unwrap_or(Tz::UTC) }
    }

    /// The zone of a file's times that name none.
    pub fn file_timezone(&self) -> Option<Tz> {
        self.batch.timezone.or(self.timezone)
    }

    /// The channels that write the table: files always may, a stream only if it is configured.
    pub fn channels(&self) -> impl Iterator<Item = Channel> {
        [Channel::Batch].into_iter().chain(self.stream.as_ref().map(|_| Channel::Stream))
    }

    /// Whether a channel's records come with their transaction's commit time.
    pub fn has_commit_times(&self, channel: Channel) -> bool {
        channel == Channel::Stream && self.stream.as_ref().is_some_and(|own| own.format == MessageFormat::Debezium)
    }

    /// Whether a channel's records have dates of their own.
    pub fn is_dated(&self, channel: Channel) -> bool {
        self.has_commit_times(channel) || self.channel(channel).modified.is_some()
    }

    pub fn channel(&self, channel: Channel) -> ChannelSettings {
        let (modified, timezone, delete_when, columns) = match (channel, &self.batch, &self.stream) {
            (Channel::Batch, own, _) => (&own.modified, own.timezone, &own.delete_when, &own.columns),
            (Channel::Stream, _, Some(own)) => (&own.modified, own.timezone, &own.delete_when, &own.columns),
            (Channel::Stream, _, None) => (&None, None, &None, &self.columns),
        };
        let inherited = modified.as_ref().or(self.modified.as_ref()).map(DateField::as_record_date);
        let expiry = if let Some(Ttl::At(expiry)) = &self.ttl { Some(expiry) } else { None };
        ChannelSettings {
            absent: self.batch.absent.filter(|_| channel == Channel::Batch).unwrap_or(self.absent),
            // A column such as `updated_at` is not in commit order, so it dates a change log only if the stream says so.
            modified: inherited.clone().filter(|_| modified.is_some() || !self.has_commit_times(channel)),
            time_fields: inherited.into_iter().chain(expiry.cloned()).collect(),
            timezone: timezone.or(self.timezone),
            delete_when: delete_when.clone().or_else(|| self.delete_when.clone()),
            columns: self.columns.clone().into_iter().chain(columns.clone()).collect(),
        }
    }

    /// Finds settings that are each well formed but cannot work.
    pub(super) fn check(&self) -> Result<(), String> {
        if !(1..=WIDEST_TIE_WINDOW).contains(&self.tie_window) {
            return Err(format!("tie-window must be from 1 to {WIDEST_TIE_WINDOW}"));
        }
        if !(Duration::from_secs(2)..=Duration::from_secs(600)).contains(&self.lease) {
            return Err("lease must be from 2s to 10m".into());
        }
        // Cassandra sorts a table's columns by name, and only its own tools write them so.
        let in_table_order = matches!(self.batch.dialect, Dialect::Dsbulk | Dialect::Cqlsh);
        if self.batch.header == Some(HeaderSetting::Absent) && !in_table_order {
            return Err("header = false does not say which field is which; \
                        list them in the file's order, as in header = [\"id\", \"name\"]"
                .into());
        }
        if self.stream.as_ref().is_some_and(|stream| stream.dead_letter_topic() == stream.topic) {
            return Err("the dead-letter-topic is the topic itself; give it another name".into());
        }
        if self.has_commit_times(Channel::Stream) && self.stream.iter().any(|own| own.on_null == OnNull::Delete) {
            return Err("Debezium sends each delete as an event, and its tombstones are skipped; remove on-null".into());
        }
        if self.stream.iter().filter_map(|own| own.placeholder.as_deref()).any(|text| ["", "hex:"].contains(&text)) {
            return Err("an empty placeholder cannot be told from an empty value; give the connector another".into());
        }
        let legal = |topic: &String| {
            (1..=249).contains(&topic.len()) && topic.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if let Some(topic) = self
            .stream
            .iter()
            .flat_map(|stream| [stream.topic.clone(), stream.dead_letter_topic()])
            .find(|topic| !legal(topic))
        {
            return Err(format!(
                "`{topic}` cannot be a topic's name; Kafka takes up to 249 letters, digits, dots, hyphens and underscores"
            ));
        }
        let mut dates = self.channels().filter_map(|channel| self.channel(channel).modified);
        if dates.any(|date| date.unit.is_some() && date.format.is_some()) {
            return Err("modified takes a unit (for numbers) or a format (for text), not both".into());
        }
        Ok(())
    }
}
