//! An order moves through a query table, and a late file does not move it back.

use std::path::Path;

use lastword_cassandra::read::{self, Detail, Extent, Key};
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::{Channel, TableName};
use lastword_stream::kafka::{Brokers, Message};
use serde::Serialize;
use serde_json::json;

use super::setup::{self, DemoOptions};
use super::story::{self, STATUSES};
use crate::commands::program::WriterProgram;

const LEADER: &str = "shop.sale";
pub const FOLLOWER: &str = "shop.sale_by_status";

/// A delivery, and the partitions of the query table that had the order after it.
#[derive(Serialize)]
pub struct OrderStep {
    pub event: &'static str,
    pub listed_under: Vec<&'static str>,
    pub expected: &'static str,
}

impl OrderStep {
    pub fn as_expected(&self) -> bool {
        self.listed_under == [self.expected]
    }
}

pub struct OrderDemo<'a> {
    pub store: &'a Store,
    pub brokers: &'a Brokers,
    pub folder: &'a Path,
    pub topic: &'a str,
    pub id: i64,
}

impl OrderDemo<'_> {
    pub async fn play(&self, options: &DemoOptions, strategies: &Strategies) -> Result<Vec<OrderStep>> {
        let (follower, columns) = (TableName::new("shop", "sale_by_status"), [("id", "int"), ("status", "text")]);
        self.store.create_table(&TableName::new("shop", "sale"), &columns, &["id"]).await?;
        self.store.create_table(&follower, &columns, &["status", "id"]).await?;
        let (servers, topic) = (setup::servers(options, self.topic), self.topic);
        let settings = format!(
            "{servers}tables.'{LEADER}' = {{ modified.field = 'at', stream.topic = '{topic}' }}\ntables.'{FOLLOWER}'.follows = '{LEADER}'\n"
        );
        setup::write(self.folder, "lastword.toml", &settings)?;
        let config = Config::parse(&settings)?;

        let mut steps = Vec::new();
        for (event, channel, status, at, expected) in story::order_events(chrono::Utc::now()) {
            self.deliver(channel, &json!({ "id": self.id, "status": status, "at": at }).to_string()).await?;
            let (table, mut listed_under) = (read::open(self.store, &config, strategies, &follower).await?, Vec::new());
            for status in STATUSES {
                let key = Key::from_text(
                    &table,
                    &[("status".into(), status.into()), ("id".into(), self.id.to_string())],
                    Extent::Row,
                )?;
                listed_under
                    .extend(read::get(self.store, &table, &key, Detail::Row).await?.is_live().then_some(status));
            }
            steps.push(OrderStep { event, listed_under, expected });
        }
        Ok(steps)
    }

    async fn deliver(&self, channel: Channel, record: &str) -> Result<()> {
        if channel == Channel::Batch {
            setup::write(self.folder, "orders.jsonl", record)?;
            return WriterProgram::BatchLoader.run(self.folder, ["--table", LEADER, "orders.jsonl"]).await.map(drop);
        }
        let message = Message::new(Some(self.id.to_string().into()), Some(record.to_owned().into()));
        self.brokers.producer()?.send(self.topic, &message).await?;
        WriterProgram::StreamConsumer.run(self.folder, ["--until-caught-up"]).await.map(drop)
    }
}
