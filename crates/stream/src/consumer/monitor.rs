//! Watches for changes that no write or poll would report: a table that is truncated or gains a column, a topic that is
//! recreated or gains partitions, and requests to write offsets again.

use std::sync::Arc;
use std::time::Duration;

use super::added_partitions;
use super::errors::{RELOAD_ADVICE, in_table};
use super::identity::{CheckDepth, check_topic};
use super::sink::{ExpectedTopic, Sink};
use crate::subscription::Subscription;
use crate::threads::on_thread;
use lastword_core::error::{Code, Error, Result};

const LOOK_EVERY: Duration = Duration::from_secs(5);

/// One check in this many fetches the fingerprinted message, whatever Kafka's timestamp index says.
const THOROUGH_EVERY: u64 = 12;

/// Checks periodically, and restarts the assignment when a change requires it. Returns only if the table cannot go on.
pub async fn watch(sink: &Arc<Sink>) -> Error {
    let (mut checks, mut was_gone) = (0, false);
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        checks += 1;
        let depth = if checks % THOROUGH_EVERY == 0 { CheckDepth::Thorough } else { CheckDepth::Quick };
        let watching = sink.clone();
        let (of_table, of_topic) =
            tokio::join!(check_table(sink), on_thread(move || check_topic_exists(&watching, depth)));
        // One broker may have outdated metadata, so the topic must be missing twice in a row.
        let is_gone = of_topic == Ok(false);
        if is_gone && was_gone {
            let topic = &sink.topic;
            let gone = format!("topic `{topic}` has been deleted; when it has been made again, {RELOAD_ADVICE}");
            return in_table(Error::new(Code::NoTopic, gone), &sink.table.name);
        }
        was_gone = is_gone;
        // Retryable errors are ignored, because the writes and polls already log an outage.
        let mut faults = of_table.err().into_iter().chain(of_topic.err());
        if let Some(lasting) = faults.find(|fault| !fault.is_retryable()) {
            return in_table(lasting, &sink.table.name);
        }
    }
}

async fn check_table(sink: &Sink) -> Result<()> {
    sink.check_generation().await?;
    sink.look_for_columns().await?;
    let stored = Subscription::stored(&sink.store, &sink.table, &sink.topic).await?;
    let expected_topic = sink.expected_topic.lock().clone();
    if let Some((stored, ExpectedTopic { subscription, .. })) = stored.zip(expected_topic)
        && (stored.id != subscription.id || stored.redos() > subscription.redos())
    {
        sink.request_restart();
    }
    Ok(())
}

/// Returns whether the topic exists, and fails if it has been recreated. Blocks.
pub fn check_topic_exists(sink: &Sink, depth: CheckDepth) -> Result<bool> {
    let Sink { brokers, topic, .. } = sink;
    let Some(count) = brokers.partitions(topic)? else { return Ok(false) };
    let Some(ExpectedTopic { subscription, fingerprint }) = sink.expected_topic.lock().clone() else { return Ok(true) };
    if let Some(fingerprint) = fingerprint {
        check_topic(brokers, topic, fingerprint, depth)?;
    }
    if count > subscription.partitions
        && brokers
            .extent(topic)?
            .is_some_and(|all| !added_partitions::new_partitions(subscription.partitions, &all).is_empty())
    {
        sink.request_restart();
    }
    Ok(true)
}
