//! What the template shows, with every text worded already.

use axum::http::StatusCode;
use serde::Serialize;

use super::lookup::Lookup;
use crate::commands::serve::problem::Problem;
use crate::commands::status::{Finding, Health, LoadStatus, StatusReport, TableStatus, words};

#[derive(Default, Serialize)]
pub struct PageView<'a> {
    pub health: Health,
    pub headline: String,
    /// When the status was found out, if it was.
    pub at: Option<String>,
    /// What is wrong with the request.
    pub notice: Option<String>,
    pub refreshes: bool,
    pub lines: Vec<Line<'a>>,
    pub table: Option<TableView<'a>>,
    pub lookup: Option<Lookup>,
}

/// A table in the overview.
#[derive(Serialize)]
pub struct Line<'a> {
    name: &'a str,
    health: Health,
    summary: String,
}

#[derive(Serialize)]
pub struct TableView<'a> {
    name: &'a str,
    health: Health,
    findings: &'a [Finding],
    facts: Vec<(&'static str, String)>,
    loads: Vec<LoadView<'a>>,
}

#[derive(Serialize)]
struct LoadView<'a> {
    started: String,
    state: &'static str,
    health: Health,
    took: String,
    rows: String,
    error: Option<&'a str>,
    as_of: String,
    input: String,
}

impl<'a> PageView<'a> {
    pub fn overview(report: &'a StatusReport) -> Self {
        let line =
            |table: &'a TableStatus| Line { name: &table.table, health: table.health, summary: words::summary(table) };
        Self { lines: report.worst_first().map(line).collect(), ..Self::verdict(report) }
    }

    pub fn of_table(report: &StatusReport, table: &'a TableStatus, lookup: Option<Lookup>) -> Self {
        let table = TableView {
            name: &table.table,
            health: table.health,
            findings: &table.findings,
            facts: words::facts(table),
            loads: table.loads.iter().map(LoadView::of).collect(),
        };
        Self { table: Some(table), lookup, ..Self::verdict(report) }
    }

    /// A page that tells nothing of the tables, so it may go to a client that has been refused.
    pub fn of_problem(problem: &Problem) -> Self {
        let (headline, notice) = match problem.status {
            StatusCode::UNAUTHORIZED => {
                ("The token is missing or wrong", "Reload, and log in with any name and the token as the password.")
            }
            _ => ("The status cannot be shown", problem.message.as_str()),
        };
        Self {
            health: Health::Trouble,
            headline: headline.into(),
            notice: Some(notice.into()),
            // A request that is wrong stays wrong, and a browser would ask for the token each time.
            refreshes: problem.status.is_server_error(),
            ..Self::default()
        }
    }

    fn verdict(report: &StatusReport) -> Self {
        let (headline, at) = (words::headline(report), Some(words::time(report.at)));
        Self { health: report.health, headline, at, refreshes: true, ..Self::default() }
    }
}

impl<'a> LoadView<'a> {
    fn of(LoadStatus { record, state, .. }: &'a LoadStatus) -> Self {
        Self {
            started: words::time(record.started),
            state: state.label(),
            health: state.health(),
            took: record.seconds().map(|seconds| format!("{seconds:.1} s")).unwrap_or_default(),
            rows: words::rows(record),
            error: record.error.as_deref(),
            as_of: record.as_of.map(words::time).unwrap_or_default(),
            input: words::input(record),
        }
    }
}
