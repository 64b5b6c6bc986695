//! A service's records, each written as the one row of a load.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lastword_cassandra::merge::{Conflict, Decision, FinalResult, MergeRules, RecordMerger};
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
    recheck: Recheck,
    /// For the rows, and then for the static columns if there are any.
    parts: Vec<PartWriter>,
    /// Writes to one partition from this process run one at a time, so that the second sees the first.
    locks: Vec<tokio::sync::Mutex<()>>,
}

struct PartWriter {
    table: Arc<Table>,
    writer: Writer,
    /// The cached table state, with the time at which it was read.
    table_state: Mutex<Option<(Instant, Arc<TableState>)>>,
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
        let reader = Mutex::new(JsonReader::new(Arc::new(table.mapping(Channel::Batch)?.into())));
        let permit = Arc::new(WritePermit::for_service(store, table));
        permit.agree().await?;
        let permits = [permit.clone()].into_iter().chain(permit.statics.clone());
        let parts = table.parts().zip(permits).map(|(table, permit)| PartWriter {
            table: table.clone(),
            writer: Writer::new(store.clone(), table.clone(), permit, store.retry_limit),
            table_state: Mutex::default(),
        });
        Ok(Self {
            store: store.clone(),
            table: table.clone(),
            reader,
            parts: parts.collect(),
            recheck: Recheck::default(),
            locks: std::iter::repeat_with(Default::default).take(LOCKS).collect(),
        })
    }

    pub async fn write(&self, json: &RawValue) -> Result<Outcome> {
        let Self { store, table, .. } = self;
        let refused = |reject: Reject| Error::new(Code::BadRecord, format!("table {}: {reject}", table.name));
        let record = self.reader.lock().read(json.get().as_bytes(), now());
        let Some(record) = record.map_err(|rejected| refused(rejected.reject))? else { return Ok(Outcome::Filtered) };
        let check = async {
            contract::check_writer(store, table).await?;
            Box::pin(contract::check_running_writer(store, table)).await
        };
        self.recheck.if_due(check).await?;
        if !table.mode.uses_dates() {
            return self.parts[0].writer.write(vec![record]).await?.remove(0).map_err(refused);
        }
        match self.write_by_date(record).await? {
            FinalResult { conflict: Some(conflict), .. } => Err(self.refusal(conflict)),
            FinalResult { result, .. } => result.map_err(refused),
        }
    }

    async fn write_by_date(&self, mut record: Record) -> Result<FinalResult> {
        let Self { store, table, .. } = self;
        let lock = token(&table.layout, &record.cells).get().cast_unsigned() % LOCKS as u64;
        let _turn = self.locks[lock as usize].lock().await;
        let statics = record.statics.take().map(|statics| *statics);
        let (erased_before, key) = (table.erased_keys(), Record::of_key(record.cells.clone(), true));
        if erased_before.has(&table.layout, &record.cells)
            && table.read_erasures(store).await?.has(&table.layout, &record.cells)
        {
            return Ok(FinalResult::is(self.parts[0].writer.write(vec![record]).await?.remove(0)));
        }
        // Nothing is written if either the row or its static columns are in conflict.
        let mut decided = Vec::new();
        for (part, record) in self.parts.iter().zip([record].into_iter().chain(statics)) {
            let table_state = part.table_state(store).await?;
            match part.merger(store, &table_state).decide(record).await? {
                (_, Decision::Conflict(conflict)) => return Ok(FinalResult::conflict(conflict)),
                decision => decided.push((part, table_state, decision)),
            }
        }
        let mut results = Vec::new();
        for (part, table_state, decision) in decided {
            let result = part.merger(store, &table_state).write(&part.writer, vec![decision]).await?.remove(0);
            if result.conflict.is_some() || matches!(result.result, Err(_) | Ok(Outcome::Erased)) {
                return Ok(result);
            }
            results.push(result.result);
        }
        // The key may have been erased before its static columns were written.
        self.parts[0].writer.take_back_erased(&erased_before, &[key], &mut results).await?;
        Ok(FinalResult::is(results.remove(0)))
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

impl PartWriter {
    fn merger<'a>(&'a self, store: &'a Store, table_state: &'a TableState) -> RecordMerger<'a> {
        RecordMerger { store, table: &self.table, rules: MergeRules::plain(&self.table), table_state }
    }

    /// Returns the table state. The cache expires within half of `gc_grace_seconds`, so the state is read again before
    /// Cassandra can purge a tombstone that it does not know of.
    async fn table_state(&self, store: &Store) -> Result<Arc<TableState>> {
        let grace = Duration::from_secs(self.table.shape.gc_grace_seconds.try_into().unwrap_or(0));
        let known = self.table_state.lock().clone();
        if let Some((_, table_state)) = known.filter(|(read, _)| read.elapsed() < STATE_CACHE_TIME.min(grace / 2)) {
            return Ok(table_state);
        }
        let (read, table_state) = (Instant::now(), TableState::read(store, &self.table).await?.while_others_write());
        Ok(self.table_state.lock().insert((read, Arc::new(table_state))).1.clone())
    }
}
