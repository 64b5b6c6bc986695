//! What `lastword erase` prints. It never shows a key.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use indicatif::HumanCount;
use itertools::Itertools;
use lastword_batch::erase::{Erased, ScrubbedFile};
use lastword_cassandra::table::Table;
use lastword_cassandra::table::erasures::{Decree, Erasure};
use lastword_cassandra::table::imports::PendingImport;
use lastword_core::error::Result;
use lastword_core::model::{ColumnKind, show_date};
use serde::Serialize;
use serde_json::json;

use crate::commands::output;
use crate::commands::summary::{JsonSummary, print_count};

pub struct Printer {
    pub json: bool,
    pub started: Instant,
}

#[derive(Serialize)]
struct ErasedSummary<'a> {
    #[serde(flatten)]
    report: &'a Erased,
    copies: &'a [String],
}

impl Printer {
    pub fn erased(
        &self,
        report: &Erased,
        tables: &[Arc<Table>],
        folder: &Path,
        waiting: Option<&PendingImport>,
        ended: &Result<()>,
    ) -> Result<()> {
        let mut copies = copies(report, tables, folder);
        copies.extend(
            waiting.map(|note| format!("the SSTables of {}, which wait for their import", show_date(note.written))),
        );
        if report.unknown > 0 {
            tracing::warn!(
                "keys that had no row: {}. They are erased all the same, but a row whose key is written another way \
                 stays. Check blanks, letter case, zones and a decimal's digits with `lastword get`",
                HumanCount(report.unknown)
            );
        }
        if self.json {
            return output::json(
                &JsonSummary::new(ErasedSummary { report, copies: &copies }, self.started.elapsed()).ended(ended),
            );
        }
        print_count("keys", report.keys)?;
        print_count("  recorded", report.recorded)?;
        print_count("  removed", report.removed)?;
        for ScrubbedFile { path, removed, .. } in report.files.iter().filter(|file| file.removed > 0) {
            output::line(format_args!("Lines removed from {}: {}", path.display(), HumanCount(*removed)))?;
        }
        output::line("\nCopies may remain in:")?;
        copies.iter().try_for_each(|copy| output::line(format_args!("  - {copy}")))
    }

    pub fn lifted(&self, keys: u64, lifted: u64) -> Result<()> {
        if lifted < keys {
            tracing::warn!("keys that were not erased: {}; check how they are written", HumanCount(keys - lifted));
        }
        if self.json {
            return output::json(&JsonSummary::new(json!({"keys": keys, "lifted": lifted}), self.started.elapsed()));
        }
        print_count("keys", keys)?;
        print_count("  lifted", lifted)?;
        output::line(
            "\nTheir rows come back with their next change, or with a snapshot whose --as-of is later than now.",
        )
    }

    /// `erased` is how many keys are erased now.
    pub fn list(&self, log: &[Erasure], erased: u64) -> Result<()> {
        if self.json {
            let entry = |it: &Erasure| json!({"at": show_date(it.at), "decree": it.decree, "keys": it.keys, "reason": it.reason});
            let list = json!({"erased": erased, "log": log.iter().map(entry).collect_vec()});
            return output::json(&JsonSummary::new(list, self.started.elapsed()));
        }
        for Erasure { decree, at, reason, keys } in log {
            let verb = if *decree == Decree::Erased { "erased" } else { "lifted" };
            output::line(format_args!("{}  {verb} {:>9}  {reason}", show_date(*at), HumanCount(*keys).to_string()))?;
        }
        print_count("erased now", erased)
    }
}

/// The places that lastword knows of, and cannot scrub.
fn copies(report: &Erased, tables: &[Arc<Table>], folder: &Path) -> Vec<String> {
    let streams = || tables.iter().flat_map(|table| &table.settings.stream);
    let topics = streams().flat_map(|stream| stream.topics.iter().cloned().chain(stream.dead_letter_topics())).unique();
    let mut copies =
        topics.map(|topic| format!("the topic {topic}, until its retention or compaction removes them")).collect_vec();
    for ScrubbedFile { path, unreadable, .. } in report.files.iter().filter(|file| file.unreadable > 0) {
        copies.push(format!("{}, where the key cannot be read in {unreadable} of the lines", path.display()));
    }
    if tables[0].layout.all_columns.iter().any(|column| column.kind == ColumnKind::Static) {
        copies.push("the static columns of a partition that has other rows, until a load with --sweep".to_owned());
    }
    let grace = tables[0].shape.gc_grace_seconds;
    copies.extend([
        format!("rejected and swept rows outside the folder {}; run this again with each --rejects", folder.display()),
        "the source, its exports, and files of `lastword export` or `verify --differences`".to_owned(),
        format!("Cassandra's backups, and its files until they are compacted after gc_grace_seconds ({grace})"),
    ]);
    copies
}
