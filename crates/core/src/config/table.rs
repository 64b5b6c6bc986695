//! A `[tables."KEYSPACE.TABLE"]` section.

use std::time::Duration;

use chrono_tz::Tz;
use indexmap::IndexMap;
use serde::Deserialize;

use super::TtlLength;
use super::batch::BatchSettings;
use super::channel::ChannelSettings;
use super::column::ColumnSetting;
use super::record::{Absent, DateField, DeleteWhen, Nulls};
use super::servers::Consistency;
use super::stream::{MessageFormat, StreamSettings};
use super::text::HeaderSetting;
use super::ttl::{Ttl, TtlStart};
use super::values;
use crate::expression::Sql;
use crate::model::TableName;
use crate::model::{Channel, Dialect, MICROS_PER_SECOND, Precision, Ticks};

/// The window is held in memory for each partition, and read again on every assignment.
const WIDEST_TIE_WINDOW: u32 = 10_000_000;

/// How far the clocks of two machines may differ, and so how far ahead an export time may be.
pub const CLOCK_SKEW: Duration = Duration::from_secs(60);

/// Well under the quarter of an hour by which two zones differ at the least.
const MAX_FUTURE: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct TableSettings {
    /// The first of the program's strategies if there is none.
    pub strategy: Option<String>,
    /// In place of that of `[cassandra]`.
    pub(super) consistency: Option<Consistency>,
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
    /// A record for which this is not true acts as a delete.
    #[serde(rename = "where")]
    pub condition: Option<Sql>,
    /// The table's other sources, each with settings like these.
    pub sources: IndexMap<String, Self>,
    /// The columns that a source writes. The table's own section has none, and writes the rest.
    pub owns: Vec<String>,
    /// Whether a source may write a row that the main source does not have.
    pub creates_rows: bool,
    /// Makes this table a query table, whose rows are worked out from those of the one named.
    pub follows: Option<TableName>,
    /// A collection of the leader's, for each element of which the follower has a row.
    pub for_each: Option<String>,
    /// States that no two live rows of the leader have the same key in this follower.
    pub unique: bool,
    /// The tables that follow this one.
    #[serde(skip)]
    pub followers: Vec<TableName>,
    /// The section without `stream`, written the same whatever its order, spacing and comments.
    #[serde(skip)]
    pub canonical: String,
    /// The table's section and those of its followers, as TOML for [`Config::with_sections`](super::Config::with_sections).
    #[serde(skip)]
    pub sections: String,
    /// For a source, the `timezone` of its table.
    #[serde(skip)]
    pub(super) calendar: Option<Option<Tz>>,
    modified: Option<DateField>,
    #[serde(deserialize_with = "values::timezone")]
    pub(super) timezone: Option<Tz>,
    delete_when: Option<DeleteWhen>,
    only: Option<Sql>,
    pub(super) columns: IndexMap<String, ColumnSetting>,
}

impl Default for TableSettings {
    fn default() -> Self {
        Self {
            strategy: None,
            consistency: None,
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
            sections: String::new(),
            calendar: None,
            modified: None,
            timezone: None,
            delete_when: None,
            only: None,
            condition: None,
            sources: IndexMap::new(),
            owns: Vec::new(),
            creates_rows: false,
            follows: None,
            for_each: None,
            unique: false,
            followers: Vec::new(),
            columns: IndexMap::new(),
        }
    }
}

impl TableSettings {
    /// The settings for a file that lists keys of this table: each in the fields that are named as its columns, and
    /// written as `get` takes it.
    pub fn for_list_of_keys(&self) -> Self {
        Self { timezone: self.file_timezone(), ..Self::default() }
    }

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

    /// Whether every record must have every mapped column, whatever the strategy. A row expires whole, and it comes back
    /// whole when it passes `where` again. A follower's row is made from one record.
    pub fn needs_whole_rows(&self) -> bool {
        self.ttl.is_some() || self.condition.is_some() || !self.followers.is_empty()
    }

    /// Whether a newer row may expire before an older one.
    pub fn expires_row_by_row(&self) -> bool {
        matches!(self.ttl, Some(Ttl::At(_) | Ttl::After(TtlLength::InField(_), _)))
    }

    pub fn channel(&self, channel: Channel) -> ChannelSettings {
        let (modified, timezone, delete_when, only, columns) = match (channel, &self.batch, &self.stream) {
            (Channel::Batch, own, _) => (&own.modified, own.timezone, &own.delete_when, &own.only, &own.columns),
            (Channel::Stream, _, Some(own)) => (&own.modified, own.timezone, &own.delete_when, &own.only, &own.columns),
            (Channel::Stream, _, None) => (&None, None, &None, &None, &self.columns),
        };
        let inherited = modified.as_ref().or(self.modified.as_ref()).map(DateField::as_record_date);
        let expiry = if let Some(Ttl::At(expiry)) = &self.ttl { Some(expiry) } else { None };
        let is_dated_by_field = match channel {
            // Every snapshot gives its rows a new expiry, so it writes them all anew, as of its own time.
            Channel::Batch => !matches!(self.ttl, Some(Ttl::After(_, TtlStart::AsOf))),
            // A column such as `updated_at` is not in commit order, so it dates a change log only if the stream says so.
            Channel::Stream => modified.is_some() || !self.has_commit_times(channel),
        };
        ChannelSettings {
            absent: self.batch.absent.filter(|_| channel == Channel::Batch).unwrap_or(self.absent),
            modified: inherited.clone().filter(|_| is_dated_by_field),
            time_fields: inherited.into_iter().chain(expiry.cloned()).collect(),
            timezone: timezone.or(self.timezone),
            calendar: self.calendar.unwrap_or(self.timezone),
            delete_when: delete_when.clone().or_else(|| self.delete_when.clone()),
            only: only.clone().or_else(|| self.only.clone()),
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
        if let Some(stream) = &self.stream {
            stream.check()?;
        }
        let mut dates = self.channels().filter_map(|channel| self.channel(channel).modified);
        if dates.any(|date| date.unit.is_some() && date.format.is_some()) {
            return Err("modified takes a unit (for numbers) or a format (for text), not both".into());
        }
        Ok(())
    }
}
