//! `verify`: the merge of a snapshot with its table, with no writes.
//!
//! The table may be newer than the file, and a delete leaves no trace that a scan can see. So the keys that differ are
//! saved, the topic is read after the scan, and only then is each key judged.

pub mod args;
mod evidence;
mod mismatch;
mod topic;

use std::path::PathBuf;
use std::sync::Arc;

use futures::TryStreamExt;
use lastword_batch::compare::{KeyPair, Merge, Samples};
use lastword_batch::input::Inputs;
use lastword_batch::load::{Staging, StagingOptions, progress};
use lastword_batch::rejects::RejectsReport;
use lastword_batch::stage::{Entry, Group, JsonLinesFile, Sorted, Sorter, Staged};
use lastword_cassandra::merge::WinningRow;
use lastword_cassandra::ring::{Slices, across, lanes};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::marks::LoadedMark;
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_cassandra::table::{Table, contract, data_loss, watermark};
use lastword_core::config::Config;
use lastword_core::error::{Error, Result};
use lastword_core::model::now;
use lastword_stream::decode::AddedColumns;
use serde::Serialize;
use tokio::task::block_in_place;

use self::evidence::Evidence;
use self::mismatch::{Mismatch, MismatchKind};

/// The options of `verify`.
pub struct VerifyOptions {
    pub staging: StagingOptions,
    pub time: i64,
    /// Whether the input has every key.
    pub whole: bool,
    pub differences: Option<PathBuf>,
}

/// The counts that `verify` reports.
#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub read: u64,
    pub equal: u64,
    pub newer: u64,
    pub different: u64,
    pub missing: u64,
    pub extra: Option<u64>,
    pub unknown: u64,
    pub superseded: u64,
    pub rejected: u64,
    pub samples: Samples,
}

impl Verification {
    pub fn is_clean(&self) -> bool {
        self.different + self.missing + self.extra.unwrap_or(0) + self.unknown + self.rejected == 0
    }
}

/// Compares the input with the table. The rejected rows are reported even if that fails.
pub async fn verify(
    config: &Config,
    store: &Arc<Store>,
    table: &Arc<Table>,
    inputs: &Inputs,
    options: &VerifyOptions,
) -> (RejectsReport, Result<Verification>) {
    let staging = Staging::new(table, &options.staging);
    let verified = Verify { config, store, table, options }.run(&staging, inputs).await;
    match staging.rejects.report() {
        Ok(rejected) => (rejected, verified),
        Err(error) => (RejectsReport::default(), verified.and(Err(error))),
    }
}

struct Verify<'a> {
    config: &'a Config,
    store: &'a Arc<Store>,
    table: &'a Arc<Table>,
    options: &'a VerifyOptions,
}

impl Verify<'_> {
    async fn run(&self, staging: &Staging<'_>, inputs: &Inputs) -> Result<Verification> {
        let Self { config, store, table, options } = *self;
        let recorded = contract::recorded(store, table).await?;
        let cut = staging.cut(options.time)?;
        let (staged, stage_counts) = staging.stage(inputs, Slices::ALL, Some(cut))?;
        staging.check(store, &stage_counts).await?;
        let differences_file = options.differences.as_deref().map(JsonLinesFile::at).transpose()?;

        let extra = options.whole.then_some(0);
        let mut found = Verification {
            read: stage_counts.read,
            rejected: staging.rejects.count(),
            extra,
            ..Verification::default()
        };
        let began = now();
        let mismatches = self.scan(staged, began, &mut found).await?;
        data_loss::check(store, table).await?;
        if mismatches.entries > 0 {
            let (loaded, timely) = match recorded {
                Some(_) => {
                    (LoadedMark::read(store, table).await?, watermark::read(store, table, &table.generation).await?)
                }
                None => (None, None),
            };
            let reach = RaisedVersions::highest_up_to(store, table, cut).await?;
            let mut topics = Vec::new();
            for topic in table.settings.stream.iter().flat_map(|stream| &stream.topics) {
                topics.push((topic.as_str(), AddedColumns::read(store, table, topic).await?));
            }
            block_in_place(|| {
                let (changes, complete) = topic::changes_since(config, table, topics, cut, &options.staging.limits)?;
                // Where no stream has ever written, only a load can explain a version.
                let complete =
                    complete || (table.settings.stream.is_none() && recorded.is_some_and(|terms| !terms.has_stream()));
                let evidence = Evidence { table, cut, reach, loaded, timely, complete, began };
                self.judge(&mismatches, &changes, &evidence, differences_file.as_ref(), &mut found)?;
                if found.unknown > 0 {
                    let (count, cause) = (found.unknown, why_unknown(&evidence));
                    tracing::warn!(
                        "cannot tell whether {count} of the rows are right: they have changed since TIME, and {cause}"
                    );
                }
                Ok::<_, Error>(())
            })?;
        }
        if let Some(file) = differences_file {
            file.sync()?;
        }
        Ok(found)
    }

    /// Counts the keys that are equal, and returns the others.
    async fn scan(&self, staged: Staged, began: i64, found: &mut Verification) -> Result<Sorted<Mismatch>> {
        let (limits, whole) = (&self.options.staging.limits, self.options.whole);
        let (spans, bar) = (Slices::ALL.spans(staged.entries()), progress::rows("comparing", staged.entries()));
        let mismatches = Sorter::new(self.table.layout.clone(), limits, lanes(&self.table.ring))?;
        let shared = Arc::new((Merge::new(self.store, self.table, staged, limits), mismatches, bar));
        let mut scanned = across(spans, &self.table.ring, |span| {
            let (shared, store) = (shared.clone(), self.store.clone());
            async move {
                let (merge, mismatches, bar) = &*shared;
                let (mut mismatches, mut equal, mut superseded) = (mismatches.sort_buffer(), 0, 0);
                let mut take = |KeyPair { token, mut group, rows, .. }| {
                    if group.as_ref().map_or(!whole, Group::is_only_rejected) {
                        return Ok(());
                    }
                    superseded += group.as_ref().map_or(0, |group| group.superseded);
                    if let Some(group) = &mut group {
                        group.flatten();
                    }
                    let record = group.as_ref().map(|group| &group.winner.record);
                    match Mismatch::of(&merge.table, token, record, WinningRow::of(&merge.table, &rows), began) {
                        Some(mismatch) => mismatches.push(&mismatch)?,
                        None => equal += u64::from(record.is_some()),
                    }
                    Ok(())
                };
                // Between two pages, a load may move a key's content from its second row to its first.
                let (layout, mut at_page_end) = (&merge.table.layout, Vec::new());
                let each = |pair: KeyPair| {
                    if pair.ends_page && layout.own.channel.is_some() {
                        at_page_end.push(pair);
                        return Ok(());
                    }
                    take(pair)
                };
                merge.pairs(&span, each).await?;
                for pair in at_page_end {
                    let rows = store.rows(layout, &pair.rows[0].key).await?;
                    block_in_place(|| take(KeyPair { rows, ..pair }))?;
                }
                bar.inc(equal + superseded);
                Ok((equal, superseded))
            }
        });
        while let Some((_, (equal, superseded))) = scanned.try_next().await? {
            found.equal += equal;
            found.superseded += superseded;
        }
        block_in_place(|| shared.1.finish())
    }

    fn judge(
        &self,
        mismatches: &Sorted<Mismatch>,
        changes: &Sorted<Entry>,
        evidence: &Evidence<'_>,
        differences_file: Option<&JsonLinesFile>,
        found: &mut Verification,
    ) -> Result<()> {
        let layout = &self.table.layout;
        let mut changes = changes.read(&Slices::ALL)?.peekable();
        for mismatch in mismatches.read(&Slices::ALL)? {
            let mut mismatch = mismatch?;
            let (token, key) = (mismatch.token, mismatch.key.clone());
            let order = |change: &Entry| layout.order_on_ring((change.token, &change.record.cells), (token, &key));
            while let Some(change) =
                changes.next_if(|next| !next.as_ref().is_ok_and(|next| order(next).is_gt())).transpose()?
            {
                if order(&change).is_eq() {
                    mismatch.apply_stream_record(layout, &change.record, evidence);
                }
            }
            let verdict = mismatch.judge(evidence);
            let count = match verdict {
                MismatchKind::Newer => &mut found.newer,
                MismatchKind::Different => &mut found.different,
                MismatchKind::Missing => &mut found.missing,
                MismatchKind::Unknown => &mut found.unknown,
                MismatchKind::Extra => found.extra.get_or_insert(0),
            };
            *count += 1;
            if verdict != MismatchKind::Newer {
                found.samples.offer(
                    verdict.name(),
                    layout,
                    &mismatch.key,
                    mismatch.columns.iter().map(|column| column.index),
                )?;
                if let Some(differences_file) = differences_file {
                    differences_file.add(&mismatch.to_line(verdict, layout).map_err(Error::internal)?)?;
                }
            }
        }
        Ok(())
    }
}

fn why_unknown(evidence: &Evidence<'_>) -> &'static str {
    match (evidence.complete, &evidence.table.settings.stream) {
        (true, _) => "their write times may be a load's or another client's. Verify against a later export",
        (false, Some(_)) => "the topic no longer reaches back that far. Verify against a later export",
        (false, None) => {
            "these settings name no topic that could explain it. Add the table's stream section if it has one, or \
             verify against a later export"
        }
    }
}
