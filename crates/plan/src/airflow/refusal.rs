//! What a plan can say and Airflow cannot.

use crate::error::{Error, Result};
use crate::graph::Step;
use crate::spec::Entry;

pub fn refusal(step: &Step, cause: &str) -> Error {
    step.module.at.invalid(format_args!("the module `{}` has no faithful form in Airflow: {cause}", step.path))
}

pub fn check_entry(name: &str, entry: &Entry) -> Result<()> {
    let varies = entry.select.iter().any(|(text, _)| text.contains("state:") || text.contains("changed:"));
    let days = entry.schedule.line().and_then(|line| line.split_whitespace().nth(4)).unwrap_or_default();
    let cause = if varies {
        "its `select` differs from run to run"
    } else if entry.policy.retries.is_some_and(|retries| retries > 0) {
        "a DAG run cannot be retried; give the modules `retries`"
    } else if entry.policy.timeout.is_some() {
        "a DAG run that times out runs no hooks; give it a `deadline`, or the modules a `timeout`"
    } else if days.contains(['L', 'l', '+']) {
        "Airflow writes the last weekday of a month differently, and has no `+` in a cron line"
    } else {
        return Ok(());
    };
    Err(entry.at.invalid(format_args!("the entry `{name}` has no faithful form in Airflow: {cause}")))
}
