//! `verify`: the merge of a snapshot with its table, with no writes.
//!
//! The table may be newer than the file, and a delete leaves no trace that a scan can see. So the keys that differ are
//! saved, the topic is read after the scan, and only then is each key judged.

mod after_load;
pub mod args;
mod evidence;
mod followers;
mod mismatch;
mod orphans;
mod print;
mod topic;
mod verdicts;

use std::path::PathBuf;
use std::sync::Arc;

use futures::TryStreamExt;
use lastword_batch::compare::{KeyPair, Merge, Samples};
use lastword_batch::input::Inputs;
use lastword_batch::load::{Staging, StagingOptions, progress};
use lastword_batch::rejects::RejectsReport;
use lastword_batch::stage::{Entry, Group, JsonLinesFile, Sorted, Sorter, Staged};
use lastword_cassandra::merge::WinningRow;
use lastword_cassandra::ring::{Shard, Slices, across, lanes};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::marks::LoadedMark;
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_cassandra::table::state::TableState;
use lastword_cassandra::table::{Table, contract, data_loss, watermark};
use lastword_core::config::Config;
use lastword_core::error::{Error, Result};
use lastword_core::model::{Cells, Date, Part, now};
use lastword_stream::decode::AddedColumns;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

pub use self::after_load::{Proof, check_provable};
use self::evidence::Evidence;
use self::mismatch::{Mismatch, MismatchKind};
pub use self::verdicts::Verdicts;

/// The options of `verify`.
pub struct VerifyOptions {
    pub staging: StagingOptions,
    pub time: i64,
    /// Whether the input has every key.
    pub whole: bool,
    /// The part of the ring to compare.
    pub shard: Shard,
    pub differences: Option<PathBuf>,
}

/// The counts that `verify` reports.
#[derive(Debug, Default, Serialize)]
pub struct Verification {
    /// The export time of a query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<String>,
    pub read: u64,
    pub equal: u64,
    pub newer: u64,
    pub different: u64,
    pub missing: u64,
    pub extra: Option<u64>,
    pub unknown: u64,
    pub superseded: u64,
    pub rejected: u64,
    pub filtered: u64,
    /// The rows of another source that the main source does not have.
    pub orphan: u64,
    /// The file's rows whose keys are erased, and rightly have no row.
    pub erased: u64,
    pub samples: Samples,
    /// The same for the static columns, by partition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statics: Option<Box<Self>>,
}

impl Verification {
    /// Joins what was found in the rows with what was found in the static columns, if the table has any.
    fn of_parts(mut parts: Vec<Self>) -> Self {
        let of_rows = parts.remove(0);
        Self { statics: parts.pop().map(Box::new), ..of_rows }
    }

    /// The counts that are all zero in a table that is right.
    fn faults(&self) -> [(&'static str, u64); 5] {
        [
            ("different", self.different),
            ("missing", self.missing),
            ("extra", self.extra.unwrap_or(0)),
            ("unknown", self.unknown),
            ("rejected", self.rejected),
        ]
    }

    pub fn is_clean(&self) -> bool {
        self.faults().iter().all(|(_, count)| *count == 0) && self.statics.as_deref().is_none_or(Self::is_clean)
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
    let stagings = match Staging::of_tables(std::slice::from_ref(table), &options.staging, Some(options.time)) {
        Ok(stagings) => stagings,
        Err(error) => return (RejectsReport::default(), Err(error)),
    };
    let verified = verify_parts(config, store, &stagings, inputs, options).await;
    match stagings[0].rejects.report() {
        Ok(rejected) => (rejected, verified),
        Err(error) => (RejectsReport::default(), verified.and(Err(error))),
    }
}

/// Verifies a table's rows, and then its static columns if it has any.
async fn verify_parts(
    config: &Config,
    store: &Arc<Store>,
    stagings: &[Staging<'_>],
    inputs: &Inputs,
    options: &VerifyOptions,
) -> Result<Verification> {
    let whole_table = stagings[0].table;
    store.check_scans_see_all(&whole_table.name)?;
    contract::recorded(store, whole_table).await?;
    whole_table.read_erasures(store).await?;
    let staged = Staging::stage(stagings, inputs, &options.shard.slices())?;
    for (staging, (_, stage_counts)) in stagings.iter().zip(&staged) {
        staging.check(store, stage_counts).await?;
    }
    let differences = options.differences.as_deref().map(JsonLinesFile::at).transpose()?;
    let mut found = Vec::new();
    for (staging, (rows, stage_counts)) in stagings.iter().zip(staged) {
        let verify =
            Verify { config, store, whole_table, table: staging.table, options, differences: differences.as_ref() };
        let (read, filtered) = (stage_counts.read, stage_counts.filtered);
        let compared = verify.run(rows).await?;
        let erased = stage_counts.erased + compared.erased;
        found.push(Verification { read, filtered, erased, rejected: staging.rejects.count(), ..compared });
    }
    if let Some(file) = differences {
        file.sync()?;
    }
    Ok(Verification::of_parts(found))
}

struct Verify<'a> {
    config: &'a Config,
    store: &'a Arc<Store>,
    whole_table: &'a Table,
    /// That table, or its static columns.
    table: &'a Arc<Table>,
    options: &'a VerifyOptions,
    differences: Option<&'a JsonLinesFile>,
}

impl Verify<'_> {
    async fn run(&self, staged: Staged) -> Result<Verification> {
        let Self { config, store, whole_table, table, options, .. } = *self;
        let recorded = contract::recorded(store, table).await?;
        let cut = table.ticks.cut(Date::from_micros(options.time));
        let mut found = Verification { extra: options.whole.then_some(0), ..Verification::default() };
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
            table.read_erasures(store).await?;
            let reach = RaisedVersions::highest_up_to(store, table, cut).await?;
            let mut topics = Vec::new();
            for topic in table.settings.stream.iter().flat_map(|stream| &stream.topics) {
                topics.push((topic.as_str(), AddedColumns::read(store, whole_table, topic).await?));
            }
            block_in_place(|| {
                let (changes, complete) =
                    topic::changes_since(config, whole_table, &table.layout, topics, cut, &options.staging.limits)?;
                // Where no stream has ever written, only a load can explain a version.
                let complete =
                    complete || (table.settings.stream.is_none() && recorded.is_some_and(|terms| !terms.has_stream()));
                let lacks_rows = table.layout.part == Part::Statics && !options.whole;
                let evidence = Evidence { table, cut, reach, loaded, timely, complete, began, lacks_rows };
                self.judge(&mismatches, &changes, &evidence, &mut found)?;
                if found.unknown > 0 {
                    let (count, cause) = (found.unknown, why_unknown(&evidence));
                    tracing::warn!(
                        "cannot tell whether {count} of the rows are right: they have changed since the export time, \
                         and {cause}"
                    );
                }
                Ok::<_, Error>(())
            })?;
        }
        Ok(found)
    }

    /// Counts the keys that are equal, and returns the others.
    async fn scan(&self, staged: Staged, began: i64, found: &mut Verification) -> Result<Sorted<Mismatch>> {
        let (limits, whole) = (&self.options.staging.limits, self.options.whole);
        let spans = self.options.shard.slices().spans(staged.entries());
        let bar = progress::rows("comparing", staged.entries());
        let mismatches = Sorter::new(self.table.layout.clone(), limits, lanes(&self.table.ring))?;
        let shared = Arc::new((Merge::new(self.store, self.table, staged, limits), mismatches, bar));
        let table_state = Arc::new(Box::pin(TableState::read(self.store, self.table)).await?);
        let cut = self.table.ticks.cut(Date::from_micros(self.options.time));
        let mut scanned = across(spans, &self.table.ring, |span| {
            let (shared, store, table_state) = (shared.clone(), self.store.clone(), table_state.clone());
            async move {
                let (merge, mismatches, bar) = &*shared;
                let (mut mismatches, mut equal, mut superseded) = (mismatches.sort_buffer(), 0, 0);
                let erased = merge.table.erased_keys();
                let mut take = |KeyPair { token, mut group, mut rows, .. }: KeyPair| {
                    let is_erased = rows.first().is_some_and(|row| erased.has(&merge.table.layout, &row.key));
                    if is_erased {
                        group = None;
                    } else if group.as_ref().map_or(!whole, Group::is_only_rejected) {
                        return Ok(());
                    }
                    superseded += group.as_ref().map_or(0, |group| group.superseded);
                    if let Some(group) = &mut group {
                        group.flatten();
                    }
                    // A row that a later export has confirmed is newer than its write times say.
                    let confirmed = table_state.of_token(token).confirmed.filter(|it| it.is_exact && it.cut > cut);
                    if let Some((confirmed, row)) = confirmed.zip(rows.first_mut().filter(|_| !is_erased)) {
                        confirmed.raise(row);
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

    /// This blocks.
    fn has_row(&self, key: &Cells) -> Result<bool> {
        Ok(!Handle::current().block_on(self.store.rows(&self.table.layout, key))?.is_empty())
    }

    fn judge(
        &self,
        mismatches: &Sorted<Mismatch>,
        changes: &Sorted<Entry>,
        evidence: &Evidence<'_>,
        found: &mut Verification,
    ) -> Result<()> {
        let (layout, erased) = (&self.table.layout, self.table.erased_keys());
        let mut changes = changes.read(&Slices::ALL)?.peekable();
        for mismatch in orphans::among(self.store, layout, mismatches.read(&Slices::ALL)?) {
            let (mut mismatch, is_orphan) = mismatch?;
            if is_orphan {
                found.orphan += 1;
                continue;
            }
            let (token, key) = (mismatch.token, mismatch.key.clone());
            let order = |change: &Entry| layout.order_on_ring((change.token, &change.record.cells), (token, &key));
            while let Some(change) =
                changes.next_if(|next| !next.as_ref().is_ok_and(|next| order(next).is_gt())).transpose()?
            {
                if order(&change).is_eq() {
                    mismatch.apply_stream_record(layout, &change.record, evidence);
                }
            }
            let verdict = match erased.has(layout, &mismatch.key) {
                false => mismatch.judge(evidence),
                // No change explains the row of an erased key. It may have been erased since the scan, though.
                true if self.has_row(&mismatch.key)? => MismatchKind::Extra,
                true => {
                    found.erased += u64::from(mismatch.is_in_file());
                    continue;
                }
            };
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
                if let Some(differences_file) = self.differences {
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
