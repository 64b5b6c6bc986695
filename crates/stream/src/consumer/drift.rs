//! Changes to a table or its topic that no write or poll would run into.

use std::sync::Arc;
use std::time::Duration;

use super::identity::{Look, check_topic};
use super::sink::Sink;
use super::{FRESH_START, growth, in_table, on_thread};
use crate::subscription::{Subscription, Witness};
use lastword_core::error::{Code, Error, Result};

const LOOK_EVERY: Duration = Duration::from_secs(5);

/// One look in this many fetches the witness, whatever Kafka's index says.
const THOROUGH_EVERY: u64 = 12;

/// What the latest assignment goes by.
#[derive(Clone)]
pub struct Watched {
    pub subscription: Subscription,
    /// With its partition.
    pub witness: Option<(i32, Witness)>,
}

/// Has the partitions taken again when there is something new to go by. Returns only when the table cannot go on.
pub async fn watch(sink: &Arc<Sink>) -> Error {
    let (mut looks, mut was_gone) = (0, false);
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        looks += 1;
        let look = if looks % THOROUGH_EVERY == 0 { Look::Thorough } else { Look::Quick };
        let watching = sink.clone();
        let (of_table, of_topic) = tokio::join!(look_at_table(sink), on_thread(move || look_at_topic(&watching, look)));
        // One broker's word is not enough to call a topic gone.
        let is_gone = of_topic == Ok(false);
        if is_gone && was_gone {
            let topic = &sink.topic;
            let gone = format!("topic `{topic}` has been deleted; when it has been made again, {FRESH_START}");
            return in_table(Error::new(Code::NoTopic, gone), &sink.table.name);
        }
        was_gone = is_gone;
        // An outage is in the log already.
        let mut faults = of_table.err().into_iter().chain(of_topic.err());
        if let Some(lasting) = faults.find(|fault| !fault.is_retryable()) {
            return in_table(lasting, &sink.table.name);
        }
    }
}

async fn look_at_table(sink: &Sink) -> Result<()> {
    sink.check_generation().await?;
    sink.look_for_columns().await?;
    let stored = Subscription::stored(&sink.store, &sink.table, &sink.topic).await?;
    let watched = sink.watched.lock().clone();
    if let Some((stored, Watched { subscription, .. })) = stored.zip(watched)
        && (stored.id != subscription.id || stored.redos() > subscription.redos())
    {
        sink.ask_to_retake();
    }
    Ok(())
}

/// Says whether the topic exists, and fails if it is another. Blocks.
pub fn look_at_topic(sink: &Sink, look: Look) -> Result<bool> {
    let Sink { brokers, topic, .. } = sink;
    let Some(count) = brokers.partitions(topic)? else { return Ok(false) };
    let Some(Watched { subscription, witness }) = sink.watched.lock().clone() else { return Ok(true) };
    witness.map_or(Ok(()), |witness| check_topic(brokers, topic, witness, look))?;
    if count > subscription.partitions
        && brokers.extent(topic)?.is_some_and(|all| !growth::new_partitions(subscription.partitions, &all).is_empty())
    {
        sink.ask_to_retake();
    }
    Ok(true)
}
