//! Staged rows to the table, several spans of the ring at a time.

use std::sync::Arc;

use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use tokio::task::block_in_place;
use tokio_util::task::AbortOnDropHandle;

use super::{Load, progress};
use crate::apply::{Fate, Writer};
use crate::error::{Error, Result};
use crate::format::Origin;
use crate::model::{Counts, Outcome, Reject, now};
use crate::stage::{Entry, Group, Groups, Rejects, Slices, Sorted, Tally};
use crate::table::Table;

const LANES: usize = 4;
const ROWS_PER_PORTION: usize = 2048;

struct Lanes {
    table: Arc<Table>,
    /// `None` in a dry run.
    writer: Option<Writer>,
    sorted: Sorted,
    tally: Tally,
    rejects: Arc<Rejects>,
    portion_bytes: usize,
    progress: ProgressBar,
}

pub async fn all(load: &Load<'_>, sorted: Sorted, tally: Tally, counts: &mut Counts) -> Result<()> {
    let Load { store, table, options, rejects } = load;
    let spans = Slices::ALL.spans(sorted.entries);
    let lanes = Arc::new(Lanes {
        table: Arc::clone(table),
        writer: (!options.dry_run).then(|| Writer::new(Arc::clone(store), Arc::clone(table), store.patience)),
        progress: progress::rows(if options.dry_run { "counting" } else { "writing" }, sorted.entries),
        sorted,
        tally,
        rejects: rejects.clone(),
        portion_bytes: options.room.memory / 16 / LANES,
    });
    let tasks = stream::iter(spans).map(|span| AbortOnDropHandle::new(tokio::spawn(lanes.clone().span(span))));
    let mut finished = tasks.buffer_unordered(LANES);
    while let Some(span) = finished.next().await {
        *counts += span??;
    }
    Ok(())
}

impl Lanes {
    async fn span(self: Arc<Self>, span: Slices) -> Result<Counts> {
        let mut groups = Groups::new(self.sorted.read(&span)?, self.table.layout.clone(), self.table.whole_rows());
        let mut counts = Counts::default();
        loop {
            let portion = block_in_place(|| self.portion(&mut groups))?;
            if portion.is_empty() {
                return Ok(counts);
            }
            for (group, fate) in portion.iter().zip(self.store(&portion).await?) {
                counts[Outcome::Superseded] += group.superseded;
                match fate {
                    Ok(outcome) => counts[outcome] += 1,
                    Err(reject) => self.set_aside(&group.winner, &reject)?,
                }
            }
            self.progress.inc(portion.iter().map(|group| 1 + group.superseded).sum());
        }
    }

    fn portion(&self, groups: &mut impl Iterator<Item = Result<Group>>) -> Result<Vec<Group>> {
        let (mut portion, mut bytes) = (Vec::new(), 0);
        while portion.len() < ROWS_PER_PORTION && bytes < self.portion_bytes {
            let Some(group) = groups.next().transpose()? else { break };
            bytes += group.bytes();
            portion.push(group);
        }
        Ok(portion)
    }

    /// One fate for each group: its winner's, unless Cassandra refuses any part of it.
    async fn store(&self, portion: &[Group]) -> Result<Vec<Fate>> {
        let Some(writer) = &self.writer else {
            let outcome =
                |group: &Group| if group.winner.record.removes(now()) { Outcome::Deleted } else { Outcome::Written };
            return Ok(portion.iter().map(outcome).map(Ok).collect());
        };
        let records = portion.iter().flat_map(|group| group.leftovers.iter().rev().chain([&group.winner.record]));
        let mut fates = writer.write(records.cloned().collect()).await?.into_iter();
        let of_group = |group: &Group| fates.by_ref().take(1 + group.leftovers.len()).reduce(Result::and);
        Ok(portion.iter().filter_map(of_group).collect())
    }

    /// The input's bytes are gone by now, so the row is kept as JSON.
    fn set_aside(&self, entry: &Entry, reject: &Reject) -> Result<()> {
        let row = self.table.layout.to_json(entry.record.cells.iter()).map_err(Error::Failed)?;
        let raw = serde_json::to_vec(&row).map_err(|error| Error::Failed(error.to_string()))?;
        let origin = Origin { file: self.tally.file(entry.place), line: entry.place.line, raw: &raw, header: None };
        self.rejects.add(entry.place.row, &origin, reject)
    }
}
