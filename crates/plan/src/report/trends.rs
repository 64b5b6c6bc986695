//! How long a run and its steps took, beside the runs before it.

use itertools::{Itertools, chain};
use serde::Serialize;

use super::clock::RunClock;
use crate::journal::{RunRecord, State};

#[derive(Serialize)]
pub struct Trends {
    runs: Vec<Run>,
    /// Those that have lost the most time come first.
    steps: Vec<Trend>,
}

#[derive(Serialize)]
struct Run {
    run: u64,
    date: String,
    state: State,
    seconds: f64,
    /// In per cent of the longest.
    height: f64,
}

#[derive(Serialize)]
struct Trend {
    name: String,
    seconds: f64,
    /// Of the earlier runs.
    median: f64,
    /// In per cent.
    change: i64,
    /// A line in a box of 120 by 20.
    points: String,
}

impl Trends {
    pub fn of(record: &RunRecord, earlier: &[RunRecord]) -> Self {
        let all = || chain!(earlier, [record]);
        let length = |record: &RunRecord| RunClock(record).seconds_at(record.touched);
        let longest = all().map(length).fold(0.001, f64::max);
        let runs = all().map(|record| Run {
            run: record.head.run,
            date: record.head.night.date.to_string(),
            state: record.state,
            seconds: length(record),
            height: (100.0 * length(record) / longest).round(),
        });
        let steps = record.shown().filter_map(|(name, _)| Trend::of(name, record, earlier));
        let steps = steps.sorted_by(|a, b| (b.seconds - b.median).total_cmp(&(a.seconds - a.median)));
        Self { runs: runs.collect(), steps: steps.collect() }
    }
}

impl Trend {
    /// Only attempts that ended well count.
    fn of(name: &str, record: &RunRecord, earlier: &[RunRecord]) -> Option<Self> {
        let took =
            |record: &RunRecord| record.steps.get(name).filter(|it| it.state == State::Done)?.seconds(record.touched);
        let (seconds, before) = (took(record)?, earlier.iter().filter_map(took).collect_vec());
        let median = *before.iter().sorted_by(|a, b| a.total_cmp(b)).nth(before.len() / 2)?;
        let all = || chain!(before.iter().copied(), [seconds]);
        let (longest, step) = (all().fold(0.001, f64::max), 120.0 / before.len() as f64);
        let point =
            |(took, index): (f64, u32)| format!("{:.1},{:.1}", f64::from(index) * step, 19.0 - 18.0 * took / longest);
        let change = (100.0 * (seconds - median) / median.max(0.001)).round() as i64;
        Some(Self { name: name.into(), seconds, median, change, points: all().zip(0..).map(point).join(" ") })
    }
}
