//! Which settings have written which offsets. A restate reads each message again with those, to learn what it wrote.
//!
//! | What happens | The spans |
//! |---|---|
//! | A consumer with the settings A begins at 0 | A from 0 |
//! | It commits 100 and is killed. One with B takes over, when the partition ends at 130 | A from 0 to 130, B from 100 |
//!
//! The two overlap, as A may have written messages that it did not commit.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::kafka::Offset;
use lastword_cassandra::store::{StateDocument, Store, names_under};
use lastword_cassandra::table::Table;
use lastword_core::error::Result;
use lastword_core::model::now;

/// A position is saved at every commit, so it must stay small.
const MOST_SPANS: usize = 16;

/// A table's sections of the configuration. They are stored under a hash of their text.
#[derive(Serialize, Deserialize)]
pub struct StoredSettings {
    pub sections: String,
}

impl StateDocument for StoredSettings {
    const KIND: &'static str = "settings";
    const FORMAT: u64 = 1;
}

impl StoredSettings {
    pub fn name_of(table: &Table) -> String {
        format!("{:016x}", xxh3_64(table.settings.sections.as_bytes()))
    }

    pub async fn save(store: &Store, table: &Table) -> Result<()> {
        let settings = Self { sections: table.settings.sections.clone() };
        store.state(&table.name).put(&Self::name_of(table), &settings, now()).await
    }
}

/// Some offsets of a partition that may have been written with one set of settings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SettingsSpan {
    /// The name of the [`StoredSettings`], or `None` if they are not known.
    pub settings: Option<String>,
    pub offsets: Range<Offset>,
    /// When these settings first wrote, by the writer's clock.
    pub began: i64,
}

/// The spans of a partition's consumers, the oldest first. The last has no end yet.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SettingsSpans(Vec<SettingsSpan>);

impl SettingsSpans {
    /// All of them, in a partition that has been committed up to `reached`. If none is on record, release 0.1.0 or
    /// another tool has done that.
    pub fn all(&self, reached: Offset) -> Vec<SettingsSpan> {
        if self.0.is_empty() && reached > Offset::ZERO {
            return vec![SettingsSpan { settings: None, offsets: Offset::ZERO..reached, began: 0 }];
        }
        self.0.clone()
    }

    /// Notes that `settings` write from `start` on. `held` are the offsets that Kafka has.
    pub fn note(&mut self, settings: String, start: Offset, reached: Offset, held: &Range<Offset>) {
        let (mut spans, settings) = (self.all(reached), Some(settings));
        match spans.last_mut() {
            Some(last) if last.settings == settings => last.offsets.start = last.offsets.start.min(start),
            last => {
                if let Some(last) = last {
                    last.offsets.end = last.offsets.end.min(held.end);
                }
                spans.push(SettingsSpan { settings, offsets: start..Offset::MAX, began: now() });
            }
        }
        spans.retain(|span| !span.offsets.is_empty());
        if spans.len() > MOST_SPANS {
            let (oldest, next) = (spans.remove(0).offsets, &mut spans[0]);
            next.offsets = oldest.start.min(next.offsets.start)..oldest.end.max(next.offsets.end);
            next.settings = None;
        }
        self.0 = spans;
    }
}

/// The span of some dead letters of one partition that were replayed together.
#[derive(Serialize, Deserialize)]
pub struct ReplayedSpan {
    pub partition: i32,
    pub span: SettingsSpan,
}

impl StateDocument for ReplayedSpan {
    const KIND: &'static str = "replayed-span";
    const FORMAT: u64 = 1;
}

impl ReplayedSpan {
    /// Records that the table's present settings are about to write dead letters from these offsets.
    pub async fn save(store: &Store, table: &Table, topic: &str, partition: i32, offsets: Range<Offset>) -> Result<()> {
        StoredSettings::save(store, table).await?;
        let settings = StoredSettings::name_of(table);
        let name = format!("{}/{partition}/{}-{}/{settings}", prefix(table, topic), offsets.start, offsets.end);
        let span = SettingsSpan { settings: Some(settings), offsets, began: now() };
        store.state(&table.name).put(&name, &Self { partition, span }, now()).await
    }

    pub async fn all(store: &Store, table: &Table, topic: &str) -> Result<Vec<Self>> {
        let named = store.state(&table.name).range(&names_under(&prefix(table, topic))).await?;
        Ok(named.into_iter().map(|(_, span)| span).collect())
    }
}

fn prefix(table: &Table, topic: &str) -> String {
    format!("{}/{topic}", table.generation.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A consumer takes over at `start`, when the partition ends at `end`.
    fn take_over(spans: &mut SettingsSpans, settings: &str, start: i64, end: i64) {
        spans.note(settings.into(), Offset::new(start), Offset::new(start), &(Offset::ZERO..Offset::new(end)));
    }

    fn listed(spans: &SettingsSpans) -> Vec<(Option<&str>, Range<i64>)> {
        spans.0.iter().map(|it| (it.settings.as_deref(), it.offsets.start.get()..it.offsets.end.get())).collect()
    }

    #[test]
    fn the_example_above() {
        let mut spans = SettingsSpans::default();
        for (settings, start, end) in [("A", 0, 0), ("A", 50, 60), ("B", 100, 130)] {
            take_over(&mut spans, settings, start, end);
        }
        assert_eq!(listed(&spans), [(Some("A"), 0..130), (Some("B"), 100..i64::MAX)]);
    }

    #[test]
    fn what_came_before_the_first_span_or_has_been_dropped_is_unknown() {
        let mut spans = SettingsSpans::default();
        take_over(&mut spans, "first", 5, 9);
        assert_eq!(listed(&spans), [(None, 0..5), (Some("first"), 5..i64::MAX)]);

        (1..=20).for_each(|deploy| take_over(&mut spans, &deploy.to_string(), deploy * 10, deploy * 10));
        assert_eq!(listed(&spans)[..2], [(None, 0..60), (Some("6"), 60..70)]);
    }
}
