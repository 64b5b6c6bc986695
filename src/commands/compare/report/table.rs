//! The table of figures, a strategy to a column.

use std::fmt::{self, Display};

use serde::Serialize;

use super::BenchmarkReport;
use super::figures::Figures;
use super::numbers::{count, time};
use crate::commands::compare::judge::Percentiles;

/// A titled group of rows in the table.
#[derive(Serialize)]
pub struct TableSection {
    title: &'static str,
    lines: Vec<TableRow>,
}

#[derive(Serialize)]
struct TableRow {
    label: &'static str,
    cells: Vec<String>,
    /// Whether anything but zero is a problem.
    faults: bool,
}

impl BenchmarkReport {
    pub(super) fn sections(&self) -> Vec<TableSection> {
        let line = |label, cell: fn(&Figures) -> String| TableRow {
            label,
            cells: self.strategies.iter().map(cell).collect(),
            faults: false,
        };
        let faults = |label, cell| TableRow { faults: true, ..line(label, cell) };
        let section = |title, lines| TableSection { title, lines };
        vec![
            section(
                "Correctness",
                vec![
                    faults("rows wrong at the end", |f| count(f.verdict.wrong_rows)),
                    faults("reads that went back in time", |f| count(f.verdict.backward_reads)),
                    faults("changes that never showed", |f| count(f.verdict.never_shown)),
                ],
            ),
            section(
                "Freshness",
                vec![
                    line("time to show, p50", |f| part(f.verdict.delay_ms, |spread| spread.p50)),
                    line("time to show, p99", |f| part(f.verdict.delay_ms, |spread| spread.p99)),
                    line("time to show, worst", |f| part(f.verdict.delay_ms, |spread| spread.worst)),
                    line("stale reads", |f| {
                        format!("{:.1}%", 100.0 * f.verdict.stale_reads as f64 / f.verdict.reads.max(1) as f64)
                    }),
                    line("changes shown during the load", |f| {
                        format!("{} of {}", f.verdict.while_loading.shown, f.verdict.while_loading.sent)
                    }),
                ],
            ),
            section(
                "Speed",
                vec![
                    line("first load, rows/s", |f| count(f.first_load.per_second)),
                    line("nightly load, rows/s", |f| count(f.load.per_second)),
                    line("paced stream, changes/s", |f| count(f.stream.per_second)),
                    line("backlog, changes/s", |f| count(f.backlog.per_second)),
                    line("read latency, p50", |f| part(f.verdict.read_ms, |spread| spread.p50)),
                    line("read latency, p99", |f| part(f.verdict.read_ms, |spread| spread.p99)),
                ],
            ),
            section(
                "Cost",
                vec![
                    line("requests of the nightly load", |f| count(f.load.requests)),
                    line("requests of the stream", |f| count(f.stream.requests)),
                    line("rows stored", |f| count(f.rows_stored)),
                ],
            ),
        ]
    }
}

fn part(spread: Option<Percentiles>, pick: fn(Percentiles) -> f64) -> String {
    spread.map(pick).map_or_else(|| "-".into(), time)
}

impl Display for BenchmarkReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sections = self.sections();
        let lines = || sections.iter().flat_map(|section| &section.lines);
        let names: Vec<String> = self.strategies.iter().map(|figures| figures.strategy.into()).collect();
        let left = lines().map(|line| line.label.len()).max().unwrap_or(0);
        let width = lines().flat_map(|line| &line.cells).chain(&names).map(String::len).max().unwrap_or(0);
        let row = |label: &str, cells: &[String]| {
            cells.iter().fold(format!("  {label:<left$}"), |row, cell| format!("{row}  {cell:>width$}"))
        };
        writeln!(out, "{}", row("", &names))?;
        for section in &sections {
            writeln!(out, "{}", section.title)?;
            section.lines.iter().try_for_each(|line| writeln!(out, "{}", row(line.label, &line.cells)))?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(out, "\n{warning}"))?;
        write!(out, "\n{}", self.recommendation.summary)?;
        self.recommendation.notes.iter().try_for_each(|note| write!(out, "\n  {}: {}", note.strategy, note.text))
    }
}
