//! Keeps the rows of [erased](crate::table::erasures) keys out of the table.
//!
//! `lastword erase` records the keys, waits until every writer that is well has read that, and removes the rows. A
//! writer that was stalled may land its write later still. So each writer looks twice:
//!
//! 1. Before a write it takes out the records of erased keys. It removes any row that they have, which an earlier try
//!    may have left.
//! 2. After the write it looks for keys that were erased meanwhile, and removes their rows.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_core::config::CLOCK_SKEW;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cells, Column, ColumnKind, Layout, Outcome, OwnColumns, Record, Version, now};

use super::taken_out::TakenOut;
use super::{WriteResult, Writer};
use crate::store::{RowNote, RowState};
use crate::table::erasures::ErasedKeys;
use crate::table::imports::PendingImport;

const MOST_DELETES: i64 = 5;

impl Writer {
    async fn read_erasures(&self) -> Result<Arc<ErasedKeys>> {
        self.sender.retry_limit.outlast(|| self.table.read_erasures(&self.store)).await
    }

    fn places_of_erased(&self, known: &ErasedKeys, records: &[Record]) -> Vec<usize> {
        records.iter().positions(|record| known.has(&self.table.layout, &record.cells)).collect()
    }

    /// Step 1. Also answers with the erasures that it went by.
    pub(super) async fn take_out_erased(&self, records: &mut Vec<Record>) -> Result<(Arc<ErasedKeys>, TakenOut)> {
        let known = self.table.erased_keys();
        if self.places_of_erased(&known, records).is_empty() {
            return Ok((known, TakenOut::default()));
        }
        // An erasure may just have been lifted.
        let known = self.read_erasures().await?;
        let places = self.places_of_erased(&known, records);
        let erased = records.extract_if(.., |record| known.has(&self.table.layout, &record.cells)).collect_vec();
        Box::pin(self.clear_up(&erased)).await?;
        Ok((known, TakenOut(places.into_iter().map(|place| (place, Ok(Outcome::Erased))).collect())))
    }

    /// Step 2, for records that were written while the erasures were those `known`.
    pub async fn take_back_erased(
        &self,
        known: &ErasedKeys,
        records: &[Record],
        results: &mut [WriteResult],
    ) -> Result<()> {
        let confirming = || self.permit.last_reading.confirm(&self.store, &self.table);
        self.sender.retry_limit.outlast(confirming).await?;
        let later = self.table.erased_keys();
        if !later.is_later_than(known) {
            return Ok(());
        }
        let places = self.places_of_erased(&later, records);
        places.iter().for_each(|place| results[*place] = Ok(Outcome::Erased));
        Box::pin(self.clear_up(&places.iter().map(|place| records[*place].clone()).collect_vec())).await
    }

    /// An erasure leaves a delete in the leader, and no claim. After a lift, that delete hides the records from before
    /// it, which the followers have taken all the same.
    pub(super) async fn check_followers_of_lifted(&self, records: &[Record]) -> Result<()> {
        let Some(following) = &self.following else { return Ok(()) };
        let known = self.table.erased_keys();
        let lifted = records.iter().filter(|record| known.was_lifted(&self.table.layout, &record.cells)).collect_vec();
        Box::pin(following.take_back(&lifted)).await
    }

    /// A consumer's role need not have SELECT on a table that has no followers. It then deletes what it may have written.
    async fn clear_up(&self, records: &[Record]) -> Result<()> {
        match self.remove_erased(records).await {
            Err(refusal) if refusal.code() == Code::CassandraRefuses && self.following.is_none() => {}
            removed => return removed,
        }
        for Record { cells, version, .. } in records {
            let delete = || self.store.delete_row(&self.table.layout, cells, Version::from_micros(now()).max(*version));
            self.sender.retry_limit.outlast(delete).await?;
        }
        Ok(())
    }

    /// Removes all that the table and its followers have for the keys of some records, which must be erased.
    pub async fn remove_erased(&self, records: &[Record]) -> Result<()> {
        let limit = self.sender.retry_limit;
        let removals = records.iter().map(|record| limit.outlast(|| self.remove_row(&record.cells))).collect_vec();
        stream::iter(removals).buffer_unordered(self.store.reads_in_flight()).try_collect::<()>().await?;
        let (layout, statics) = (&self.table.layout, self.static_columns());
        if !statics.data().is_empty() {
            let partitions =
                records.iter().map(|record| &record.cells).unique_by(|key| key.prefix(layout.partition_len));
            let clearings =
                partitions.map(|key| limit.outlast(|| self.clear_statics_if_empty(&statics, key))).collect_vec();
            stream::iter(clearings).buffer_unordered(self.store.reads_in_flight()).try_collect::<()>().await?;
        }
        if let Some(following) = &self.following {
            following.set_history(self.permit.last_reading.claim_history());
            following.forget(records).await?;
        }
        Ok(())
    }

    /// Leaves a delete for each key, with a row or not. It hides a write that is still on its way, as one may be whose
    /// writer has timed out or died. It goes before [`Writer::remove_erased`], so that no follower copies such a write.
    pub async fn bar_late_writes(&self, records: &[Record]) -> Result<()> {
        // SSTables that wait for their import are on their way too, and their rows may be dated ahead.
        let (parts, mut newest) = (self.table.parts().collect_vec(), Version::MIN);
        for part in parts {
            for note in PendingImport::read(&self.store, part).await? {
                newest = newest.max(note.newest);
                note.forget(&self.store, part, records).await?;
            }
        }
        let version = newest.max(Version::from_micros(now()));
        let limit = self.sender.retry_limit;
        let deletes = records
            .iter()
            .map(|record| limit.outlast(move || self.delete_if_erased(&record.cells, version)))
            .collect_vec();
        stream::iter(deletes).buffer_unordered(self.store.reads_in_flight()).map_ok(drop).try_collect().await
    }

    /// Deletes a key's stored rows outright, under any strategy, as a delete-flag row would keep the key.
    async fn remove_row(&self, key: &Cells) -> Result<()> {
        let (store, table, layout) = (&*self.store, &*self.table, &*self.table.layout);
        let columns = layout.all_columns.iter().filter(|column| column.kind == ColumnKind::Regular).collect_vec();
        for tries in 0..MOST_DELETES {
            let Some(times) = store.times_of(layout, &columns, key).await? else { return Ok(()) };
            let written = times.into_iter().flatten().max();
            // That was the partition's static columns, as each channel's row has a version.
            if written.is_none() && layout.own.channel.is_some() {
                return Ok(());
            }
            // A row of nulls shows no write time, and may be dated ahead.
            let ahead = if tries < 2 { 0 } else { (table.settings.max_future + CLOCK_SKEW).as_micros() as i64 };
            let version = Version::from_micros(written.unwrap_or(0).max(now() + ahead));
            if !self.delete_if_erased(key, version).await? {
                return Ok(());
            }
        }
        let cause = format!("an erased row of {} keeps coming back", table.name);
        Err(Error::new(
            Code::LoadIncomplete,
            format!("{cause}; stop any other client that writes it, and erase it again"),
        ))
    }

    /// Answers whether the key is still erased. If not, its row may be one that was written after the lift.
    async fn delete_if_erased(&self, key: &Cells, version: Version) -> Result<bool> {
        let layout = &*self.table.layout;
        if !self.is_still_erased(key).await? {
            return Ok(false);
        }
        if let Some(owners) = &layout.owners {
            let note = RowNote { state: RowState::Tombstone, version };
            self.store.note_row(layout, owners, key, note, Duration::ZERO).await?;
        }
        self.store.delete_row(layout, key, version).await.map(|()| true)
    }

    /// A lift ends only once this cannot be out of date.
    async fn is_still_erased(&self, key: &Cells) -> Result<bool> {
        self.permit.last_reading.confirm(&self.store, &self.table).await?;
        Ok(self.table.erased_keys().has(&self.table.layout, key))
    }

    /// All the table's static columns, mapped or not.
    fn static_columns(&self) -> Layout {
        let is_wanted = |column: &&Column| matches!(column.kind, ColumnKind::Partition | ColumnKind::Static);
        let columns = self.table.layout.all_columns.iter().filter(is_wanted).sorted_by_key(|column| !column.is_key());
        Layout::new(self.table.name.clone(), columns.cloned().collect(), OwnColumns::default())
    }

    async fn clear_statics_if_empty(&self, statics: &Layout, key: &Cells) -> Result<()> {
        if self.store.has_rows(&self.table.layout, key).await? {
            return Ok(());
        }
        let times = self.store.times_of(statics, &statics.data().iter().collect_vec(), key).await?;
        for (column, written) in statics.data().iter().zip(times.unwrap_or_default()) {
            if let Some(written) = written {
                self.store.clear(statics, key, column, written).await?;
            }
        }
        Ok(())
    }
}
