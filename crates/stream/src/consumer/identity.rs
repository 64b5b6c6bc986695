//! Whether the stored positions and the group's commits were made for this table and this topic. Every call blocks.

use super::errors::RELOAD_ADVICE;
use super::metadata::Commits;
use super::sink::Sink;
use super::timeouts::block_on_cassandra;
use crate::kafka::{Brokers, Offset, Offsets};
use crate::subscription::{CommitMetadata, MessageFingerprint, Subscription, TopicBands};
use lastword_cassandra::table::contract;
use lastword_core::error::{Code, Error, Kind, Result};

/// Finds or begins the table's subscription to its topic. `from` says that the user gave `--from`; a subscription that
/// no longer matches the topic is then replaced, where it would otherwise be an error.
pub fn subscribe(
    sink: &Sink,
    bands: &TopicBands,
    starts: &Offsets,
    commits: &Commits,
    from: bool,
) -> Result<Subscription> {
    let Sink { store, table, topic, brokers, .. } = sink;
    let stored = block_on_cassandra(Subscription::stored(store, table, topic))?;
    let begin = |old: Option<&Subscription>| {
        let inherited = block_on_cassandra(bands.inheritance(store, table, old))?;
        block_on_cassandra(Subscription::begin(store, table, topic, old, starts, inherited))
    };
    let mut subscription = match stored {
        None => begin(None)?,
        Some(old) if old.table_id != table.generation.name() => {
            let name = &table.name;
            tracing::info!("{name}: the table has been truncated or made again, so it needs the topic from its start");
            begin(Some(&old))?
        }
        Some(stored) => {
            let positions = block_on_cassandra(stored.positions(store, table))?;
            let fingerprint = positions.values().find_map(|position| Some((position.partition, position.fingerprint?)));
            match fingerprint
                .map_or(Ok(()), |fingerprint| check_topic(brokers, topic, fingerprint, CheckDepth::Thorough))
            {
                Err(error) if error.kind() == Kind::Usage && from => begin(Some(&stored))?,
                checked => checked.map(|()| stored)?,
            }
        }
    };
    if from {
        let foreign: Vec<&str> = foreign_ids(&subscription, commits).collect();
        let disregard = |subscription: &mut Subscription| foreign.iter().for_each(|id| subscription.disregard(id));
        if !foreign.is_empty() {
            block_on_cassandra(subscription.change(store, table, topic, disregard))?;
        }
    }
    check_group(&subscription, commits).map(|()| subscription)
}

/// The ids in the group's commits that belong to no subscription that this table has ever had.
fn foreign_ids<'c>(subscription: &Subscription, commits: &'c Commits) -> impl Iterator<Item = &'c str> + use<'c> {
    let known: Vec<String> = subscription.earlier.iter().chain([&subscription.id]).cloned().collect();
    let ids = commits.values().filter_map(|(_, metadata)| metadata.subscription.as_deref());
    ids.filter(move |id| known.iter().all(|known| known != id))
}

/// Fails if the group is shared with a consumer of another table, such as one of the same name in another cluster.
pub fn check_group(subscription: &Subscription, commits: &Commits) -> Result<()> {
    if foreign_ids(subscription, commits).next().is_none() {
        return Ok(());
    }
    Err(another_tables_group())
}

/// Returns the commits that belong to this table.
///
/// A commit without a subscription id belongs to it if the table has a position for that partition, or was first
/// written by release 0.1.0. Any other is of unknown origin. That is an error, unless the user gave `--from`.
pub fn own_commits(sink: &Sink, mut commits: Commits, known: &[i32], starts: &Offsets, from: bool) -> Result<Commits> {
    let is_stray = |partition: &i32, (offset, metadata): &(Offset, CommitMetadata)| {
        metadata.subscription.is_none() && !known.contains(partition) && *offset > starts[partition]
    };
    if !commits.iter().any(|(partition, commit)| is_stray(partition, commit))
        || block_on_cassandra(contract::stored(&sink.store, &sink.table))?.is_some_and(|it| it.began_in_format_1())
    {
        return Ok(commits);
    }
    commits.retain(|partition, commit| !is_stray(partition, commit));
    if from { Ok(commits) } else { Err(another_tables_group()) }
}

fn another_tables_group() -> Error {
    Error::new(
        Code::StreamPosition,
        "the consumer group has commits that were made for another table of this name. If a second cluster reads the \
         same topic, give each its own `group` in [kafka], as each would get only some partitions. If the table or its \
         keyspace was made again, start the consumer once with --from <TIMESTAMP>",
    )
}

/// How much work [`check_topic`] does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CheckDepth {
    /// Fetches the message only if Kafka's timestamp index suggests that the topic has changed.
    Quick,
    /// Always fetches the message.
    Thorough,
}

/// Fails if the topic has been recreated, which shows as another message at the fingerprint's offset, or as a log that
/// is too short. A message that retention or compaction has removed proves nothing, and passes.
pub fn check_topic(
    brokers: &Brokers,
    topic: &str,
    (partition, fingerprint): (i32, MessageFingerprint),
    depth: CheckDepth,
) -> Result<()> {
    let made_again = || {
        Error::new(
            Code::StreamPosition,
            format!(
                "topic `{topic}` has been deleted and made again, and any message that was not read by then is lost; \
             {RELOAD_ADVICE}"
            ),
        )
    };
    if brokers.partitions(topic)?.is_some_and(|count| count <= partition as usize) {
        return Err(made_again());
    }
    if fingerprint.offset < brokers.starts(topic, &[partition])?[&partition] {
        return Ok(());
    }
    if brokers.ends(topic, &[partition])?[&partition] <= fingerprint.offset {
        return Err(made_again());
    }
    if let (CheckDepth::Quick, Some(published)) = (depth, fingerprint.timestamp)
        && brokers.offsets_at(topic, &[partition], published + 1000)?[&partition] > fingerprint.offset
    {
        return Ok(());
    }
    let found = brokers.first_in(topic, partition, fingerprint.offset..fingerprint.offset.next())?;
    if found.is_none_or(|message| MessageFingerprint::of(&message) == fingerprint) { Ok(()) } else { Err(made_again()) }
}
