//! DataStax's sink for Kafka Connect as a job for `stream-consumer`.

mod file;
mod kafka;
mod table;

use std::path::Path;

use indexmap::IndexMap;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

use self::kafka::Kafka;
use super::cluster::Cluster;
use super::job::{Job, TableJob, command};
use super::notes::Effect;
use super::options::Options;

const CLASSES: &[&str] = &[
    "com.datastax.oss.kafka.sink.CassandraSinkConnector",
    "com.datastax.kafkaconnector.DseSinkConnector",
    "DseSinkConnector",
];

/// These are about speed or monitoring.
const UNNEEDED: &[&str] = &[
    "compression",
    "connectionPoolLocalSize",
    "consumer.override.fetch.",
    "consumer.override.heartbeat.",
    "consumer.override.max.",
    "consumer.override.session.",
    "jmx",
    "maxConcurrentRequests",
    "maxNumberOfRecordsInBatch",
    "metricsHighestLatency",
    "queryExecutionTimeout",
    "tasks.max",
];

const TAKING_OVER: &str = "let the sink catch up, and stop it before the consumer starts. lastword refuses a table that \
    has rows. If the sink alone wrote them, and was never behind when it last deleted, add --stamped-by-date to \
    `lastword init`. Otherwise rows or deletes carry the clock's time and outrank later records: adopt the table, and \
    start with --from in place of --after-group";

pub fn translate(connector: &Path, worker: Option<&Path>, options: &mut Options) -> Result<Job> {
    file::read(connector, worker, options)?;
    check_class(options)?;
    let cluster = Cluster::translate(options);
    let kafka = Kafka::translate(options);
    let tables = tables(options, &kafka)?;

    let of_name = options.word("name").map(|name| format!("connect-{name}"));
    let group = options.word("consumer.override.group.id").or(of_name).unwrap_or_else(|| {
        options.note(Effect::Changed, "name", "the connector's name is not known; put it in the place of NAME");
        "connect-NAME".into()
    });
    let names = Vec::from_iter(tables.iter().map(|table| table.name.to_string()));
    let mut consume = vec!["stream-consumer"];
    consume.extend(names.iter().flat_map(|name| ["--table", name.as_str()]));
    consume.extend(["--after-group", group.as_str()]);
    let mut commands: Vec<String> =
        names.iter().map(|name| command(["lastword", "init", name])).collect::<Result<_>>()?;
    commands.push(command(consume)?);
    options.note(Effect::Changed, "taking over", TAKING_OVER);

    let dead_letters = "a message that cannot be stored goes to TOPIC.rejects, as does one with no value that is no \
                        delete. Above `max-rejects` the table stops";
    options.note(Effect::Changed, "bad messages", dead_letters);
    options.dismiss(&["errors.", "ignoreErrors"], Effect::Changed, "see the note on bad messages");
    options.dismiss(UNNEEDED, Effect::Unneeded, "it has no bearing on the rows");
    let remedy = "lastword runs no transforms; say it with `columns`, `only` or format = \"debezium\"";
    options.dismiss(&["transforms", "predicates"], Effect::Differs, remedy);
    options.dismiss_the_rest();
    Ok(Job { cluster, kafka: Some(kafka.section), tables, commands })
}

/// Other sinks have other rules for nulls, deletes and names, so a likeness of their options would mislead.
fn check_class(options: &mut Options) -> Result<()> {
    let class = options.word("connector.class").unwrap_or_default();
    let whose = if CLASSES.contains(&class.as_str()) {
        return Ok(());
    } else if class.starts_with("io.lenses.") || class.starts_with("com.datamountaineer.") {
        "Lenses' connector"
    } else if class.starts_with("io.confluent.") {
        "Confluent's connector"
    } else {
        "the connector"
    };
    let fault = format!("connector.class: {whose} `{class}` is not translated; only {} is", CLASSES[0]);
    let remedy = "Write the table's `stream` section by hand; `stream-consumer --after-group` takes over from any sink";
    Err(Error::new(Code::Arguments, format!("{fault}. {remedy}")))
}

/// A table that several topics write to in the same way reads them all.
fn tables(options: &mut Options, kafka: &Kafka) -> Result<Vec<TableJob>> {
    let mut tables: IndexMap<TableName, (TableJob, Vec<String>)> = IndexMap::new();
    for topic in options.list("topics") {
        let jobs = table::translate(options, &topic, kafka);
        if jobs.is_empty() {
            options.differs("topics", format!("the topic `{topic}` has no mapping, and is left out"));
        }
        for job in jobs {
            let (first, topics) = tables.entry(job.name.clone()).or_insert_with(|| (job.clone(), Vec::new()));
            if *first == job {
                topics.push(topic.clone());
            } else {
                let remedy = "it has other settings than the table's first topic, and is left out; see `sources`";
                options.differs(&format!("topic.{topic}.{}", job.name), remedy);
            }
        }
    }
    if tables.is_empty() {
        let remedy = "it needs `topics`, not `topics.regex`, and a topic.TOPIC.KEYSPACE.TABLE.mapping";
        return Err(Error::new(Code::Arguments, format!("the connector writes no table that can be named; {remedy}")));
    }
    let with_topics = |(mut job, topics): (TableJob, Vec<String>)| {
        job.channel.set("topic", topics);
        job
    };
    Ok(tables.into_values().map(with_topics).collect())
}
