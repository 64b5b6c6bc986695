//! `--from <TIMESTAMP> --restate`: undoes a wrong mapping by writing the messages since that time again.
//!
//! Wrong settings have written two changes of one key and tick at the ranks 1 and 2. At those versions the right values
//! would be mixed with the wrong ones. By the clock they would beat a file's newer row, and the key's next change. So a
//! restate records a *floor*, the bounds on all versions so far, and the messages are ranked again above it:
//!
//! | Offset | Wrong settings | Restated |
//! |---|---|---|
//! | 7 | rank 1 | rank 3 |
//! | 8 | rank 2 | rank 4 |
//! | 9, which comes later | | rank 5 |
//!
//! That repairs a row only if the right settings write over all that the wrong ones wrote. So nothing is recorded until
//! every topic has passed these steps:
//!
//! 1. `other_writers` makes sure that no consumer runs, and that nothing else has spread the error.
//! 2. `scope` finds the offsets to write again, and the settings that wrote them.
//! 3. `survey` reads each message with those settings and with the present ones. It compares the two `effects`, and
//!    refuses if there are `leftovers`.
//!
//! The [`Restatement`] is then stored, and the rest is a consumer's ordinary work.
//! Whoever gets a partition goes back for it (`take_up`), so a restate outlives a crash.

mod effects;
pub(crate) mod leftovers;
mod other_writers;
mod scope;
mod survey;
pub(super) mod take_up;

use std::fmt::Display;
use std::sync::Arc;

use self::scope::Scope;
use super::errors::in_table;
use super::options::ConsumeOptions;
use super::sink::Sink;
use super::timeouts::block_on_cassandra;
use crate::subscription::{Restatement, StoredSettings};
use lastword_cassandra::table::contract;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::show_date;

const EXPORT_ADVICE: &str = "load a fresh export with --as-of <EXPORT_TIME>, --restate and --sweep, and then start the \
    consumer once with --from <EXPORT_TIME>";

/// The refusal for rows that only an export can repair.
fn needs_export(cause: impl Display) -> Error {
    Error::new(Code::CannotRestate, format!("cannot restate: {cause}. To repair the rows, {EXPORT_ADVICE}"))
}

/// Surveys every topic, and records their restates only if all can be carried out. Blocks.
pub(super) fn prepare(sinks: &[Arc<Sink>], time: i64, options: &ConsumeOptions) -> Result<()> {
    let mut surveyed = Vec::new();
    for sink in sinks {
        let found = survey(sink, time, options).map_err(|error| error.within(format_args!("table {}", sink.subject())));
        if let Some((scope, restatement)) = found? {
            surveyed.push((sink, scope, restatement));
        }
    }
    if surveyed.is_empty() {
        let cause = format!(
            "cannot restate: no message since {} was written with another mapping than this one. Fix the settings \
             first, or give an earlier time. If only a follower's settings were wrong, run `lastword rebuild`. If the \
             messages themselves were wrong, {EXPORT_ADVICE}",
            show_date(time)
        );
        return Err(Error::new(Code::CannotRestate, cause));
    }
    for sink in sinks {
        block_on_cassandra(contract::check_writer(&sink.store, &sink.table))?;
    }
    for (sink, scope, restatement) in surveyed {
        record(sink, scope, &restatement).map_err(|error| in_table(error, &sink.table.name))?;
    }
    Ok(())
}

/// Returns `None` if no other mapping has written any of the messages.
fn survey(sink: &Sink, time: i64, options: &ConsumeOptions) -> Result<Option<(Scope, Restatement)>> {
    other_writers::await_empty_group(sink)?;
    other_writers::check_unlisted_topics(sink, time)?;
    let scope = Scope::find(sink, time, options.keep_earlier)?;
    let Some(scope) = scope.filter(|scope| scope.has_another_mapping(sink)) else { return Ok(None) };
    other_writers::check_loads(sink, &scope, time)?;
    tracing::info!("{}: checking that the messages since {} can be restated", sink.subject(), show_date(time));
    let restatement = survey::run(sink, &scope, options.allow_old)?;
    Ok(Some((scope, restatement)))
}

fn record(sink: &Sink, mut scope: Scope, restatement: &Restatement) -> Result<()> {
    let Sink { store, table, topic, .. } = sink;
    let log_starts = scope.partitions.iter().map(|one| (one.number(), one.start.held.start)).collect();
    block_on_cassandra(StoredSettings::save(store, table))?;
    block_on_cassandra(scope.subscription.change(store, table, topic, |it| it.restate(restatement, &log_starts)))?;
    let count: i64 = scope.partitions.iter().map(|one| one.offsets.end.distance_from(one.offsets.start)).sum();
    tracing::info!("{}: restating {count} offsets", sink.subject());
    Ok(())
}
