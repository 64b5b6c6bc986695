//! A load: stage every row, check the guards, and only then write.

mod guards;
mod progress;
mod write;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::task::block_in_place;

pub use guards::Budget;

use crate::error::Result;
use crate::format::Inputs;
use crate::model::{Channel, Counts, Outcome};
use crate::stage::{Rejects, Room, Stage};
use crate::store::Store;
use crate::table::marks::Mark;
use crate::table::{Table, contract};

pub struct LoadOptions {
    pub dry_run: bool,
    pub expect_rows: Option<u64>,
    pub max_rejects: Budget,
    pub rejects_dir: PathBuf,
    pub room: Room,
}

/// What a load has done, also when it has stopped early.
#[derive(Debug, Default)]
pub struct Report {
    /// Whether the whole input was read, so that the counts mean something.
    pub staged: bool,
    pub counts: Counts,
    pub rejects_file: Option<PathBuf>,
    pub first_rejects: Vec<String>,
}

pub async fn load(
    store: &Arc<Store>,
    table: &Arc<Table>,
    inputs: &Inputs,
    options: &LoadOptions,
) -> (Report, Result<()>) {
    let load = Load { store, table, options, rejects: Arc::new(Rejects::new(&options.rejects_dir, &table.name)) };
    let mut report = Report::default();
    let ended = load.run(inputs, &mut report).await;
    report.first_rejects = load.rejects.first();
    let kept = load.rejects.sync().map(|path| report.rejects_file = path);
    (report, ended.and(kept))
}

struct Load<'a> {
    store: &'a Arc<Store>,
    table: &'a Arc<Table>,
    options: &'a LoadOptions,
    rejects: Arc<Rejects>,
}

impl Load<'_> {
    async fn run(&self, inputs: &Inputs, report: &mut Report) -> Result<()> {
        let Self { store, table, options, rejects } = self;
        let mapping = table.mapping(Channel::Batch)?;
        contract::recorded(store, table).await?;

        let progress = progress::bytes("reading", inputs.total_bytes());
        let stage =
            Stage { layout: &table.layout, mapping: &mapping, room: &options.room, rejects, progress: &progress };
        let (sorted, tally) = block_in_place(|| stage.run(inputs))?;
        drop(progress);
        let read = tally.read;
        report.staged = true;

        let ended = async {
            guards::before_writing(options, read, rejects.count())?;
            rejects.sync()?;
            if !options.dry_run {
                contract::agree(store, table).await?;
                if let Some(newest) = tally.newest.filter(|_| table.needs.dates) {
                    Mark::Loaded.raise(store, table, newest).await?;
                }
            }
            tokio::select! {
                ended = write::all(self, sorted, tally, &mut report.counts) => ended?,
                differs = contract::watch(store, table) => return Err(differs),
            }
            guards::after_writing(options, read, rejects.count())
        };
        let ended = ended.await;
        report.counts[Outcome::Rejected] = rejects.count();
        // Whatever a guard or a failure has kept from being written.
        report.counts[Outcome::Skipped] += read.saturating_sub(report.counts.total());
        ended
    }
}
