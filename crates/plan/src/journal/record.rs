//! What the lines of a journal add up to.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Event, Head, Line, LoadCounts, MARKED_AS_DONE, Outline, State};
use crate::calendar::Time;
use crate::graph::{Grids, Kind};
use crate::vars::Stored;

#[derive(Debug, Clone)]
pub struct RunRecord {
    pub head: Head,
    pub state: State,
    pub reason: String,
    pub late: bool,
    /// Whether workers do its steps, and no sequencer holds it.
    pub has_workers: bool,
    pub opened: Time,
    /// When it was taken up again.
    pub resumed: Vec<Time>,
    /// The periods between its last work and its being taken up again.
    pub idle: Vec<Range<Time>>,
    /// The time of the last line that shows work.
    worked: Time,
    /// The time of the last line.
    pub touched: Time,
    pub grids: Grids,
    pub shared: Stored,
    pub steps: IndexMap<String, Status>,
}

#[derive(Debug, Clone, Default)]
pub struct Status {
    /// None if the plan has lost the step since it ran.
    pub outline: Option<Outline>,
    pub state: State,
    /// Empty for a step that waits for others.
    pub reason: String,
    pub attempts: u32,
    /// The start of its last attempt.
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub output: Stored,
    pub loaded: LoadCounts,
    pub time: Option<String>,
    /// Whether its command has ended well, with `output`, and only its `until` is left.
    pub submitted: bool,
    /// Whether its last failure was one that a retry would not fix.
    pub permanent: bool,
    pub waited: bool,
    /// Since when it has been waiting without a break.
    pub since: Option<Time>,
    pub phases: Vec<Phase>,
}

/// An attempt, or a wait.
#[derive(Debug, Clone)]
pub struct Phase {
    pub start: Time,
    pub end: Option<Time>,
    /// What the step waited for, or `None` for an attempt.
    pub waiting: Option<String>,
}

impl RunRecord {
    pub fn new(head: Head, opened: Time) -> Self {
        let (grids, shared, steps) = Default::default();
        Self {
            state: State::Running,
            reason: String::new(),
            late: false,
            has_workers: head.key.is_some(),
            opened,
            resumed: Vec::new(),
            idle: Vec::new(),
            worked: opened,
            touched: opened,
            grids,
            shared,
            steps,
            head,
        }
    }

    pub fn apply(&mut self, Line { at, event }: Line) {
        self.keep_time(at, &event);
        match event {
            Event::Opened(_) => {}
            Event::Resumed => {
                self.resumed.push(at);
                (self.state, self.reason, self.has_workers) = (State::Running, String::new(), false);
                for status in self.steps.values_mut() {
                    (status.outline, status.waited) = (None, false);
                    if !status.state.is_finished() {
                        (status.state, status.reason, status.ended) = Default::default();
                    }
                }
            }
            Event::Planned { steps, grids } => {
                self.grids.extend(grids);
                for outline in steps {
                    let status = self.status(outline.name.clone());
                    status.outline = Some(outline);
                }
            }
            Event::Waiting { step, reason, .. } => self.status(step).set_state(State::Waiting, reason),
            Event::Waited { step } => self.status(step).waited = true,
            Event::Taken { steps } => {
                (self.state, self.reason, self.has_workers) = (State::Running, String::new(), true);
                for step in steps {
                    let status = self.status(step);
                    status.submitted &= !status.state.is_finished();
                    (status.state, status.reason, status.ended) = Default::default();
                }
            }
            Event::Started { step, attempt } => {
                let status = self.status(step);
                status.set_state(State::Running, String::new());
                (status.attempts, status.started) = (attempt, Some(at));
            }
            Event::Timed { step, time } => self.status(step).time = Some(time),
            Event::Submitted { step, output } => {
                let status = self.status(step);
                status.set_state(State::Running, "until its probe says that it is done".into());
                (status.submitted, status.output) = (true, output);
            }
            Event::AttemptFailed { step, permanent, .. } => {
                let status = self.status(step);
                (status.submitted, status.permanent) = (false, permanent);
            }
            Event::Ended { step, state, reason, output, shared, loaded } => {
                self.shared.extend(shared);
                let status = self.status(step);
                status.set_state(state, reason);
                status.ended = Some(at);
                match state {
                    State::Done | State::Skipped => (status.output, status.loaded) = (output, loaded),
                    State::Failed => status.submitted = false,
                    _ => {}
                }
            }
            Event::Late => self.late = true,
            Event::Closed { state, reason } => self.close(state, reason),
        }
    }

    /// Begins and ends the phases of steps, and the run's idle periods.
    fn keep_time(&mut self, at: Time, event: &Event) {
        let last_work = self.worked;
        // These may be written long after the run has stopped.
        let is_afterthought = match event {
            Event::Ended { reason, .. } => reason == MARKED_AS_DONE,
            other => matches!(other, Event::Late | Event::Closed { .. }),
        };
        (self.touched, self.worked) = (at, if is_afterthought { last_work } else { at });
        if matches!(event, Event::Resumed) || (matches!(event, Event::Taken { .. }) && !self.state.is_open()) {
            self.idle.push(last_work..at);
        }
        match event {
            Event::Resumed | Event::Closed { .. } => self.steps.values_mut().for_each(|status| status.pause(last_work)),
            Event::Waiting { step, reason, .. } => self.status(step.clone()).enter(at, Some(reason.clone())),
            Event::Started { step, .. } => self.status(step.clone()).enter(at, None),
            Event::AttemptFailed { step, .. } | Event::Ended { step, .. } => {
                let end = self.worked;
                self.status(step.clone()).pause(end);
            }
            _ => {}
        }
    }

    fn status(&mut self, step: String) -> &mut Status {
        self.steps.entry(step).or_default()
    }

    /// For a run that is not closed, and that no sequencer holds.
    pub fn abandon(&mut self) {
        self.close(State::Cancelled, "the sequencer was killed".into());
    }

    /// Cancels each running step unless `lives` finds a worker for it, or for a group around it.
    pub fn abandon_steps(&mut self, lives: impl Fn(&str) -> bool) {
        let group = |name: &&String| self.steps.get(*name)?.outline.as_ref()?.group.as_ref();
        let running = self.shown().filter(|(_, status)| status.state == State::Running).map(|(name, _)| name);
        let dead = running.filter(|name| !std::iter::successors(Some(*name), group).any(|name| lives(name)));
        for name in dead.cloned().collect_vec() {
            self.status(name).set_state(State::Cancelled, "its worker was killed".into());
        }
    }

    fn close(&mut self, state: State, reason: String) {
        for status in self.steps.values_mut().filter(|status| status.state.is_open()) {
            status.set_state(State::Cancelled, reason.clone());
        }
        (self.state, self.reason) = (state, reason);
    }

    pub fn state_of(&self, step: &str) -> Option<State> {
        self.steps.get(step).filter(|status| status.is_chosen()).map(|status| status.state)
    }

    /// The steps that a person wants to see: those with no members, and groups that have a failure or a wait of their
    /// own.
    pub fn shown(&self) -> impl Iterator<Item = (&String, &Status)> {
        let chosen = || self.steps.iter().filter(|(_, status)| status.is_chosen());
        let group = |status: &'_ Status| status.outline.as_ref().and_then(|outline| outline.group.clone());
        let groups: HashSet<_> = chosen().filter_map(|(_, status)| group(status)).collect();
        let failing: HashSet<_> = chosen()
            .filter(|(_, status)| status.state == State::Failed)
            .filter_map(|(_, status)| group(status))
            .collect();
        chosen().filter(move |(name, status)| match status.state {
            _ if !groups.contains(*name) => true,
            State::Failed => !failing.contains(*name),
            state => state.is_open() && !status.reason.is_empty(),
        })
    }

    pub fn counts(&self) -> BTreeMap<State, usize> {
        self.shown().map(|(_, status)| status.state).counts().into_iter().collect()
    }

    /// Why a step is in its state. For one that has not begun, that is the steps that it waits for.
    pub fn reason_of(&self, status: &Status) -> String {
        if status.state != State::Waiting || !status.reason.is_empty() {
            return status.reason.clone();
        }
        let (mut awaited, mut seen, mut next) = (Vec::new(), HashSet::new(), vec![status]);
        while let Some(outline) = next.pop().and_then(|status| status.outline.as_ref()).filter(|_| awaited.len() <= 3) {
            let known = |name| self.steps.get_key_value(name);
            for (name, other) in
                outline.after.iter().filter_map(known).filter(|(_, other)| other.state.is_open()).take(1000)
            {
                if seen.insert(name) {
                    if other.is_chosen() { awaited.push(name.as_str()) } else { next.push(other) }
                }
            }
            match outline.group.as_ref().and_then(known).filter(|(_, group)| group.state == State::Waiting) {
                Some((name, group)) if !group.reason.is_empty() => return format!("with {name}, {}", group.reason),
                Some((name, group)) if seen.insert(name) => next.push(group),
                _ => {}
            }
        }
        match awaited.len() {
            0 => String::new(),
            1..=3 => format!("for {}", awaited.join(", ")),
            _ => format!("for {} and more", awaited[..3].join(", ")),
        }
    }
}

impl Status {
    fn enter(&mut self, at: Time, waiting: Option<String>) {
        let since = waiting.as_ref().map(|_| self.since.unwrap_or(at));
        self.pause(at);
        self.since = since;
        self.phases.push(Phase { start: at, end: None, waiting });
    }

    fn pause(&mut self, at: Time) {
        self.since = None;
        if let Some(phase) = self.phases.last_mut() {
            phase.end.get_or_insert(at);
        }
    }

    fn set_state(&mut self, state: State, reason: String) {
        (self.state, self.reason) = (state, reason);
    }

    pub fn is_chosen(&self) -> bool {
        self.outline.as_ref().is_some_and(|outline| !outline.relay && outline.kind != Kind::Junction)
    }

    pub fn seconds(&self, now: Time) -> Option<f64> {
        let end = if self.state == State::Running { now } else { self.ended? };
        Some((end - self.started?).num_milliseconds().max(0) as f64 / 1000.0)
    }
}
