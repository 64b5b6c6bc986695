//! The Gantt chart of a run, and its critical path.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use indexmap::IndexSet;
use itertools::{Itertools, chain};
use serde::Serialize;

use crate::calendar::Time;
use crate::journal::{Phase, RunRecord, State, Status};

const TICKS: i32 = 5;

#[derive(Serialize)]
pub struct Timeline {
    seconds: f64,
    ticks: Vec<String>,
    zone: String,
    rows: Vec<Row>,
    /// Along the critical path.
    path_ran: f64,
    path_waited: f64,
}

#[derive(Serialize)]
struct Row {
    name: String,
    state: State,
    reason: String,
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

pub fn between(start: Time, end: Time) -> f64 {
    (end - start).as_seconds_f64().max(0.0)
}

impl Timeline {
    pub fn of(record: &RunRecord, link: &dyn Fn(&str, u32) -> Option<String>) -> Self {
        let (start, end) = (record.opened, if record.state.is_open() { chrono::Utc::now() } else { record.touched });
        let (seconds, path) = (between(start, end).max(0.001), critical_path(record));
        let shown: HashSet<_> = record.shown().map(|(name, _)| name).collect();
        let row = |(name, status): (&String, &Status)| {
            // A group has a row only for its own waits.
            let phases =
                status.phases.iter().filter(|phase| phase.waiting.is_some() || shown.contains(name)).collect_vec();
            let length = |phase: &Phase| between(phase.start, phase.end.unwrap_or(end));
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
                left: (1e5 * between(start, phase.start) / seconds).round() / 1e3,
                width: (1e5 * length(phase) / seconds).round() / 1e3,
            };
            (shown.contains(name) || (status.is_chosen() && !phases.is_empty())).then(|| Row {
                name: name.clone(),
                state: status.state,
                reason: record.reason_of(status),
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
        let tick =
            |index| (start + (end - start) * index / TICKS).with_timezone(&record.head.night.zone).format(as_written);
        Self {
            seconds,
            ticks: (0..TICKS).map(|index| tick(index).to_string()).collect(),
            zone: record.head.night.zone.to_string(),
            path_ran: on_path(|row| row.ran),
            path_waited: on_path(|row| row.waited),
            rows,
        }
    }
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
        let around = std::iter::successors(Some(step), |name| outline(name)?.group.as_ref()).collect_vec();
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
