//! The application: reads the table as `lastword get` does, and notes what it saw and when.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use lastword_cassandra::read;
use lastword_cassandra::read::KeyRows;
use lastword_cassandra::store::Scanner;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_core::error::Result;
use lastword_core::model::JsonRow;
use lastword_core::model::StoredRow;
use lastword_core::model::Token;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IteratorRandom;
use tokio::sync::watch;
use tokio::time::MissedTickBehavior;
use tokio::time::interval_at;
use tokio::time::sleep;
use tokio::time::sleep_until;
use tokio_util::sync::CancellationToken;

use super::Workload;
use super::judge::ReadResult;
use super::judge::TimedRead;
use super::judge::matching_state;
use super::night::Night;
use super::night::RowId;
use super::night::UNSTREAMED;
use super::night::body;
use super::source::StartTime;
use super::source::WARM_UP_KEY;

/// How many keys are watched among those that the stream changes, and among those that only the snapshot does.
const WATCHED: (usize, usize) = (400, 100);
const FOLLOWED: usize = 1000;
/// A followed change is read again after this long, or after this part of its age if that is longer.
const FOLLOW_PAUSE: (Duration, u32) = (Duration::from_millis(5), 5);
const PAGE_BYTES: usize = 4 << 20;

/// Reads the table during a run, as an application would.
pub struct TableReader<'a> {
    pub store: &'a Arc<Store>,
    pub table: &'a Table,
    pub night: &'a Night,
    pub settings: &'a Workload,
}

/// The content of the whole table at the end of the night.
pub struct FinalTable {
    /// For each key of the night.
    pub seen: Vec<ReadResult>,
    pub unknown_keys: u64,
    /// Rows as Cassandra counts them: each channel's row, and delete-flag rows too.
    pub stored: u64,
}

impl TableReader<'_> {
    /// Reads a fixed sample of keys in turn until `over`.
    pub async fn watch(&self, origin: StartTime, over: &CancellationToken) -> Result<Vec<(RowId, Vec<TimedRead>)>> {
        let (night, mut random) = (self.night, Xoshiro256PlusPlus::seed_from_u64(self.settings.seed));
        let is_streamed = |key: &RowId| !night.streamed(*key).is_empty();
        let only_loaded = |key: &RowId| !is_streamed(key) && night.before_stream(*key).serial == UNSTREAMED;
        let mut keys = night.keys().filter(is_streamed).sample(&mut random, WATCHED.0);
        keys.extend(night.keys().filter(only_loaded).sample(&mut random, WATCHED.1));
        rand::seq::SliceRandom::shuffle(keys.as_mut_slice(), &mut random);

        let gap = Duration::from_secs(1) / self.settings.read_rate;
        let round = gap * keys.len() as u32;
        try_join_all((0..).zip(keys).map(async |(turn, key)| {
            let (mut turns, mut reads) = (interval_at(origin.instant + gap * turn, round), Vec::new());
            turns.set_missed_tick_behavior(MissedTickBehavior::Skip);
            while over.run_until_cancelled(turns.tick()).await.is_some() {
                reads.push(self.read(key, origin).await?);
            }
            Ok((key, reads))
        }))
        .await
    }

    /// Reads the keys of evenly spaced changes, each from when it is sent until it shows, or once more after `over`.
    pub async fn follow(
        &self,
        origin: StartTime,
        sent: &watch::Sender<usize>,
        over: &CancellationToken,
    ) -> Result<Vec<(usize, Vec<TimedRead>)>> {
        let changes = &self.night.changes;
        // No more than 50 a second, which would be a load of its own.
        let every = changes.len().div_ceil(FOLLOWED).max(self.settings.stream_rate as usize / 50);
        try_join_all(changes.iter().enumerate().step_by(every).map(async |(index, change)| {
            sleep_until(origin.instant + Duration::from_millis(change.tick.into())).await;
            // This cannot fail, because the sender is still alive.
            let _ = sent.subscribe().wait_for(|sent| *sent > index).await;
            let (since, serial, mut reads) = (origin.elapsed(), self.night.state_of(index).serial, Vec::new());
            loop {
                let pause = FOLLOW_PAUSE.0.max((origin.elapsed() - since) / FOLLOW_PAUSE.1);
                let last = over.run_until_cancelled(sleep(pause)).await.is_none();
                let known = *sent.borrow();
                let read = self.read(change.key, origin).await?;
                reads.push(read);
                if last || matching_state(self.night, change.key, read.seen, serial, known).is_some() {
                    return Ok((index, reads));
                }
            }
        }))
        .await
    }

    async fn read(&self, key: RowId, origin: StartTime) -> Result<TimedRead> {
        let began = origin.elapsed();
        let row = read::by_id(self.store, self.table, key).await?;
        let ended = origin.elapsed();
        Ok(TimedRead { began, ended, seen: row.map_or(ReadResult::Absent, |row| self.identify(key, &row)) })
    }

    fn identify(&self, key: RowId, row: &JsonRow) -> ReadResult {
        let is_whole = |serial: &_| text(row, "body") == Some(&body(key, *serial, self.settings.row_size));
        text(row, "serial")
            .and_then(|serial| serial.parse().ok())
            .filter(is_whole)
            .map_or(ReadResult::Garbled, ReadResult::Row)
    }

    pub async fn scan_table(&self) -> Result<FinalTable> {
        let mut final_table =
            FinalTable { seen: vec![ReadResult::Absent; self.night.keys().len()], unknown_keys: 0, stored: 0 };
        let mut of_one_key: Vec<StoredRow> = Vec::new();
        let scanner = Scanner::new(self.store.clone(), self.table.layout.clone(), PAGE_BYTES);
        let each_page = |page: Vec<StoredRow>| {
            for row in page {
                if of_one_key.last().is_some_and(|last| last.key != row.key) {
                    self.count(std::mem::take(&mut of_one_key), &mut final_table)?;
                }
                of_one_key.push(row);
            }
            Ok(())
        };
        scanner.scan(Token::MIN..=Token::MAX, 0, each_page).await?;
        self.count(of_one_key, &mut final_table)?;
        Ok(final_table)
    }

    fn count(&self, rows: Vec<StoredRow>, final_table: &mut FinalTable) -> Result<()> {
        let id = rows.first().and_then(|row| row.key.iter().next()?.value()?.try_into().ok()).map(i64::from_be_bytes);
        if id != Some(WARM_UP_KEY) {
            final_table.stored += rows.len() as u64;
        }
        let Some(row) = KeyRows::among(self.table, rows).row()? else { return Ok(()) };
        match id.and_then(|id| RowId::try_from(id).ok()).filter(|key| self.night.keys().contains(key)) {
            Some(key) => final_table.seen[key as usize] = self.identify(key, &row),
            None => final_table.unknown_keys += 1,
        }
        Ok(())
    }
}

/// A cell that needs no escapes, without its quotes.
fn text<'a>(row: &'a JsonRow, column: &str) -> Option<&'a str> {
    Some(row.get(column)?.as_ref()?.get().trim_matches('"'))
}
