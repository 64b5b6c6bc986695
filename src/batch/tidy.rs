//! Lets a strategy shrink the rows of keys that a snapshot has just brought up to date.

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::settle::{READS_IN_FLIGHT, Settler};
use crate::error::Result;
use crate::merge::{Stored, differences};
use crate::model::{Record, now};
use crate::strategy::Statement;

impl Settler<'_> {
    /// Each record is what the file says of a key: its row, a delete, or only the key.
    pub async fn tidy(&self, records: Vec<&Record>) -> Result<()> {
        let reads = records.into_iter().map(|record| self.tidying(record)).collect_vec();
        let found: Vec<_> = stream::iter(reads).buffered(READS_IN_FLIGHT).try_collect().await?;
        self.writer.send(found.into_iter().filter(|(_, statements)| !statements.is_empty()).collect()).await
    }

    /// The rows are read again, as the snapshot's own writes and the stream have changed them.
    async fn tidying<'r>(&self, record: &'r Record) -> Result<(&'r Record, Vec<Statement>)> {
        let (layout, ticks, now) = (&self.table.layout, self.rules.ticks, now());
        let rows = self.store.rows(layout, &record.cells).await?;
        let agrees = |stored: &Stored<'_>| match (stored.live, record.removes(now)) {
            (true, false) => {
                // An expiry that counts from another date is not the stored row's.
                let same_expiry =
                    record.expires.is_none() || stored.version.map(|at| ticks.floor(at)) == Some(record.version);
                let whole = record.cells.iter().count() == layout.columns.len();
                whole && same_expiry && differences(layout, record, stored.row).next().is_none()
            }
            (live, removes) => !live && removes,
        };
        let copy = Stored::of(self.table, &rows).filter(agrees).and_then(|stored| stored.version).map(|version| {
            let mut write = self.writer.describe(record, now);
            write.version = version;
            write
        });
        Ok((record, self.table.strategy.tidy(&rows, self.rules.cut, copy.as_ref())))
    }
}
