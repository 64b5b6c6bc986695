//! What must be on record in `lastword_state` before a write: first the contract, then the marks.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use lastword_core::error::Result;
use lastword_core::model::{Channel, MICROS_PER_SECOND, Record, Token, Version};
use tokio::sync::OnceCell;

use crate::ring::Shard;
use crate::store::Store;
use crate::table::Table;
use crate::table::adoption::WHOLE_RING;
use crate::table::confirmed::{Confirmations, ConfirmedRanges};
use crate::table::contract::{self, LastReading, OnDifferentContract};
use crate::table::marks::LoadedMark;
use crate::table::watermark::LoadWatermark;

/// Makes sure that `lastword_state` is up to date before a program writes to a table.
///
/// Every [`Writer`](super::Writer) has one, and calls it before each write. So no record is sent until the contract is
/// agreed and the [`LoadedMark`] covers the record, whatever the caller has done beforehand.
pub struct WritePermit {
    store: Arc<Store>,
    table: Arc<Table>,
    /// Whether the writer may write while the table is closed to others, as the load that adopts it may.
    adopts: bool,
    /// Set once the contract is agreed, to the marks that the table's stream must honour.
    agreed: OnceCell<Confirmations>,
    /// The tokens that the `LoadedMark` covers.
    tokens: RangeInclusive<Token>,
    mark_name: String,
    /// How far above a write the mark is raised, in microseconds.
    headroom: i64,
    /// How far this has raised the mark.
    loaded: AtomicI64,
    watermark: LoadWatermark,
    pub(super) last_reading: LastReading,
    /// The permit for the table's static columns. A load has none, as it writes them as a table of their own.
    pub statics: Option<Arc<Self>>,
}

impl WritePermit {
    /// For a consumer or a replay.
    pub fn new(store: &Arc<Store>, table: &Arc<Table>) -> Self {
        Self {
            last_reading: LastReading::default(),
            statics: table.statics.as_ref().map(|statics| Arc::new(Self::new(store, statics))),
            store: store.clone(),
            table: table.clone(),
            adopts: false,
            agreed: OnceCell::new(),
            tokens: WHOLE_RING,
            mark_name: String::new(),
            headroom: 0,
            loaded: AtomicI64::new(i64::MIN),
            watermark: LoadWatermark::default(),
        }
    }

    /// For a service, whose dates keep rising. Its mark is raised a second ahead, so that few writes have to raise it.
    pub fn for_service(store: &Arc<Store>, table: &Arc<Table>) -> Self {
        let statics = table.statics.as_ref().map(|statics| Arc::new(Self::for_service(store, statics)));
        Self { statics, headroom: MICROS_PER_SECOND, ..Self::new(store, table) }
    }

    /// For removing erased rows, which is right even in a table that is not adopted.
    pub fn for_erasing(store: &Arc<Store>, table: &Arc<Table>) -> Self {
        Self { adopts: true, statics: None, ..Self::new(store, table) }
    }

    /// For the load of one shard.
    pub fn for_load(store: &Arc<Store>, table: &Arc<Table>, shard: Shard, adopts: bool) -> Self {
        Self {
            adopts,
            statics: None,
            tokens: shard.slices().tokens(),
            mark_name: shard.to_string(),
            ..Self::new(store, table)
        }
    }

    /// Agrees the contract, unless that is done. A caller does this ahead of its first write to fail early.
    pub async fn agree(&self) -> Result<()> {
        let agree = async {
            let contract = match self.adopts {
                true => contract::record(&self.store, &self.table, OnDifferentContract::Keep).await?,
                false => contract::agree(&self.store, &self.table).await?,
            };
            self.table.read_erasures(&self.store).await?;
            Ok(Some(contract))
        };
        let agree_and_admit = async {
            self.last_reading.by(Box::pin(agree)).await?;
            match self.table.has_stream() {
                true => Box::pin(Confirmations::admit_stream(&self.store, &self.table)).await,
                false => Ok(Confirmations::default()),
            }
        };
        self.agreed.get_or_try_init(|| agree_and_admit).await?;
        match &self.statics {
            Some(statics) => Box::pin(statics.agree()).await,
            None => Ok(()),
        }
    }

    /// `table` may have more columns than the one that the permit was made for.
    pub(super) fn confirmed_ranges(&self, table: &Table) -> ConfirmedRanges {
        self.agreed.get().map(|confirmations| confirmations.ranges(table)).unwrap_or_default()
    }

    /// Raises the `LoadedMark` to cover a version, unless it already does. A load calls this once, for all its rows.
    pub async fn raise_mark(&self, version: Version) -> Result<()> {
        self.agree().await?;
        if version.micros() <= self.loaded.load(Relaxed) {
            return Ok(());
        }
        let mark = LoadedMark { tokens: self.tokens.clone(), version: version.raised_by(self.headroom) };
        mark.record(&self.store, &self.table, &self.mark_name).await?;
        self.loaded.fetch_max(mark.version.micros(), Relaxed);
        Ok(())
    }

    pub(super) async fn before_write(&self, records: &[Record]) -> Result<()> {
        self.agree().await?;
        if !self.table.mode.uses_dates() {
            return Ok(());
        }
        // The marks cover only rows of files and of the library, not messages.
        let rows = records.iter().filter(|record| record.channel == Channel::Batch);
        let Some(highest) = rows.map(|record| record.version).max() else { return Ok(()) };
        self.raise_mark(highest).await?;
        self.watermark.raise(&self.store, &self.table, records).await
    }
}
