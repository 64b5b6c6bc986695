//! Writes a load's rows into SSTables, with one run of the ring on each core.

use std::num::NonZeroUsize;
use std::sync::Arc;

use futures::future::try_join_all;
use indicatif::ProgressBar;
use itertools::Itertools;
use lastword_cassandra::merge::{Action, PlannedWrite};
use lastword_cassandra::ring::Slices;
use lastword_cassandra::table::erasures::ErasedKeys;
use lastword_cassandra::table::{Lifetime, Table};
use lastword_cassandra::write::Writer;
use lastword_cassandra::write::sstables::{FileContents, Finished, SstableFolder, SstableWriter};
use lastword_core::error::{Error, Result};
use lastword_core::model::{Version, now};
use tokio::task::block_in_place;
use tokio_util::task::AbortOnDropHandle;

use crate::load::destination::KeyWrite;
use crate::load::guards::refuse;
use crate::load::work::PendingWrites;
use crate::swept::SweptRows;

/// A further core is used only if each gets this many rows, and this much of `--memory`.
const ROWS_PER_CORE: u64 = 20_000;
const MEMORY_PER_CORE: usize = 8 << 20;

/// The SSTables of one table, or of its static columns.
#[derive(Default)]
pub struct WrittenFiles {
    /// They still have temporary names.
    pub finished: Vec<Finished>,
    pub contents: Vec<FileContents>,
    pub newest: Option<Version>,
    /// The lowest version of the writes that a tombstone may hide.
    pub oldest_hideable: Option<Version>,
}

/// What the cores share.
pub struct FileWriting {
    pub table: Arc<Table>,
    pub writer: Arc<Writer>,
    pub work: Arc<PendingWrites>,
    pub folder: Arc<SstableFolder>,
    pub swept: SweptRows,
    /// Whether the load goes on after the import. It can then send by CQL what a file cannot hold, and read rows back.
    pub imports: bool,
    /// Whether the files only replace those of an earlier run, which has checked that they need no reading.
    pub is_repeated: bool,
    pub memory: usize,
    pub bar: ProgressBar,
}

impl FileWriting {
    pub async fn write(self, slices: &Slices) -> Result<WrittenFiles> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let by_rows = usize::try_from(self.work.entries() / ROWS_PER_CORE).unwrap_or(usize::MAX);
        let cores = cores.min(by_rows).min(self.memory / MEMORY_PER_CORE).clamp(1, slices.0.len().max(1));
        let shared = Arc::new(self);
        let start =
            |core| AbortOnDropHandle::new(tokio::spawn(shared.clone().write_run(slices.part(core, cores), cores)));
        let runs = (0..cores).map(start).map(|task| async { task.await.map_err(Error::of_worker)? }).collect_vec();
        let mut all = WrittenFiles::default();
        for run in try_join_all(runs).await? {
            all.finished.extend(run.finished);
            all.contents.extend(run.contents);
            all.newest = all.newest.max(run.newest);
            all.oldest_hideable = all.oldest_hideable.into_iter().chain(run.oldest_hideable).min();
        }
        Ok(all)
    }

    async fn write_run(self: Arc<Self>, slices: Slices, cores: usize) -> Result<WrittenFiles> {
        let mut files = SstableWriter::new(&self.table, &self.folder, self.work.entries() / cores as u64)?;
        let mut portions = self.work.portions(&self.table, &slices, self.memory / 16 / cores)?;
        let mut written = WrittenFiles::default();
        while let Some(portion) = block_in_place(|| portions.next()).transpose()? {
            self.bar.inc(portion.rows());
            let writes = portion.changes.iter().map(|change| &change.write);
            self.swept.save(&writes.filter(|write| write.action.is_sweep()).collect_vec()).await?;

            let (erased, now) = (self.table.erased_keys(), now());
            let (mut records, mut statements) = (Vec::new(), Vec::new());
            for change in portion.changes {
                self.check_needs_no_reading(&change.write, &erased)?;
                let of_key: Result<Vec<_>, _> =
                    change.records().map(|record| self.writer.file_statements(record, &erased, now)).collect();
                let PlannedWrite { token, action, .. } = change.write;
                match of_key {
                    Ok(of_key) => statements.extend(of_key.into_iter().map(|each| (token, action, each))),
                    Err(_) if self.imports => continue,
                    Err(needs_cql) => return Err(self.needs_import(needs_cql.cause())),
                }
                self.note_versions(&change, &mut written);
                records.extend(change.into_records());
            }
            self.writer.announce(&records).await?;
            let mut writes = records.into_iter().zip(statements).map(|(record, (token, action, each))| {
                self.writer.file_write(PlannedWrite { token, action, record }, each, now)
            });
            block_in_place(|| writes.try_for_each(|write| files.add(write)))?;
        }
        (written.finished, written.contents) = block_in_place(|| files.finish())?.into_iter().unzip();
        Ok(written)
    }

    fn note_versions(&self, change: &KeyWrite, written: &mut WrittenFiles) {
        written.newest = written.newest.max(Some(change.write.record.version));
        // The other writes go to a row that was found live and older, so no tombstone lies above them yet.
        let is_safe = matches!(change.write.action, Action::Write | Action::Refresh) && !self.work.skips_comparison();
        let hideable = change.records().filter(|record| !is_safe && !record.delete).map(|record| record.version);
        written.oldest_hideable = written.oldest_hideable.into_iter().chain(hideable).min();
    }

    /// A snapshot writes a row once more, at its cutoff, if a tombstone turns out to hide it. Only a read shows that.
    fn check_needs_no_reading(&self, write: &PlannedWrite, erased: &ErasedKeys) -> Result<()> {
        let PlannedWrite { token, action, record } = write;
        if self.imports || self.is_repeated || *action != Action::Insert || record.version >= self.work.rules.cutoff {
            return Ok(());
        }
        let (state, below) = (self.work.table_state.of_token(*token), record.version.previous());
        let may_have_expired = self.table.lifetime != Lifetime::Unlimited && state.has_changes_above(below);
        let may_be_hidden = state.has_deletes_above(below)
            || state.has_blanks_above(below)
            || may_have_expired
            || erased.was_lifted(&self.table.layout, &record.cells);
        if may_be_hidden {
            return Err(self
                .needs_import("the snapshot has a new row that an earlier delete may hide, which only a read shows"));
        }
        Ok(())
    }

    fn needs_import(&self, cause: &str) -> Error {
        let cause = format!("SSTables alone cannot make {} right, as {cause}", self.table.name);
        refuse(&cause, "Add --import COMMAND, so that the load can go on after the import")
    }
}
