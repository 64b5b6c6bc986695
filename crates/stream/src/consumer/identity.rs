//! Whether the stored positions and the group's commits were made for this table and this topic. Every call blocks.

use super::note::Commits;
use super::sink::Sink;
use super::{FRESH_START, ask_cassandra};
use crate::kafka::{Brokers, Offsets};
use crate::subscription::{Note, Subscription, Witness};
use lastword_cassandra::table::contract;
use lastword_core::error::{Code, Error, Kind, Result};

/// The subscription under which the table reads its topic. With `from`, the user has said where to begin, so one
/// that does not fit gives way to a new one.
pub fn subscribe(sink: &Sink, starts: &Offsets, commits: &Commits, from: bool) -> Result<Subscription> {
    let Sink { store, table, topic, brokers, .. } = sink;
    let stored = ask_cassandra(Subscription::stored(store, table, topic))?;
    let begin = |old: Option<&Subscription>| ask_cassandra(Subscription::begin(store, table, topic, old, starts));
    let mut subscription = match stored {
        None => begin(None)?,
        Some(old) if old.table_id != table.generation.name() => {
            let name = &table.name;
            tracing::info!("{name}: the table has been truncated or made again, so it needs the topic from its start");
            begin(Some(&old))?
        }
        Some(stored) => {
            let positions = ask_cassandra(stored.positions(store, table))?;
            let witness = positions.values().find_map(|position| Some((position.partition, position.witness?)));
            match witness.map_or(Ok(()), |witness| check_topic(brokers, topic, witness, Look::Thorough)) {
                Err(error) if error.kind() == Kind::Usage && from => begin(Some(&stored))?,
                checked => checked.map(|()| stored)?,
            }
        }
    };
    if from {
        let foreign: Vec<&str> = foreign_ids(&subscription, commits).collect();
        let disregard = |subscription: &mut Subscription| foreign.iter().for_each(|id| subscription.disregard(id));
        if !foreign.is_empty() {
            ask_cassandra(subscription.change(store, table, topic, disregard))?;
        }
    }
    check_group(&subscription, commits).map(|()| subscription)
}

fn foreign_ids<'c>(subscription: &Subscription, commits: &'c Commits) -> impl Iterator<Item = &'c str> + use<'c> {
    let known: Vec<String> = subscription.earlier.iter().chain([&subscription.id]).cloned().collect();
    let ids = commits.values().filter_map(|(_, note)| note.subscription.as_deref());
    ids.filter(move |id| known.iter().all(|known| known != id))
}

/// Fails if the group also serves a table that this keyspace knows nothing of.
pub fn check_group(subscription: &Subscription, commits: &Commits) -> Result<()> {
    if foreign_ids(subscription, commits).next().is_none() {
        return Ok(());
    }
    Err(another_tables_group())
}

/// The commits that count. One that names no subscription is for this table if that has a position in its partition,
/// or was written by release 0.1.0. Any other was made for who knows what, and only `from` passes over it.
pub fn own_commits(sink: &Sink, mut commits: Commits, known: &[i32], starts: &Offsets, from: bool) -> Result<Commits> {
    let is_stray = |partition: &i32, (offset, note): &(i64, Note)| {
        note.subscription.is_none() && !known.contains(partition) && *offset > starts[partition]
    };
    if !commits.iter().any(|(partition, commit)| is_stray(partition, commit))
        || ask_cassandra(contract::stored(&sink.store, &sink.table))?.is_some_and(|it| it.began_in_format_1())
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
         keyspace was made again, start the consumer once with --from TIME",
    )
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    /// Fetches the message only if Kafka's index of timestamps gives cause.
    Quick,
    Thorough,
}

/// Fails unless the partition still has its witness, or has lost it to retention or compaction.
pub fn check_topic(brokers: &Brokers, topic: &str, (partition, witness): (i32, Witness), look: Look) -> Result<()> {
    let made_again = || {
        Error::new(
            Code::StreamPosition,
            format!(
                "topic `{topic}` has been deleted and made again, and any message that was not read by then is lost; \
             {FRESH_START}"
            ),
        )
    };
    if brokers.partitions(topic)?.is_some_and(|count| count <= partition as usize) {
        return Err(made_again());
    }
    if witness.offset < brokers.starts(topic, &[partition])?[&partition] {
        return Ok(());
    }
    if brokers.ends(topic, &[partition])?[&partition] <= witness.offset {
        return Err(made_again());
    }
    if let (Look::Quick, Some(published)) = (look, witness.timestamp)
        && brokers.offsets_at(topic, &[partition], published + 1000)?[&partition] > witness.offset
    {
        return Ok(());
    }
    let found = brokers.first_in(topic, partition, witness.offset..witness.offset + 1)?;
    if found.is_none_or(|message| Witness::of(&message) == witness) { Ok(()) } else { Err(made_again()) }
}
