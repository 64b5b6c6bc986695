//! A service's records, each written as the one row of a load.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::value::RawValue;

use lastword_cassandra::merge::{Doubt, Rules};
use lastword_cassandra::merge::{Settled, Singly};
use lastword_cassandra::store::{Store, token};
use lastword_cassandra::table::contract::Recheck;
use lastword_cassandra::table::past::Notes;
use lastword_cassandra::table::{Table, contract};
use lastword_cassandra::write::{Clearance, Writer};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, Outcome, Record, Reject, now};
use lastword_formats::JsonReader;

/// Partitions share this many locks.
const LOCKS: usize = 1024;
const NOTES_LAST: Duration = Duration::from_secs(60);

pub struct Writing {
    store: Arc<Store>,
    table: Arc<Table>,
    reader: Mutex<JsonReader>,
    writer: Writer,
    recheck: Recheck,
    /// With the moment at which they were read.
    notes: Mutex<Option<(Instant, Arc<Notes>)>>,
    /// This process's writes of one key take turns, so that the second sees the first.
    locks: Vec<tokio::sync::Mutex<()>>,
}

impl Writing {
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
        let clearance = Arc::new(Clearance::for_service(store, table));
        clearance.agree().await?;
        Ok(Self {
            store: store.clone(),
            table: table.clone(),
            reader,
            writer: Writer::new(store.clone(), table.clone(), clearance, store.patience),
            recheck: Recheck::default(),
            notes: Mutex::default(),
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
            Settled { doubt: Some(doubt), .. } => Err(self.refusal(doubt)),
            Settled { fate, .. } => fate.map_err(refused),
        }
    }

    async fn write_by_date(&self, record: Record) -> Result<Settled> {
        let Self { store, table, .. } = self;
        let lock = token(&table.layout, &record.cells).get().cast_unsigned() % LOCKS as u64;
        let (_turn, notes) = (self.locks[lock as usize].lock().await, self.notes().await?);
        let singly = Singly { store, table, rules: Rules::plain(table), notes: &notes };
        let (record, decision) = singly.decide(record).await?;
        Ok(singly.write(&self.writer, vec![(record, decision)]).await?.remove(0))
    }

    /// They are read again before a delete that they lack can be forgotten.
    async fn notes(&self) -> Result<Arc<Notes>> {
        let grace = Duration::from_secs(self.table.shape.gc_grace_seconds.try_into().unwrap_or(0));
        let known = self.notes.lock().clone();
        if let Some((_, notes)) = known.filter(|(read, _)| read.elapsed() < NOTES_LAST.min(grace / 2)) {
            return Ok(notes);
        }
        let (read, notes) = (Instant::now(), Notes::read(&self.store, &self.table).await?.while_others_write());
        Ok(self.notes.lock().insert((read, Arc::new(notes))).1.clone())
    }

    fn refusal(&self, doubt: Doubt) -> Error {
        let remedy = match doubt {
            Doubt::SameDate => "Write the record again with a later date",
            doubt if doubt.is_age() => "Give it a later date, or load it with `batch-loader --allow-old`",
            doubt => doubt.remedy(),
        };
        Error::new(Code::BadRecord, format!("table {}: {}. {remedy}", self.table.name, doubt.cause()))
    }
}
