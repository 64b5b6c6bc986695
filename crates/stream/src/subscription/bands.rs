//! Records which [`Band`] of versions each topic has, once a table has read several topics at a time.
//!
//! A topic keeps its band when the list is reordered, and when it or any other is removed. So a message that is read
//! again gets the version that it had.

use serde::{Deserialize, Serialize};

use super::Subscription;
use crate::order::{Band, Summary};
use lastword_cassandra::store::{StateDocument, Store};
use lastword_cassandra::table::Table;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::Precision;

/// The bands of one generation of a table. It is empty while the table has only ever had one topic at a time.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TopicBands {
    /// Every topic that has been listed since, in the order of their bands.
    topics: Vec<String>,
    /// The summary of what the stream wrote before there were bands.
    before: Summary,
}

impl StateDocument for TopicBands {
    const KIND: &'static str = "bands";
    const FORMAT: u64 = 1;
}

impl TopicBands {
    /// Fails if the table lists several topics and nothing could order their messages.
    pub fn check(table: &Table) -> Result<()> {
        let count = listed(table).len();
        let refusal = match table.settings.precision {
            _ if count < 2 => return Ok(()),
            _ if count > Band::COUNT => {
                format!("it lists {count} topics, and a table can read {}; merge some of them", Band::COUNT)
            }
            _ if !table.mode.uses_dates() => format!(
                "the strategy `{}` goes by the order of arrival, and several topics have no common order; \
                 read one topic, or choose a strategy that goes by dates",
                table.strategy.name()
            ),
            Precision::Us => "precision = \"us\" leaves no versions to keep several topics' changes of one date \
                              apart; set precision = \"ms\", or read one topic"
                .into(),
            Precision::Day => "at precision = \"day\" offsets order a day's changes, and those of several topics do \
                               not compare; set precision = \"s\" or \"ms\", or read one topic"
                .into(),
            Precision::S | Precision::Ms => return Ok(()),
        };
        Err(Error::new(Code::Config, refusal))
    }

    pub async fn read(store: &Store, table: &Table) -> Result<Self> {
        let state = store.state(&table.name);
        let stored = if state.exists().await? { state.get(&table.generation.name()).await? } else { None };
        Ok(stored.unwrap_or_default())
    }

    /// Gives a band to each listed topic that needs one and has none.
    pub async fn assign(store: &Store, table: &Table) -> Result<Self> {
        let (mut known, topics) = (Self::read(store, table).await?, listed(table));
        if known.is_empty() {
            if topics.len() < 2 {
                return Ok(known);
            }
            known.before = Subscription::summary_of_all(store, table).await?.by_tick_only();
        }
        let extended = |stored: Option<&Self>| {
            let old = stored.unwrap_or(&known);
            let mut new = old.clone();
            new.topics.extend(topics.iter().filter(|topic| !old.topics.contains(topic)).cloned());
            if new.topics.len() > Band::COUNT {
                let refusal = format!(
                    "a table can read {} topics in its life, counting those that were removed, and this one has had \
                     {}; use one of those names, or load a fresh export into a new table",
                    Band::COUNT,
                    old.topics.join(", ")
                );
                return Err(Error::new(Code::Config, refusal));
            }
            Ok((new.topics != old.topics).then_some(new))
        };
        Ok(store.state(&table.name).update(&table.generation.name(), extended).await?.unwrap_or(known))
    }

    pub fn is_empty(&self) -> bool {
        self.topics.is_empty()
    }

    pub fn band_of(&self, topic: &str) -> Band {
        self.topics.iter().position(|known| known == topic).map_or(Band::WHOLE, Band::numbered)
    }

    /// What a new subscription's versions must lie above. With bands that leaves out the other topics, which would
    /// otherwise push its versions past their dates.
    pub async fn inheritance(&self, store: &Store, table: &Table, old: Option<&Subscription>) -> Result<Summary> {
        if self.is_empty() {
            return Subscription::summary_of_all(store, table).await;
        }
        let mut summary = self.before.clone();
        if let Some(old) = old.filter(|old| old.table_id == table.generation.name()) {
            summary.merge(&old.summary(store, table).await?);
        }
        Ok(summary)
    }
}

fn listed(table: &Table) -> &[String] {
    table.settings.stream.as_ref().map_or(&[], |stream| &stream.topics)
}
