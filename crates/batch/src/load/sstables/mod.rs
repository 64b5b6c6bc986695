//! A load by SSTables. It is staged, compared and checked as any other. Then:
//!
//! 1. Every table's writes go into files that have temporary names.
//! 2. A note in `lastword_state` says that they wait, and they get their final names.
//! 3. With `--import`, the command runs, and a sample of each file is read from every replica. The load then goes on as
//!    one by CQL does, but sends only what the files could not hold.

mod arrival;
mod command;
pub(super) mod earlier;
mod folder;
mod writing;

use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use lastword_cassandra::table::deletes;
use lastword_cassandra::table::imports::PendingImport;
use lastword_cassandra::write::sstables::{Finished, check_table};
use lastword_core::error::{Error, Result};
use lastword_core::model::{MICROS_PER_SECOND, Version, now};
use tokio::task::block_in_place;

pub(super) use self::arrival::Arrival;
use self::arrival::ImportCheck;
pub(super) use self::folder::Folder;
use self::writing::FileWriting;
use super::context::LoadContext;
use super::guards::refuse;
use super::options::SstableOptions;
use super::progress;
use super::report::LoadReport;
use super::run::{BegunLoad, PlannedLoad, StagedLoad};
use crate::swept::SweptRows;

/// Files are not left for a later import unless that has this long.
const LEAST_TIME_TO_IMPORT: i64 = 600 * MICROS_PER_SECOND;

/// The SSTables that a load has written for one table.
#[derive(Debug, Clone)]
pub struct SstableReport {
    pub folder: PathBuf,
    pub files: usize,
    pub bytes: u64,
    /// When their import must have ended, if it is left to the user.
    pub import_by: Option<DateTime<Utc>>,
    pub imported: bool,
}

/// Checks that each table can take SSTables, and opens its folder.
pub(super) async fn open_folders(loads: &[LoadContext<'_>], sstables: &SstableOptions) -> Result<Vec<Folder>> {
    let of_rows = || loads.iter().filter(|load| !load.staging.is_of_statics());
    for LoadContext { store, table, .. } in of_rows() {
        check_table(store, table).await?;
    }
    let open = |LoadContext { table, options, .. }: &LoadContext<'_>| {
        Folder::open(&sstables.dir, table, options.shard, options.staging.limits.memory)
    };
    of_rows().map(open).try_collect()
}

/// The rows of one table, or its static columns, once their files are written.
struct Part<'a> {
    run: &'a StagedLoad<'a>,
    begun: BegunLoad<'a>,
    finished: Vec<Finished>,
    check: ImportCheck<'a>,
    note: PendingImport,
}

pub(super) async fn carry_out<'a>(
    planned: Vec<(&'a StagedLoad<'a>, PlannedLoad<'a>)>,
    folders: Vec<Folder>,
    import: Option<&str>,
    reports: &mut [LoadReport],
) -> Result<()> {
    let (mut planned, mut tables) = (planned.into_iter(), Vec::new());
    for folder in folders {
        let mut parts = Vec::new();
        let rows = planned.next();
        folder.clear_unfinished()?;
        // Files that still wait are kept until new ones can take their place.
        if let Some((run, _)) = &rows
            && earlier::notes(run.load).await?.is_empty()
        {
            folder.clear()?;
        }
        let statics = planned.as_slice().first().is_some_and(|(run, _)| run.load.staging.is_of_statics());
        for (run, plan) in rows.into_iter().chain(statics.then(|| planned.next()).flatten()) {
            parts.push(Part::write_files(run, plan, &folder, import.is_some()).await?);
        }
        tables.push((folder, parts));
    }
    let mut reports = reports;
    for (mut folder, mut parts) in tables {
        let of_table = reports.split_off_mut(..parts.len()).ok_or_else(|| Error::internal("a table has no report"))?;
        let files = publish(&mut folder, &mut parts).await?;
        match import {
            Some(command) => import_and_finish(command, &folder, parts, files, of_table).await?,
            None => leave_for_import(parts, files, of_table).await?,
        }
    }
    Ok(())
}

impl<'a> Part<'a> {
    async fn write_files(
        run: &'a StagedLoad<'a>,
        plan: PlannedLoad<'a>,
        folder: &Folder,
        imports: bool,
    ) -> Result<Self> {
        let LoadContext { store, table, options, swept, .. } = run.load;
        let (mut begun, slices, written) = (run.begin(plan).await?, options.shard.slices(), now());
        let identity = begun.planned.identity();
        let is_repeated = earlier::is_repeated(run.load, &identity).await?;
        let writing = FileWriting {
            table: Arc::clone(table),
            writer: begun.writer.clone(),
            work: begun.planned.work.clone(),
            folder: folder.files.clone(),
            swept: SweptRows::new(store, table, swept.clone(), false),
            imports,
            is_repeated,
            memory: options.staging.limits.memory,
            bar: progress::rows("writing SSTables", begun.planned.work.entries()),
        };
        let files = writing.write(&slices).await?;

        // A snapshot's row was there at the cutoff, so only a later delete must go on hiding it.
        let oldest = files.oldest_hideable.filter(|_| !options.allow_old).map(|oldest| oldest.max(run.rules.cutoff));
        let deadline = deletes::first_purge(store, table, oldest, begun.planned.read_at).await?;
        if !imports && !files.finished.is_empty() {
            check_can_wait(run.load, &mut begun, deadline).await?;
        }
        let check = ImportCheck::before_import(store, table, files.contents).await?;
        let note = PendingImport {
            load: identity,
            tokens: slices.tokens(),
            written,
            deadline: deadline.max(written + LEAST_TIME_TO_IMPORT),
            newest: files.newest.unwrap_or(Version::MIN),
            stands_alone: !imports,
            swept: run.swept_mark().filter(|_| !imports),
            shard: options.shard.to_string(),
            files: check.to_stored(),
        };
        Ok(Self { run, begun, finished: files.finished, check, note })
    }
}

/// Refuses to leave files for a later import, if what a load does afterwards would be needed.
async fn check_can_wait(load: &LoadContext<'_>, begun: &mut BegunLoad<'_>, deadline: i64) -> Result<()> {
    let LoadContext { store, table, erased, .. } = load;
    if deadline - now() < LEAST_TIME_TO_IMPORT {
        let grace = table.shape.gc_grace_seconds;
        let cause = format!(
            "Cassandra may forget a delete of {} within ten minutes (gc_grace_seconds = {grace}), and a later import \
             could then bring its row back",
            table.name
        );
        return Err(refuse(&cause, "Add --import COMMAND, so that the files are imported at once"));
    }
    if table.read_erasures(store).await?.is_later_than(erased) || begun.planned.overlap.look().await? {
        let cause = format!("another load or an erasure has changed {} while its SSTables were written", table.name);
        return Err(refuse(&cause, "Run the load again"));
    }
    Ok(())
}

/// Records the notes, and only then gives the files their final names.
async fn publish(folder: &mut Folder, parts: &mut [Part<'_>]) -> Result<SstableReport> {
    let with_files = || parts.iter().filter(|part| !part.finished.is_empty());
    let deadline = with_files().map(|part| part.note.deadline).min();
    let import_by = deadline.and_then(|deadline| DateTime::from_timestamp(deadline / MICROS_PER_SECOND, 0));
    for Part { run, note, .. } in with_files() {
        note.record(run.load.store, run.load.table).await?;
    }
    let files = parts.iter_mut().flat_map(|part| part.finished.drain(..)).collect_vec();
    let (count, bytes) = (files.len(), files.iter().map(Finished::bytes).sum());
    block_in_place(|| {
        folder.clear()?;
        import_by.map_or(Ok(()), |import_by| folder.write_manifest(import_by))?;
        files.into_iter().try_for_each(|file| folder.files.publish(file))
    })?;
    Ok(SstableReport { folder: folder.path().into(), files: count, bytes, import_by, imported: false })
}

async fn leave_for_import(parts: Vec<Part<'_>>, files: SstableReport, reports: &mut [LoadReport]) -> Result<()> {
    for (Part { run, begun, note, .. }, report) in parts.into_iter().zip(&mut *reports) {
        run.finish_without_import(begun, report).await?;
        // No read could show an import, as the files change nothing that a reader sees.
        if note.files.is_empty() {
            note.settle_as_imported(run.load.store, run.load.table).await?;
        }
    }
    reports[0].sstables = Some(files);
    Ok(())
}

async fn import_and_finish(
    command: &str,
    folder: &Folder,
    parts: Vec<Part<'_>>,
    files: SstableReport,
    reports: &mut [LoadReport],
) -> Result<()> {
    let importing = async {
        if files.files > 0 {
            command::import(command, &parts[0].run.load.table.name, folder.path()).await?;
        }
        let mut arrivals = Vec::new();
        for part in &parts {
            arrivals.push(part.check.after_import(&part.begun.writer).await?);
        }
        Ok::<_, Error>(arrivals)
    };
    let arrivals = importing.await;
    // Imported or not, the files must not be left for somebody to import after their deadline.
    let removing = async {
        block_in_place(|| folder.clear())?;
        for Part { run, note, .. } in parts.iter().filter(|part| !part.note.files.is_empty()) {
            note.settle(run.load.store, run.load.table).await?;
        }
        Ok::<_, Error>(())
    };
    let removed = removing.await;
    let arrivals = arrivals?;
    removed?;
    for ((Part { run, begun, .. }, arrival), report) in parts.into_iter().zip(arrivals).zip(&mut *reports) {
        run.finish_after_import(begun, arrival, report).await?;
    }
    reports[0].sstables = Some(SstableReport { import_by: None, imported: true, ..files });
    Ok(())
}
