//! What a worker does in a run that has no sequencer.

use std::rc::Rc;

use chrono::Utc;

use super::engine::Engine;
use super::sequencer::{conclude, deadline_of, final_state, raise_alarm, record_missed_deadline};
use super::{Focus, Part, Roles, RunContext};
use crate::error::Result;
use crate::graph::Graph;
use crate::spec::{Entry, Plan};

pub async fn work(context: &Rc<RunContext>, graph: Graph, focus: Focus) -> Result<()> {
    let roles = Roles::new(&context.journal.record(), None);
    Engine::new(context.clone(), graph, roles, context.signals.stop.child_token(), Some(focus)).run().await?;
    context.journal.sync()
}

/// What has not run by now is blocked or cancelled.
pub async fn close(context: &Rc<RunContext>, graph: Graph) -> Result<()> {
    if !context.journal.record().state.is_open() {
        return Ok(());
    }
    let policy = entry(context, graph.plan()).map(|entry| entry.policy.clone()).unwrap_or_default();
    work(context, graph, Focus { step: None, part: Part::Close }).await?;
    conclude(context, &policy, final_state(context, None)).await
}

/// Tells whether there is nothing more to watch.
pub async fn watch_deadline(context: &Rc<RunContext>, plan: &Plan) -> Result<bool> {
    let (entry, open) = (entry(context, plan), context.journal.record().state.is_open());
    match deadline_of(context, entry).filter(|_| open) {
        Some(time) if time > Utc::now() => return Ok(false),
        Some(time) => {
            raise_alarm(context, record_missed_deadline(context, time)?, entry.and_then(|entry| plan.alert_of(entry)))
                .await
        }
        None => {}
    }
    Ok(true)
}

fn entry<'a>(context: &RunContext, plan: &'a Plan) -> Option<&'a Entry> {
    plan.entries.get(context.journal.record().head.entry.as_ref()?)
}
