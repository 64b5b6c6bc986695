//! The recommendation. It follows from the figures and from what each strategy needs, never from a name.

use itertools::Itertools;
use serde::Serialize;

use super::figures::Figures;
use super::numbers::{count, time};

/// A p99 is as good as the best if it is within this factor of it, or below this many milliseconds.
const AS_FRESH: (f64, f64) = (3.0, 1000.0);
/// A speed is as good as the best if it reaches this part of it: two runs can differ by that much.
const AS_FAST: f64 = 0.75;

/// The recommended strategy, with the reasons.
#[derive(Debug, Serialize)]
pub struct Advice {
    pub strategy: Option<&'static str>,
    pub summary: String,
    pub notes: Vec<Note>,
}

/// What the recommendation says about one of the other strategies.
#[derive(Debug, Serialize)]
pub struct Note {
    pub strategy: &'static str,
    pub text: String,
}

pub fn advise(all: &[Figures]) -> Advice {
    let choice = choose(all);
    let summary = choice.map_or_else(
        || "None of these strategies is recommended: none is safe.".into(),
        |choice| format!("Choose {}. {}", choice.strategy, describe(choice, None)),
    );
    let others = all.iter().filter(|each| choice.is_none_or(|choice| choice.strategy != each.strategy));
    let notes = others.map(|each| Note { strategy: each.strategy, text: describe(each, choice) }).collect();
    Advice { strategy: choice.map(|choice| choice.strategy), summary, notes }
}

/// Narrows the strategies down in this order: correct final rows, no read going back in time, freshness, speed, and
/// finally the fewest extra columns and requests.
fn choose(all: &[Figures]) -> Option<&Figures> {
    let mut left = all.iter().filter(|each| each.verdict.wrong_rows == 0 && each.needs.guards_order).collect_vec();
    if left.iter().any(|each| each.verdict.backward_reads == 0) {
        left.retain(|each| each.verdict.backward_reads == 0);
    }
    let freshest = left.iter().map(|each| p99(each)).reduce(f64::min)?;
    left.retain(|each| p99(each) <= (freshest * AS_FRESH.0).max(AS_FRESH.1));
    let speed = |each: &Figures| (each.load.per_second as f64 * each.backlog.per_second as f64).sqrt();
    let fastest = left.iter().map(|each| speed(each)).reduce(f64::max)?;
    left.retain(|each| speed(each) >= fastest * AS_FAST);
    left.into_iter().min_by_key(|each| (each.needs.extra_columns, each.load.requests + each.stream.requests))
}

fn p99(figures: &Figures) -> f64 {
    figures.verdict.delay_ms.map_or(f64::INFINITY, |delay| delay.p99)
}

/// What a strategy did, and what it offers that `choice` does not.
fn describe(figures: &Figures, choice: Option<&Figures>) -> String {
    let (verdict, needs) = (&figures.verdict, figures.needs);
    if verdict.wrong_rows > 0 {
        return format!("Not safe: of its rows, {} ended the night wrong.", count(verdict.wrong_rows));
    }
    if !needs.guards_order {
        return "Not safe: its rows ended this night right only because later changes overwrote the late file.".into();
    }
    let mut sentences = vec![match verdict.backward_reads {
        0 => "Every row was right at the end, and no read went back in time.".into(),
        reads => format!("Every row was right at the end, but {} of the reads went back in time.", count(reads)),
    }];
    let (load, backlog) = (count(figures.load.per_second), count(figures.backlog.per_second));
    sentences.extend(verdict.delay_ms.map(|delay| format!("99% of changes showed within {}.", time(delay.p99))));
    sentences.push(format!("It loaded {load} rows a second, and caught up at {backlog} changes a second."));
    if needs.extra_columns > 0 {
        sentences.push(format!("The table needs {} more columns.", needs.extra_columns));
    }
    if let Some(choice) = choice {
        if choice.needs.dates && !needs.dates {
            sentences.push("Consider it if your records have no dates.".into());
        }
        if needs.counts_stale && !choice.needs.counts_stale {
            sentences.push("Consider it if stale records must be counted.".into());
        }
    }
    sentences.join(" ")
}
