//! Lets a strategy compact the stored rows of keys that a snapshot has just brought up to date.

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_cassandra::merge::{ReadBack, WinningRow, differences};
use lastword_cassandra::strategy::Statement;
use lastword_cassandra::table::Lifetime;
use lastword_core::error::Result;
use lastword_core::model::{MICROS_PER_SECOND, Record, StoredRow, now};

/// Rereads keys, and sends the statements with which the strategy compacts their rows.
pub struct RowCompactor<'a> {
    pub read_back: &'a ReadBack<'a>,
}

impl RowCompactor<'_> {
    /// Each record is what the file says of a key: its row, a delete, or only the key.
    pub async fn compact(&self, records: Vec<&Record>) -> Result<()> {
        let reads = records.into_iter().map(|record| self.plan_compaction(record)).collect_vec();
        let found: Vec<_> = stream::iter(reads).buffered(self.read_back.store.reads_in_flight()).try_collect().await?;
        self.read_back.writer.send(found.into_iter().filter(|(_, statements)| !statements.is_empty()).collect()).await
    }

    /// The rows are read again, as the snapshot's own writes and the stream have changed them.
    async fn plan_compaction<'r>(&self, record: &'r Record) -> Result<(&'r Record, Vec<Statement>)> {
        let (layout, now) = (&self.read_back.table.layout, now());
        let rows = self.read_back.store.rows(layout, &record.cells).await?;
        let agrees = |stored: &WinningRow<'_>| match (stored.live, record.removes(now)) {
            (true, false) => {
                let whole = record.cells.iter().count() == layout.columns.len();
                whole
                    && self.same_expiry(record, stored.row, now)
                    && differences(layout, record, stored.row).next().is_none()
            }
            (live, removes) => !live && removes,
        };
        let copy = WinningRow::of(self.read_back.table, &rows).filter(agrees).and_then(|stored| stored.version).map(
            |version| {
                let mut write = self.read_back.writer.describe(record, now);
                write.version = version.micros();
                write
            },
        );
        Ok((record, self.read_back.table.strategy.tidy(&rows, self.read_back.rules.cutoff.micros(), copy.as_ref())))
    }

    /// Whether a copy made from the record would expire when the stored row does.
    fn same_expiry(&self, record: &Record, row: &StoredRow, now: i64) -> bool {
        let mut cells = row.cells.iter().zip(self.read_back.table.layout.data());
        let with_ttl = cells.find(|(cell, column)| cell.value.is_some() && !column.cql_type.is_multi_cell());
        let never_expires = record.expires.is_none() && self.read_back.rules.lifetime != Lifetime::ByDefault;
        match with_ttl.map(|(cell, _)| cell.ttl) {
            Some(Some(ttl)) => {
                let expires = now + i64::from(ttl) * MICROS_PER_SECOND;
                record.may_be_gone(expires) && !record.surely_gone(expires)
            }
            Some(None) => never_expires,
            None => never_expires && self.read_back.table.lifetime != Lifetime::ByRecord,
        }
    }
}
