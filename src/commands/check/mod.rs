//! Tries every server, table, topic and mapping, and goes on after a problem. It writes nothing.

mod connector;
mod findings;
mod followers;
mod foreign;
mod offline;
pub mod print;

use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::{Table, contract};
use lastword_core::config::{Config, StreamSettings};
use lastword_core::model::{Channel, TableName, now};
use lastword_formats::TopicReader;
use lastword_stream::dead_letters::check_dead_letter_topic;
use lastword_stream::decode::{AddedColumns, Decoded, Decoder};
use lastword_stream::kafka::{Brokers, Message, Registry};
use lastword_stream::subscription::TopicBands;
use tokio::task::block_in_place;

use self::findings::{Finding, Findings, Severity};

const MESSAGES_TRIED: usize = 20;

/// Runs every check, and returns the findings in order.
pub async fn check(config: &Config, strategies: &Strategies) -> Vec<Finding> {
    let mut found = Findings::default();
    let store = found.ok_or_fault("cassandra", Store::connect(&config.cassandra).await);
    if let Some(store) = &store
        && let Some(release) = found.ok_or_fault("cassandra", store.release().await)
    {
        found.add(Severity::Ok, "cassandra", format!("version {release} answers"));
    }
    let brokers =
        config.kafka.as_ref().and_then(|kafka| found.ok_or_fault("kafka", block_in_place(|| Brokers::connect(kafka))));
    if brokers.is_some() {
        found.add(Severity::Ok, "kafka", "the brokers answer");
    }
    if let Some(Some(registry)) =
        config.kafka.as_ref().and_then(|kafka| found.ok_or_fault("registry", Registry::of(kafka)))
        && found.ok_or_fault("registry", block_in_place(|| registry.try_out())).is_some()
    {
        found.add(Severity::Ok, "registry", "it answers");
    }
    offline::check_has_tables(&mut found, config);
    for (name, settings) in config.writers() {
        let name = &name;
        if let Some(stream) = &settings.stream {
            found.ok_or_fault(&subject(name), TopicReader::check_settings(stream));
        }
        let table = match &store {
            Some(store) => found.ok_or_fault(&subject(name), Table::open(store, config, strategies, name).await),
            None => None,
        };
        if let (Some(store), Some(table)) = (&store, &table) {
            if found.ok_or_fault(&subject(name), table.followers().map(drop)).is_none() {
                continue;
            }
            check_table(&mut found, store, table).await;
            followers::check(&mut found, store, table).await;
            if let Some(statics) = &table.statics {
                check_contract(&mut found, store, statics).await;
            }
        }
        if let (Some(brokers), Some(stream)) = (&brokers, &settings.stream) {
            for topic in &stream.topics {
                block_in_place(|| check_topic(&mut found, brokers, stream, topic, table.as_deref()));
            }
        }
    }
    found.0
}

fn subject(name: &TableName) -> String {
    format!("table {name}")
}

async fn check_table(found: &mut Findings, store: &Store, table: &Table) {
    let subject = &subject(&table.name);
    if found.ok_or_fault(subject, table.check_mappings()).is_some() {
        let (strategy, columns) = (table.strategy.name(), table.layout.columns.len());
        found.add(
            Severity::Ok,
            subject,
            format!("the strategy `{strategy}` can serve it; {columns} columns are mapped"),
        );
    }
    found.ok_or_fault(subject, TopicBands::check(table));
    // A mapping that cannot be made has been reported above.
    if let (Some(_), Ok(mapping)) = (&table.settings.stream, table.mapping(Channel::Stream)) {
        found.ok_or_fault(subject, TopicReader::check_mapping(&mapping));
    }
    if table.mode.uses_dates() && !table.is_dated(Channel::Batch) {
        found.add(Severity::Note, subject, offline::UNDATED_FILES);
    }
    if table.shape.default_ttl > 0 {
        let message = "its default_time_to_live counts from each write, so a replay extends it; \
                       set `ttl` to count from the record's date";
        found.add(Severity::Note, subject, message);
    }
    table.readded_columns().for_each(|message| found.add(Severity::Note, subject, message));
    check_contract(found, store, table).await;
}

async fn check_contract(found: &mut Findings, store: &Store, table: &Table) {
    let subject = &subject(&table.name);
    let Some(recorded) = found.ok_or_fault(subject, contract::recorded(store, table).await) else { return };
    match recorded {
        Some(_) => found.add(Severity::Ok, subject, "the settings agree with its contract"),
        None => {
            found.add(Severity::Note, subject, "it has no contract yet; `lastword init` or the first write records it")
        }
    }
    if let Some(Some(fault)) = found.ok_or_fault(subject, foreign::rows(store, table, recorded.as_ref()).await) {
        found.add(Severity::Fault, subject, fault);
    }
}

fn check_topic(found: &mut Findings, brokers: &Brokers, stream: &StreamSettings, topic: &str, table: Option<&Table>) {
    let subject = &format!("topic {topic}");
    match found.ok_or_fault(subject, brokers.partitions(topic)) {
        None => return,
        Some(None) => return found.add(Severity::Fault, subject, "it does not exist; create it, or correct `topic`"),
        Some(Some(count)) => found.add(Severity::Ok, subject, format!("it exists; partitions: {count}")),
    }
    found.ok_or_fault(subject, check_dead_letter_topic(brokers, stream, topic));
    let Some(mut decoder) = table.and_then(|table| Decoder::of(table, brokers, AddedColumns::default()).ok()) else {
        return;
    };
    let Some(messages) = found.ok_or_fault(subject, brokers.newest(topic, MESSAGES_TRIED)) else { return };
    let mut rejected = Vec::new();
    for message in &messages {
        match found.ok_or_fault(subject, decoder.decode(message, now()).map(|reading| reading.decoded)) {
            None => return,
            Some(Decoded::Rejected(reject)) => rejected.push((message, reject)),
            Some(Decoded::Record(_) | Decoded::Skipped | Decoded::Filtered) => {}
        }
    }
    match rejected.first() {
        None if messages.is_empty() => {}
        None => found.add(Severity::Ok, subject, format!("its newest {} messages fit the table", messages.len())),
        Some((Message { partition, offset, .. }, first)) => found.add(
            // A few bad messages are what the dead-letter topic is for.
            if 2 * rejected.len() > messages.len() { Severity::Fault } else { Severity::Note },
            subject,
            format!(
                "{} of its newest {} messages would be dead-lettered; partition {partition}, offset {offset}: {}",
                rejected.len(),
                messages.len(),
                first
            ),
        ),
    }
    let advice = table.and_then(|table| found.ok_or_fault(subject, connector::examine(brokers, table, stream, topic)));
    for (verdict, message) in advice.unwrap_or_default() {
        found.add(verdict, subject, message);
    }
}
