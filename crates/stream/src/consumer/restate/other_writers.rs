//! The writers, beside a topic's own messages, that would keep a restate from being right. Every call blocks.

use std::time::{Duration, Instant};

use super::needs_export;
use super::scope::Scope;
use crate::consumer::sink::Sink;
use crate::consumer::timeouts::block_on_cassandra;
use crate::subscription::{Position, Subscription};
use lastword_cassandra::table::history::{LoadOutcome, LoadRecord};
use lastword_cassandra::table::marks::LoadedMark;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, Version, show_date};

/// A consumer that was killed stays in its group for 10 s.
const MEMBERS_LEAVE_WITHIN: Duration = Duration::from_secs(15);
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(500);

/// A running consumer would write messages that the survey has not seen, perhaps with the wrong settings.
pub fn await_empty_group(sink: &Sink) -> Result<()> {
    let group = sink.config().kafka()?.group_of(&sink.table.name);
    let deadline = Instant::now() + MEMBERS_LEAVE_WITHIN;
    while !sink.brokers.members(&group)?.is_empty() {
        if Instant::now() >= deadline {
            let cause = format!("cannot restate while the group `{group}` has other consumers; stop them first");
            return Err(Error::new(Code::CannotRestate, cause));
        }
        std::thread::sleep(ASK_AGAIN_AFTER);
    }
    Ok(())
}

/// Nothing would write over the rows of a topic that only the wrong settings list.
pub fn check_unlisted_topics(Sink { store, table, .. }: &Sink, time: i64) -> Result<()> {
    let state = store.state(&table.name);
    if !block_on_cassandra(state.exists())? {
        return Ok(());
    }
    let is_listed = |topic: &String| table.settings.stream.iter().any(|stream| stream.topics.contains(topic));
    for (topic, subscription) in block_on_cassandra(state.all::<Subscription>())? {
        if is_listed(&topic) || subscription.table_id != table.generation.name() {
            continue;
        }
        // A serial is never below the clock at the last commit.
        let was_read = |position: &Position| position.serial >= time && position.fingerprint.is_some();
        if block_on_cassandra(subscription.positions(store, table))?.values().any(was_read) {
            let time = show_date(time);
            return Err(needs_export(format_args!(
                "the table has read topic `{topic}` since {time}, which these settings do not list"
            )));
        }
    }
    Ok(())
}

/// Fails if a load may have written with the wrong settings, or if the messages would undo it.
pub fn check_loads(sink: &Sink, scope: &Scope, time: i64) -> Result<()> {
    let table = &sink.table;
    let files_were_mapped_alike =
        scope.writers.values().all(|writer| writer.settings.maps_like(&table.settings, Channel::Batch));
    let danger = if !table.mode.uses_dates() {
        format!("under `{}` the messages would undo its newer rows", table.strategy.name())
    } else if !files_were_mapped_alike {
        "the settings have changed for files too, so it may have spoilt rows that no message has".into()
    } else {
        return Ok(());
    };
    if block_on_cassandra(has_loaded_since(sink, time))? {
        return Err(needs_export(format_args!("a load has written since {}, and {danger}", show_date(time))));
    }
    Ok(())
}

async fn has_loaded_since(Sink { store, table, .. }: &Sink, time: i64) -> Result<bool> {
    let mut loads = LoadRecord::latest(store, &table.name, i32::MAX).await?;
    loads.retain(|load| load.outcome != LoadOutcome::Refused);
    let may_still_run = loads.first().is_some_and(|newest| newest.ended.is_none());
    let ran_since = loads.iter().any(|load| load.ended.unwrap_or(load.started).timestamp_micros() >= time);
    // The library leaves no summary, but its writes raise the mark.
    let has_later_rows = LoadedMark::read(store, table).await? >= Some(Version::from_micros(time));
    Ok(may_still_run || ran_since || has_later_rows)
}
