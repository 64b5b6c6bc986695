//! A service's records, each written as the one row of a load.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lastword_cassandra::merge::{Conflict, FinalResult, MergeRules, RecordMerger};
use lastword_cassandra::store::{Store, token};
use lastword_cassandra::table::contract::Recheck;
use lastword_cassandra::table::state::TableState;
use lastword_cassandra::table::{Table, contract};
use lastword_cassandra::write::{WritePermit, Writer};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, Outcome, Record, Reject, now};
use lastword_formats::JsonReader;
use parking_lot::Mutex;
use serde_json::value::RawValue;

/// Partitions share this many locks.
const LOCKS: usize = 1024;
const STATE_CACHE_TIME: Duration = Duration::from_secs(60);

/// Writes single records to one table for a service.
pub struct RecordWriter {
    store: Arc<Store>,
    table: Arc<Table>,
    reader: Mutex<JsonReader>,
    writer: Writer,
    recheck: Recheck,
    /// The cached table state, with the time at which it was read.
    table_state: Mutex<Option<(Instant, Arc<TableState>)>>,
    /// Writes to one key from this process run one at a time, so that the second sees the first.
    locks: Vec<tokio::sync::Mutex<()>>,
}

impl RecordWriter {
    pub async fn begin(store: &Arc<Store>, table: &Arc<Table>) -> Result<Self> {
        if table.mode.holds_stream() {
            return Err(Error::new(
                Code::Config,
                format!(
                    "table {}: under `{}` a load undoes every write that the stream cannot bring back; send the change \
                 through the topic, or choose another strategy",
                    table.name,
                    table.strategy.name()
                ),
            ));
        }
        let reader = Mutex::new(JsonReader::new(table.mapping(Channel::Batch)?));
        let permit = Arc::new(WritePermit::for_service(store, table));
        permit.agree().await?;
        Ok(Self {
            store: store.clone(),
            table: table.clone(),
            reader,
            writer: Writer::new(store.clone(), table.clone(), permit, store.retry_limit),
            recheck: Recheck::default(),
            table_state: Mutex::default(),
            locks: std::iter::repeat_with(Default::default).take(LOCKS).collect(),
        })
    }

    pub async fn write(&self, json: &RawValue) -> Result<Outcome> {
        let Self { store, table, .. } = self;
        let refused = |reject: Reject| Error::new(Code::BadRecord, format!("table {}: {reject}", table.name));
        let record = self.reader.lock().read(json.get().as_bytes(), now());
        let record = record.map_err(|rejected| refused(rejected.reject))?;
        self.recheck.if_due(contract::check_writer(store, table)).await?;
        if !table.mode.uses_dates() {
            return self.writer.write(vec![record]).await?.remove(0).map_err(refused);
        }
        match self.write_by_date(record).await? {
            FinalResult { conflict: Some(conflict), .. } => Err(self.refusal(conflict)),
            FinalResult { result, .. } => result.map_err(refused),
        }
    }

    async fn write_by_date(&self, record: Record) -> Result<FinalResult> {
        let Self { store, table, .. } = self;
        let lock = token(&table.layout, &record.cells).get().cast_unsigned() % LOCKS as u64;
        let (_turn, table_state) = (self.locks[lock as usize].lock().await, self.table_state().await?);
        let merger = RecordMerger { store, table, rules: MergeRules::plain(table), table_state: &table_state };
        let (record, decision) = merger.decide(record).await?;
        Ok(merger.write(&self.writer, vec![(record, decision)]).await?.remove(0))
    }

    /// Returns the table state. The cache expires within half of `gc_grace_seconds`, so the state is read again before
    /// Cassandra can purge a tombstone that it does not know of.
    async fn table_state(&self) -> Result<Arc<TableState>> {
        let grace = Duration::from_secs(self.table.shape.gc_grace_seconds.try_into().unwrap_or(0));
        let known = self.table_state.lock().clone();
        if let Some((_, table_state)) = known.filter(|(read, _)| read.elapsed() < STATE_CACHE_TIME.min(grace / 2)) {
            return Ok(table_state);
        }
        let (read, table_state) =
            (Instant::now(), TableState::read(&self.store, &self.table).await?.while_others_write());
        Ok(self.table_state.lock().insert((read, Arc::new(table_state))).1.clone())
    }

    fn refusal(&self, conflict: Conflict) -> Error {
        let remedy = match conflict {
            Conflict::SameDate => "Write the record again with a later date",
            conflict if conflict.is_age() => "Give it a later date, or load it with `batch-loader --allow-old`",
            conflict => conflict.remedy(),
        };
        Error::new(Code::BadRecord, format!("table {}: {}. {remedy}", self.table.name, conflict.cause()))
    }
}
