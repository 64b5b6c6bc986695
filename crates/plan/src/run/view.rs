//! Shows a run on standard error: a line for each thing that happens, and on a terminal, what is under way.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use crate::graph::Kind;
use crate::journal::{Event, Line, RunRecord, State, Status, Watcher};

const MOST_LISTED: usize = 12;

/// Draws nothing unless standard error is a terminal.
static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub fn say(text: impl Display) {
    // One write, and a closed pipe is no reason to stop a night.
    let line = format!("{text}\n");
    let _ = SCREEN.suspend(|| std::io::stderr().write_all(line.as_bytes()));
}

pub fn warn(text: impl Display) {
    say(format_args!("warning: {text}"));
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..60.0 => format!("{seconds:.1}s"),
        _ => humantime::format_duration(Duration::from_secs(seconds as u64)).to_string(),
    }
}

struct View {
    /// Stands before each line, when several runs share the screen.
    label: String,
    bar: ProgressBar,
    /// Running steps come first.
    busy: BTreeMap<(State, String), String>,
    /// The groups of which a member has failed in this pass.
    failing_groups: HashSet<String>,
}

pub fn watcher(label: String) -> Watcher {
    let style =
        ProgressStyle::with_template("{spinner} {prefix}{pos} of {len} steps have ended, {elapsed_precise}{msg}");
    let bar = ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let bar = SCREEN.add(bar.with_prefix(label.clone()).with_finish(ProgressFinish::AndClear));
    if !SCREEN.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    let mut view = View { label, bar, busy: BTreeMap::new(), failing_groups: HashSet::new() };
    Box::new(move |line, record| view.follow(line, record))
}

fn group_of(status: &Status) -> Option<&String> {
    status.outline.as_ref()?.group.as_ref()
}

impl View {
    fn follow(&mut self, Line { at, event }: &Line, record: &RunRecord) {
        let kind =
            |step: &str| record.steps.get(step).and_then(|status| status.outline.as_ref()).map(|outline| outline.kind);
        let works = |step: &str| matches!(kind(step), Some(Kind::Work | Kind::Shard));
        let (step, state, detail) = match event {
            Event::Resumed => {
                self.failing_groups.clear();
                return self.bar.update(|bar| {
                    bar.set_pos(0);
                    bar.set_len(0);
                });
            }
            Event::Closed { .. } => return self.bar.finish_and_clear(),
            Event::Planned { steps, .. } => {
                let left = |name: &str| record.steps.get(name).is_none_or(|status| !status.state.is_finished());
                let new = steps
                    .iter()
                    .filter(|step| !step.relay && matches!(step.kind, Kind::Work | Kind::Shard) && left(&step.name));
                return self.bar.set_length(self.bar.length().unwrap_or(0) + new.count() as u64);
            }
            Event::Waiting { step, reason, .. } => (step, State::Waiting, reason.clone()),
            Event::Started { step, attempt: 1 } if works(step) => (step, State::Running, String::new()),
            Event::Started { step, attempt } if works(step) => (step, State::Running, format!("attempt {attempt}")),
            Event::Started { step, .. } => return self.list(step, None),
            Event::Ended { step, state, reason, .. } => {
                self.bar.inc(works(step).into());
                let started = record.steps.get(step).filter(|status| status.state == State::Running);
                let took = started.and_then(|status| status.seconds(*at)).map(seconds);
                (step, *state, took.iter().chain([reason]).filter(|part| !part.is_empty()).join(", "))
            }
            _ => return,
        };
        self.list(step, state.is_open().then(|| (state, detail.clone())));
        if state == State::Failed {
            self.failing_groups.extend(record.steps.get(step).and_then(group_of).cloned());
        }
        let queued = matches!(event, Event::Waiting { queued: true, .. });
        // The end of a group is not printed if it only repeats what its members have shown.
        let own = || state == State::Skipped || (state == State::Failed && !self.has_failed_member(step, record));
        let echo = !works(step) && !state.is_open() && !own();
        if !(queued || echo || (state == State::Running && !SCREEN.is_hidden())) {
            let time = at.with_timezone(&record.head.night.zone).format("%T");
            say(format!("{time} {}{:<9} {step}  {detail}", self.label, state.word()).trim_end());
        }
    }

    fn has_failed_member(&self, group: &String, record: &RunRecord) -> bool {
        let is_failed_member = |status: &Status| status.state == State::Failed && group_of(status) == Some(group);
        // The lines of other workers are only in the record.
        self.failing_groups.contains(group) || (record.has_workers && record.steps.values().any(is_failed_member))
    }

    fn list(&mut self, step: &str, busy: Option<(State, String)>) {
        if SCREEN.is_hidden() {
            return;
        }
        for state in [State::Running, State::Waiting] {
            self.busy.remove(&(state, step.into()));
        }
        self.busy.extend(busy.map(|(state, detail)| ((state, step.into()), detail)));
        let mut lines = self
            .busy
            .iter()
            .take(MOST_LISTED)
            .map(|((state, step), detail)| format!("\n  {:<9} {step}  {detail}", state.word()));
        let more = self.busy.len().checked_sub(MOST_LISTED + 1).map(|more| format!("\n  and {} more", more + 1));
        self.bar.set_message(lines.join("") + &more.unwrap_or_default());
    }
}
