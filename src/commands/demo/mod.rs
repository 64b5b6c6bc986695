//! A late file meets a newer change, through the real writers, in two tables at once. Then an [`order`] moves.
//!
//! A version cannot be taken back, so each run uses a new customer id that neither table has. The rows stay, so that
//! the user can look at them. Each run also creates its own topic, and deletes it at the end.

pub mod args;
mod order;
mod setup;
mod story;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use lastword_cassandra::read;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, now};
use lastword_stream::kafka::{Brokers, Message};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use self::order::{OrderDemo, OrderStep};
use self::setup::{DemoOptions, TABLES};
use self::story::{Event, NAME};
use super::program::WriterProgram;

/// The writers would wait through an outage, but the demo gives up after this long.
const LONGEST_STEP: Duration = Duration::from_secs(120);
/// Ids have ten digits, and fit an `int`.
const FIRST_ID: i64 = 1_000_000_000;

/// A delivery, and what the tables held after it.
#[derive(Serialize)]
pub struct DemoStep {
    pub event: &'static str,
    pub program: &'static str,
    pub sent: Value,
    pub stored: Vec<ReadBackRow>,
}

/// A row as read back from Cassandra.
#[derive(Serialize)]
pub struct ReadBackRow {
    pub table: String,
    pub strategy: &'static str,
    pub row: Value,
    pub expected_phone: &'static str,
}

impl ReadBackRow {
    pub fn as_expected(&self) -> bool {
        self.row["phone"] == self.expected_phone
    }
}

/// Plays the story, and hands each step to `show` as soon as it is over.
pub async fn play(
    options: &DemoOptions,
    strategies: &Strategies,
    show: impl Fn(&DemoStep) -> Result<()>,
) -> Result<(Vec<DemoStep>, Vec<OrderStep>)> {
    let cql = setup::read_cql(&options.cql)?;
    let topic = format!("lastword-demo-{}-{}", now(), std::process::id());
    let configuration = setup::configuration(options, &topic);
    let config = Config::parse(&configuration)?;
    let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir();
    let folder =
        folder.map_err(|error| Error::new(Code::Disk, format!("cannot make a folder: {error}")).caused_by(error))?;
    setup::write(folder.path(), "lastword.toml", &configuration)?;

    let store = Store::connect(&config.cassandra).await?;
    let brokers = block_in_place(|| Brokers::connect(config.kafka()?))?;
    setup::apply_cql(&store, &cql).await?;
    let tables = try_join_all(config.tables.keys().map(|name| Table::open(&store, &config, strategies, name))).await?;
    let id = unused_id(&store, &tables).await?;

    let (store, brokers, folder) = (&*store, &brokers, folder.path());
    let demo = Demo { store, brokers, tables: &tables, folder, topic: &topic, id };
    let steps = with_topic(brokers, &topic, demo.play(show)).await?;
    let topic = &format!("{topic}-orders");
    let demo = OrderDemo { store, brokers, folder, topic, id };
    let playing = async { tokio::time::timeout(LONGEST_STEP, demo.play(options, strategies)).await.map_err(overdue)? };
    Ok((steps, with_topic(brokers, topic, playing).await?))
}

/// Creates a topic for some work, and deletes it again.
async fn with_topic<T>(brokers: &Brokers, topic: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    block_in_place(|| brokers.create_topic(topic, 1, &[]))?;
    let done = work.await;
    let deleted = block_in_place(|| brokers.delete_topic(topic));
    done.and_then(|value| deleted.map(|()| value))
}

fn overdue(_: tokio::time::error::Elapsed) -> Error {
    Error::new(Code::KafkaUnavailable, "a step took over two minutes; check that both servers still run")
}

struct Demo<'a> {
    store: &'a Store,
    brokers: &'a Brokers,
    tables: &'a [Arc<Table>],
    folder: &'a Path,
    topic: &'a str,
    id: i64,
}

impl Demo<'_> {
    async fn play(&self, show: impl Fn(&DemoStep) -> Result<()>) -> Result<Vec<DemoStep>> {
        let mut steps = Vec::new();
        for event in story::events(chrono::Utc::now()) {
            let step = tokio::time::timeout(LONGEST_STEP, self.step(&event)).await.map_err(overdue)??;
            show(&step)?;
            steps.push(step);
        }
        Ok(steps)
    }

    async fn step(&self, event: &Event) -> Result<DemoStep> {
        let sent = json!({ "id": self.id, "name": NAME, "phone": event.phone, "modified_at": event.modified_at });
        let program = match event.channel {
            Channel::Batch => self.load(event).await?,
            Channel::Stream => self.stream(&sent).await?,
        };
        let mut stored = Vec::new();
        for (table, expected_phone) in self.tables.iter().zip(event.expected) {
            let row = row(self.store, table, self.id).await?;
            stored.push(ReadBackRow {
                table: table.name.to_string(),
                strategy: table.strategy.name(),
                row,
                expected_phone,
            });
        }
        Ok(DemoStep { event: event.caption, program: program.name(), sent, stored })
    }

    async fn load(&self, Event { phone, modified_at, .. }: &Event) -> Result<WriterProgram> {
        let file = format!("id,name,phone,modified_at\n{},{NAME},{phone},{modified_at}\n", self.id);
        setup::write(self.folder, "people.csv", &file)?;
        for (table, _) in TABLES {
            WriterProgram::BatchLoader.run(self.folder, ["--table", table, "people.csv"]).await?;
        }
        Ok(WriterProgram::BatchLoader)
    }

    async fn stream(&self, record: &Value) -> Result<WriterProgram> {
        let message = Message::new(Some(self.id.to_string().into()), Some(record.to_string().into()));
        self.brokers.producer()?.send(self.topic, &message).await?;
        WriterProgram::StreamConsumer.run(self.folder, ["--until-caught-up"]).await?;
        Ok(WriterProgram::StreamConsumer)
    }
}

async fn row(store: &Store, table: &Table, id: i64) -> Result<Value> {
    let row = read::by_id(store, table, id).await?;
    serde_json::to_value(row).map_err(Error::internal)
}

async fn unused_id(store: &Store, tables: &[Arc<Table>]) -> Result<i64> {
    loop {
        let id = FIRST_ID + now() % FIRST_ID;
        if try_join_all(tables.iter().map(|table| row(store, table, id))).await?.iter().all(Value::is_null) {
            return Ok(id);
        }
    }
}
