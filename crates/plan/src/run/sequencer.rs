//! The process that runs a whole plan: its passes over the graph, its deadline and the entry's hooks.

use std::pin::pin;
use std::rc::Rc;

use chrono::Utc;
use futures::FutureExt;
use humantime::format_duration;
use itertools::Itertools;

use super::engine::Engine;
use super::job::{Failure, Job, Limit};
use super::{Roles, RunContext, view};
use crate::calendar::{Time, sleep_until};
use crate::error::Result;
use crate::graph::Graph;
use crate::journal::{Event, State};
use crate::spec::{Command, Entry, FailurePolicy, Plan};
use crate::vars::restore;

/// Runs what is not finished, and closes the journal. `narrowed` is the selection of a `resume`.
pub async fn run_to_end(
    context: &Rc<RunContext>,
    graph: Graph,
    narrowed: Option<Vec<String>>,
    resumed: bool,
) -> Result<()> {
    let plan = graph.plan().clone();
    let entry = context.journal.record().head.entry.as_ref().and_then(|entry| plan.entries.get(entry));
    let policy = entry.map(|entry| entry.policy.clone()).unwrap_or_default();
    let (mut passes, mut deadline) =
        (pin!(passes(context, graph, narrowed, resumed, &policy)), pin!(deadline(context, entry).fuse()));
    let ending = tokio::select! {
        biased;
        late = &mut deadline => {
            let alert = entry.and_then(|entry| plan.alert_of(entry));
            let (ended, ()) = tokio::join!(passes, raise_alarm(context, late?, alert));
            ended?
        }
        ended = &mut passes => ended?,
    };
    conclude(context, &policy, ending).await
}

/// Runs the entry's hooks, and closes the journal.
pub(super) async fn conclude(
    context: &Rc<RunContext>,
    policy: &FailurePolicy,
    (mut state, mut reason): (State, String),
) -> Result<()> {
    if policy.hooks().next().is_some() {
        let mut job = own_job(context);
        job.log_line(&format!("{} {reason}", state.word()));
        if let Some(failed) = job.run_hooks(policy, state, &reason).await.filter(|_| state == State::Done) {
            (state, reason) = (State::Failed, failed);
            job.run_hooks(&FailurePolicy { finally: None, ..policy.clone() }, state, &reason).await;
        }
    }
    context.journal.append(Event::Closed { state, reason })?;
    context.journal.sync()
}

/// An entry's retry is a resume: it repeats nothing that is finished.
async fn passes(
    context: &Rc<RunContext>,
    mut graph: Graph,
    narrowed: Option<Vec<String>>,
    resumed: bool,
    policy: &FailurePolicy,
) -> Result<(State, String)> {
    let (plan, mut retries) = (graph.plan().clone(), 0);
    loop {
        let roles = Roles::new(&context.journal.record(), narrowed.clone());
        if resumed || retries > 0 {
            context.journal.append(Event::Resumed)?;
        }
        let stop = context.signals.stop.child_token();
        let mut pass = pin!(Engine::new(context.clone(), graph, roles, stop.clone(), None).run());
        let cause = match Limit::new(&stop).within(policy.timeout, "the run").bound(&mut pass).await {
            Ok(ended) => ended?,
            Err(Failure::Cancelled) => pass.await?,
            Err(Failure::Transient(cause) | Failure::Permanent(cause)) => {
                stop.cancel();
                pass.await?;
                Some(cause)
            }
        };
        let (state, reason) = final_state(context, cause);
        retries += 1;
        if state != State::Failed || retries > policy.retries.unwrap_or(0) {
            return Ok((state, reason));
        }
        let delay = policy.retry_delay.unwrap_or_default();
        view::warn(format_args!("{reason}; the run is retried in {}", format_duration(delay)));
        if Limit::new(&context.signals.stop).bound(tokio::time::sleep(delay)).await.is_err() {
            return Ok((state, reason));
        }
        let record = context.journal.record();
        let config = record.head.config.as_ref().map(|config| context.folder.absolute(config));
        let tables = context.host.known_tables(config.as_deref());
        graph = Graph::build(&plan, &restore(&record.head.vars), record.grids.clone(), &context.host.loader, &tables)?;
    }
}

pub(super) fn final_state(context: &RunContext, cause: Option<String>) -> (State, String) {
    let record = context.journal.record();
    let failed = record.shown().filter(|(_, status)| status.state == State::Failed).map(|(name, _)| name).collect_vec();
    let more = if failed.len() > 3 { format!(" and {} more", failed.len() - 3) } else { String::new() };
    match cause {
        _ if record.steps.values().all(|status| !status.is_chosen() || status.state.is_finished()) => {
            (State::Done, String::new())
        }
        _ if context.signals.stop.is_cancelled() => (State::Cancelled, "it was stopped by a signal".into()),
        Some(cause) => (State::Failed, cause),
        None if failed.is_empty() => (State::Failed, "not all of it has run".into()),
        None => (State::Failed, format!("{}{more} failed", failed.iter().take(3).join(", "))),
    }
}

/// Ends when the deadline has passed, which is reported once in a run.
async fn deadline(context: &RunContext, entry: Option<&Entry>) -> Result<String> {
    let Some(time) = deadline_of(context, entry) else { return std::future::pending().await };
    if time > Utc::now() {
        sleep_until(time).await;
    }
    record_missed_deadline(context, time)
}

/// `None` if the entry has no deadline, or its miss has already been reported.
pub(super) fn deadline_of(context: &RunContext, entry: Option<&Entry>) -> Option<Time> {
    let record = context.journal.record();
    entry?.deadline.filter(|_| !record.late).map(|moment| moment.after(record.head.night.tick, record.head.night.zone))
}

pub(super) fn record_missed_deadline(context: &RunContext, deadline: Time) -> Result<String> {
    context.journal.append(Event::Late)?;
    let zone = context.journal.record().head.night.zone;
    Ok(format!("the run has missed its deadline of {}", deadline.with_timezone(&zone).format("%F %T %Z")))
}

pub(super) async fn raise_alarm(context: &Rc<RunContext>, reason: String, alert: Option<&Command>) {
    let mut job = own_job(context);
    view::warn(&reason);
    job.log_line(&reason);
    job.vars.insert("reason".into(), reason.into());
    if let Some(alert) = alert {
        job.hook("on-failure", alert).await;
    }
}

/// Closes the journal of a scheduled run whose sequencer was killed, and alerts as for a missed deadline.
pub async fn close_abandoned(context: &Rc<RunContext>, plan: &Plan, entry: &Entry) -> Result<()> {
    let mut record = context.journal.record().clone();
    record.abandon();
    let reason = format!(
        "run {} was interrupted, as {}; `lastword plan resume {0}` runs what is left",
        record.head.run, record.reason
    );
    raise_alarm(context, reason, plan.alert_of(entry)).await;
    context.journal.append(Event::Closed { state: record.state, reason: record.reason })
}

/// For the hooks of the entry, which stands in as the module.
fn own_job(context: &Rc<RunContext>) -> Job {
    let (record, log) = (context.journal.record(), context.journal.folder.own_log());
    let entry = record.head.entry.clone().unwrap_or_default();
    let mut vars = restore(&record.head.vars);
    vars.extend(restore(&record.shared));
    vars.extend(["module", "instance"].map(|name| (name.into(), entry.as_str().into())));
    vars.extend([("attempt".into(), 1.into()), ("log".into(), log.to_string_lossy().into())]);
    Job {
        context: context.clone(),
        name: format!("the entry {entry}"),
        vars,
        log,
        permits: Vec::new(),
        inherited_lock: None,
        script: None,
    }
}
