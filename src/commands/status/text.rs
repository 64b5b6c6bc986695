//! The status as lines for a terminal.

use itertools::Itertools;

use super::{Health, LoadStatus, StatusReport, TableStatus, words};

/// The verdict, and a line for each table.
pub fn overview(report: &StatusReport) -> String {
    let width = report.tables.iter().map(|table| table.table.len()).max().unwrap_or(0);
    let mut lines = vec![words::headline(report), String::new()];
    for table in report.worst_first() {
        lines.push(format!("{:<9}{:<width$}  {}", label(table.health), table.table, words::summary(table)));
    }
    lines.extend([String::new(), "`lastword status KS.T` shows all about a table.".into()]);
    printable(&lines)
}

/// The verdict, and all about each table.
pub fn in_full(report: &StatusReport) -> String {
    let mut lines = vec![words::headline(report)];
    for table in report.worst_first() {
        lines.extend([String::new(), table.table.clone()]);
        lines.extend(details(table).into_iter().map(|(label, text)| format!("  {label:<14}{text}")));
    }
    printable(&lines)
}

fn details(table: &TableStatus) -> Vec<(&'static str, String)> {
    let mut details = Vec::new();
    for finding in &table.findings {
        let label = if finding.code == "fault" { "ERROR" } else { label(finding.health) };
        details.push((label, finding.message.clone()));
    }
    details.extend(words::facts(table));
    if table.loads.is_empty() && table.faults.is_empty() && table.follows.is_none() {
        details.push(("loads", "none".into()));
    }
    for (index, load) in table.loads.iter().enumerate() {
        details.push((if index == 0 { "loads" } else { "" }, describe(load)));
        details.extend(load.record.error.as_ref().map(|error| ("", format!("  {error}"))));
    }
    details
}

fn describe(LoadStatus { record, state, .. }: &LoadStatus) -> String {
    let details = [
        Some(words::rows(record)).filter(|rows| !rows.is_empty()),
        record.seconds().map(|seconds| format!("{seconds:.1} s")),
        record.as_of.map(|as_of| format!("as of {}", words::time(as_of))),
        Some(words::input(record)),
    ];
    format!("{}  {:<12}  {}", words::time(record.started), state.label(), details.into_iter().flatten().join(", "))
}

fn label(health: Health) -> &'static str {
    match health {
        Health::Ok => "ok",
        Health::Warning => "WARNING",
        Health::Trouble => "TROUBLE",
    }
}

/// A file's name or an error may hold characters that a terminal would obey.
fn printable(lines: &[String]) -> String {
    lines.iter().map(|line| line.replace(char::is_control, " ")).join("\n")
}
