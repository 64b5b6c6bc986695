//! The summary with which a load ends.

use std::borrow::Cow;
use std::time::Duration;

use indexmap::IndexMap;
use indicatif::HumanCount;
use lastword_batch::compare::Samples;
use lastword_batch::load::LoadReport;
use lastword_batch::report_file::ReportFile;
use lastword_cassandra::table::Table;
use lastword_cassandra::write::follow::FollowerCounts;
use lastword_core::error::{Error, Result};
use lastword_core::model::{Outcome, show_date};
use serde::Serialize;

use super::loaded::{Loaded, unknowable};
use super::sstables::SstableSummary;
use crate::commands::output;
use crate::commands::summary::{self, JsonSummary, Summary, print_count};
use crate::commands::verify::Proof;

/// What a load has done to one table.
#[derive(Serialize)]
pub struct LoadSummary<'a> {
    /// It is not printed if the load has only one table.
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    /// The export time of a query.
    #[serde(skip_serializing_if = "Option::is_none")]
    as_of: Option<String>,
    #[serde(flatten)]
    summary: Summary,
    #[serde(rename = "mended")]
    corrected: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    statics: Option<StaticsSummary>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    followers: IndexMap<String, FollowerCounts>,
    dry_run: bool,
    rejects_file: Option<Cow<'a, str>>,
    swept_file: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<&'a Samples>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sstables: Option<SstableSummary<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verify: Option<&'a Proof>,
}

/// The partitions whose static columns were written, cleared by the sweep, or left in conflict.
#[derive(Serialize)]
struct StaticsSummary {
    written: u64,
    swept: u64,
    conflict: u64,
}

#[derive(Serialize)]
struct SeveralTables<'a> {
    tables: &'a [LoadSummary<'a>],
}

impl<'a> LoadSummary<'a> {
    pub fn new(
        table: &Table,
        report: &'a LoadReport,
        verify: Option<&'a Proof>,
        loaded: &Loaded,
        is_query: bool,
        dry_run: bool,
    ) -> Self {
        Self {
            table: Some(table.name.to_string()),
            as_of: loaded.time.filter(|_| is_query).map(show_date),
            summary: Summary::new(
                report.totals.counts,
                &unknowable(table, report),
                report.totals.swept,
                loaded.requests,
            ),
            corrected: loaded.time.map(|_| report.totals.corrected),
            statics: report.statics.map(|totals| StaticsSummary {
                written: totals.counts[Outcome::Written] + totals.counts[Outcome::Repaired],
                swept: totals.swept,
                conflict: totals.counts[Outcome::Conflict] + totals.unswept,
            }),
            followers: report.followers.iter().cloned().collect(),
            dry_run,
            rejects_file: report.rejected.file.as_ref().map(|path| path.to_string_lossy()),
            swept_file: report.swept_file.as_ref().map(|path| path.to_string_lossy()),
            samples: dry_run.then_some(&report.samples),
            sstables: report
                .sstables
                .as_ref()
                .map(|files| SstableSummary::new(files, table, &loaded.config.cassandra.nodes)),
            verify,
        }
    }

    fn print(&self, took: Duration) -> Result<()> {
        self.table.iter().try_for_each(output::line)?;
        self.as_of.as_deref().map_or(Ok(()), summary::print_time)?;
        self.summary.print(self.corrected, took)?;
        if let Some(StaticsSummary { written, swept, conflict }) = self.statics {
            output::line("The static columns, by partition:")?;
            let counts = [("  written", written), ("  swept", swept), ("  conflict", conflict)];
            let shown = counts.into_iter().enumerate().filter(|(index, (_, count))| *index == 0 || *count > 0);
            shown.into_iter().try_for_each(|(_, (name, count))| print_count(name, count))?;
        }
        for (name, FollowerCounts { written, deleted }) in &self.followers {
            output::line(format_args!("{name}: {} written, {} deleted", HumanCount(*written), HumanCount(*deleted)))?;
        }
        if let Some(path) = &self.swept_file {
            let rows = if self.dry_run { "rows that would be swept" } else { "rows of the sweep" };
            output::line(format_args!("The {rows} are listed in {path}"))?;
        }
        self.samples.map_or(Ok(()), summary::print_samples)?;
        self.sstables.as_ref().map_or(Ok(()), SstableSummary::print)?;
        self.verify.map_or(Ok(()), Proof::print)
    }
}

/// The file has the same form for any number of tables.
pub fn to_file(file: &ReportFile, tables: &[LoadSummary<'_>], took: Duration, ended: &Result<()>) -> Result<()> {
    let summary = JsonSummary::new(SeveralTables { tables }, took).ended(ended);
    file.write(&(serde_json::to_string(&summary).map_err(Error::internal)? + "\n"))
}

pub fn all(mut summaries: Vec<LoadSummary<'_>>, json: bool, took: Duration, ended: &Result<()>) -> Result<()> {
    if let [only] = summaries.as_mut_slice() {
        only.table = None;
    }
    match summaries.as_slice() {
        [] => return Ok(()),
        [only] if json => return output::json(&JsonSummary::new(only, took).ended(ended)),
        tables if json => return output::json(&JsonSummary::new(SeveralTables { tables }, took).ended(ended)),
        _ => {}
    }
    for (index, summary) in summaries.iter().enumerate() {
        if index > 0 {
            output::line("")?;
        }
        summary.print(took)?;
    }
    if summaries.iter().any(|summary| summary.dry_run) {
        output::line("\nThis was a dry run: nothing was written.")?;
    }
    Ok(())
}
