//! The Gantt chart of a run, and its critical path.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use indexmap::IndexSet;
use itertools::{Itertools, chain};
use serde::Serialize;

use super::clock::{RunClock, between};
use crate::calendar::Time;
use crate::journal::{Phase, RunRecord, State, Status};

const TICKS: i32 = 5;

#[derive(Serialize)]
pub struct Timeline {
    /// Without the idle periods, which the chart leaves out too.
    seconds: f64,
    idle: f64,
    /// Where each idle period is left out, in per cent.
    cuts: Vec<f64>,
    ticks: Vec<String>,
    zone: String,
    rows: Vec<Row>,
    /// Along the critical path.
    path_ran: f64,
    path_waited: f64,
}

#[derive(Serialize)]
struct Row {
    /// The step's place in the record, by which the page links to it.
    id: Option<usize>,
    name: String,
    /// Its own name and those of the groups around it. The lineage shows a sharded load only as a whole.
    within: Vec<String>,
    state: State,
    reason: String,
    /// Whether it has failed itself, and not only as the group of a step that has.
    has_failed: bool,
    critical: bool,
    ran: f64,
    waited: f64,
    bars: Vec<Bar>,
    /// Each with the number of its attempt.
    logs: Vec<(u32, String)>,
}

#[derive(Serialize)]
struct Bar {
    /// `wait`, or how the attempt ended.
    class: &'static str,
    title: String,
    /// In per cent.
    left: f64,
    width: f64,
}

impl Timeline {
    pub fn of(record: &RunRecord, link: &dyn Fn(&str, u32) -> Option<String>) -> Self {
        let (start, end) = (record.opened, if record.state.is_open() { chrono::Utc::now() } else { record.touched });
        let (clock, path) = (RunClock(record), critical_path(record));
        let seconds = clock.seconds_at(end).max(0.001);
        let per_cent = |part: f64| (1e5 * part / seconds).round() / 1e3;
        let shown: HashSet<_> = record.shown().map(|(name, _)| name).collect();
        let row = |(name, status): (&String, &Status)| {
            // A group has a row only for its own waits.
            let phases =
                status.phases.iter().filter(|phase| phase.waiting.is_some() || shown.contains(name)).collect_vec();
            let length = |phase: &Phase| clock.seconds_at(phase.end.unwrap_or(end)) - clock.seconds_at(phase.start);
            let total =
                |waits| phases.iter().filter(|it| it.waiting.is_some() == waits).fold(0.0, |sum, it| sum + length(it));
            let last = phases.iter().rposition(|phase| phase.waiting.is_none());
            let bar = |(index, phase): (usize, &&Phase)| Bar {
                class: match phase.waiting {
                    Some(_) => "wait",
                    None if Some(index) == last && status.state != State::Waiting => status.state.word(),
                    None => "failed",
                },
                title: phase.waiting.as_ref().map_or("ran".into(), |reason| format!("waited {reason}")),
                left: per_cent(clock.seconds_at(phase.start)),
                width: per_cent(length(phase)),
            };
            (shown.contains(name) || (status.is_chosen() && !phases.is_empty())).then(|| Row {
                id: record.steps.get_index_of(name),
                name: name.clone(),
                within: outward(record, name).cloned().collect(),
                state: status.state,
                reason: record.reason_of(status),
                has_failed: status.state == State::Failed && shown.contains(name),
                critical: path.contains(name),
                ran: total(false),
                waited: total(true),
                bars: phases.iter().enumerate().map(bar).collect(),
                logs: (1..=status.attempts + 1).filter_map(|attempt| Some((attempt, link(name, attempt)?))).collect(),
            })
        };
        let begun = |status: &Status| {
            status.phases.iter().find(|it| it.waiting.is_none()).or(status.phases.first()).map(|it| it.start)
        };
        let rows =
            record.steps.iter().sorted_by_key(|(_, status)| begun(status).unwrap_or(end)).filter_map(row).collect_vec();
        let on_path =
            |part: fn(&Row) -> f64| rows.iter().filter(|row| row.critical).map(part).fold(0.0, |sum, it| sum + it);
        let as_written = match end - start {
            length if length < TimeDelta::seconds(10) => "%T%.3f",
            length if length < TimeDelta::days(1) => "%T",
            _ => "%F %R",
        };
        let tick = |index: i32| {
            let moment = clock.moment_of(seconds * f64::from(index) / f64::from(TICKS));
            moment.with_timezone(&record.head.night.zone).format(as_written)
        };
        Self {
            seconds,
            idle: record.idle.iter().map(|spell| between(spell.start, spell.end)).sum(),
            cuts: record.idle.iter().map(|spell| per_cent(clock.seconds_at(spell.start))).collect(),
            ticks: (0..TICKS).map(|index| tick(index).to_string()).collect(),
            zone: record.head.night.zone.to_string(),
            path_ran: on_path(|row| row.ran),
            path_waited: on_path(|row| row.waited),
            rows,
        }
    }
}

/// The step itself, and then the groups around it.
fn outward<'a>(record: &'a RunRecord, step: &'a String) -> impl Iterator<Item = &'a String> {
    std::iter::successors(Some(step), |name| record.steps.get(*name)?.outline.as_ref()?.group.as_ref())
}

/// From the step that ended last, back through the parent that each had to wait for longest. With their groups.
fn critical_path(record: &RunRecord) -> IndexSet<&String> {
    let outline = |name: &String| record.steps.get(name).and_then(|status| status.outline.as_ref());
    let members = record.steps.keys().filter_map(|name| Some((outline(name)?.group.as_ref()?, name)));
    let members: HashMap<_, _> = members.into_group_map();
    let end = |name: &String| {
        let status = record.steps.get(name).filter(|status| status.is_chosen() && !members.contains_key(name))?;
        status.phases.last().map(|phase| phase.end.unwrap_or(Time::MAX_UTC))
    };
    let (mut path, mut next) =
        (IndexSet::new(), record.steps.keys().filter(|name| end(name).is_some()).max_by_key(|name| end(name)));
    while let Some(step) = next.filter(|step| !path.contains(step)) {
        let around = outward(record, step).collect_vec();
        let mut needed: IndexSet<_> = around.iter().filter_map(|name| outline(name)).flat_map(|it| &it.after).collect();
        path.extend(around);
        // Groups, and steps that did no work, stand for what is behind them.
        for index in 0.. {
            let Some(&name) = needed.get_index(index) else { break };
            let behind = chain!(
                members.get(name).into_iter().flatten().copied(),
                outline(name).into_iter().flat_map(|it| &it.after)
            );
            needed.extend(behind.filter(|_| end(name).is_none()));
        }
        next = needed.into_iter().filter(|name| end(name).is_some()).max_by_key(|name| end(name));
    }
    path
}
