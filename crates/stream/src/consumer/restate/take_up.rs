//! How any consumer, with or without `--restate`, carries out a restate that is on record.

use std::sync::Arc;

use crate::consumer::errors::in_table;
use crate::consumer::sink::Sink;
use crate::consumer::starting_point::StartingPoint;
use crate::consumer::timeouts::{ANSWER_TIME, with_timeout};
use crate::subscription::{Position, RestatedPartition, Subscription};
use lastword_core::error::{Code, Error, Result};

/// Fails if a partition that is being restated would be written otherwise than the survey found. `begins` is what the
/// restate asks of it, if it has only now gone back. Blocks.
pub fn check(
    sink: &Sink,
    subscription: &Subscription,
    start: &StartingPoint,
    begins: Option<&RestatedPartition>,
) -> Result<()> {
    let Some(restatement) = subscription.restatements.last().filter(|_| start.position.restating_to.is_some()) else {
        return Ok(());
    };
    let fault = if begins.is_some_and(|asked| asked.serial != start.last_serial) {
        "a consumer has run while the restate was being checked; stop every other one, and"
    } else if !sink.maps_like(&restatement.settings)? {
        "a restate with other settings is unfinished; start the consumer with those, or"
    } else {
        return Ok(());
    };
    Err(Error::new(Code::StreamPosition, format!("{fault} run it again with --from <TIMESTAMP> --restate")))
}

/// Fails if a run that was told to stop leaves a restate unfinished, so that its exit code is not 0.
pub async fn check_finished(sinks: &[Arc<Sink>]) -> Result<()> {
    for sink in sinks {
        if with_timeout(ANSWER_TIME, is_unfinished(sink)).await? {
            let fault = "stopped before the restate was finished; a consumer with the same settings goes on with it";
            return Err(in_table(Error::new(Code::Interrupted, fault), &sink.table.name));
        }
    }
    Ok(())
}

async fn is_unfinished(Sink { store, table, topic, .. }: &Sink) -> Result<bool> {
    let Some(subscription) = Subscription::current(store, table, topic).await? else { return Ok(false) };
    let owes =
        |position: &Position| position.restating_to.is_some() || subscription.pending_restate(position).is_some();
    Ok(subscription.positions(store, table).await?.values().any(owes))
}
