//! What the summary of a load says about its SSTables.

use std::borrow::Cow;

use chrono::{DateTime, SecondsFormat, Utc};
use indicatif::{HumanBytes, HumanCount};
use lastword_batch::load::SstableReport;
use lastword_cassandra::table::Table;
use lastword_core::error::Result;
use serde::Serialize;

use crate::commands::output;

#[derive(Serialize)]
pub struct SstableSummary<'a> {
    folder: Cow<'a, str>,
    files: u64,
    bytes: u64,
    imported: bool,
    import_by: Option<DateTime<Utc>>,
    /// Any one of them imports the files. There are none unless files wait.
    commands: Vec<String>,
}

impl<'a> SstableSummary<'a> {
    /// `nodes` are the addresses in the configuration.
    pub fn new(report: &'a SstableReport, table: &Table, nodes: &[String]) -> Self {
        let SstableReport { files, bytes, import_by, imported, .. } = *report;
        let (folder, name, nodes) = (report.folder.to_string_lossy(), &table.name, nodes.join(","));
        let stream = vec!["sstableloader", "-d", &nodes, &folder];
        let import = vec!["nodetool", "import", "--copy-data", &name.keyspace, &name.table, &folder];
        let commands = [Some(stream), table.ring.has_all_on_every_node().then_some(import)].into_iter().flatten();
        let commands =
            commands.filter(|_| import_by.is_some()).filter_map(|words| shlex::try_join(words).ok()).collect();
        Self { folder, files: files as u64, bytes, imported, import_by, commands }
    }

    pub fn print(&self) -> Result<()> {
        let files = format!("SSTables: {}, {}", HumanCount(self.files), HumanBytes(self.bytes));
        let Some(import_by) = self.import_by.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)) else {
            let fate = if self.files > 0 { "imported, read back and removed" } else { "as none was needed" };
            return output::line(format_args!("{files}, {fate}."));
        };
        output::line(format_args!("{files}, in {}", self.folder))?;
        output::line(format_args!("\nThe table has not changed yet. Import the files by {import_by}, or never:"))?;
        for (command, before) in self.commands.iter().zip(["", "Or else, on every node:\n"]) {
            output::line(format_args!("{before}  {command}"))?;
        }
        output::line(
            "Those tools can exit with 0 after skipping a file. `lastword status` tells whether the files have arrived.",
        )
    }
}
