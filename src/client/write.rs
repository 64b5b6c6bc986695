//! A service's records, each written as the one row of a load.
//!
//! A load settles ties among its rows before it writes. These come one by one, so each is first held against the
//! stored row, as a replayed reject is.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;
use serde_json::value::RawValue;

use crate::apply::Writer;
use crate::error::{Error, Result};
use crate::format::MessageReader;
use crate::merge::settle_tie;
use crate::model::{Channel, MICROS_PER_SECOND, Outcome, Record, Reject, now};
use crate::store::{KeyRead, Store, Times};
use crate::table::contract::Recheck;
use crate::table::marks::Loaded;
use crate::table::{Table, contract};

/// The mark of the highest version is raised this far ahead, so that few writes have to raise it.
const HEADROOM: i64 = MICROS_PER_SECOND;

pub struct Writing {
    store: Arc<Store>,
    table: Arc<Table>,
    reader: Mutex<MessageReader>,
    writer: Writer,
    recheck: Recheck,
    marked: AtomicI64,
}

impl Writing {
    pub async fn begin(store: &Arc<Store>, table: &Arc<Table>) -> Result<Self> {
        if table.needs.holds_stream {
            return Err(Error::Usage(format!(
                "table {}: under `{}` a load undoes every write that the stream cannot bring back; send the change \
                 through the topic, or choose another strategy",
                table.name,
                table.strategy.name()
            )));
        }
        let reader = Mutex::new(MessageReader::new(table.mapping(Channel::Batch)?));
        contract::agree(store, table).await?;
        let (store, table) = (store.clone(), table.clone());
        let writer = Writer::new(store.clone(), table.clone(), store.patience);
        Ok(Self { store, table, reader, writer, recheck: Recheck::default(), marked: AtomicI64::new(i64::MIN) })
    }

    pub async fn write(&self, json: &RawValue) -> Result<Outcome> {
        let Self { store, table, .. } = self;
        let refused = |reject: Reject| Error::Refused(format!("table {}: {reject}", table.name));
        let record = self.reader.lock().read(json.get().as_bytes(), now());
        let record = record.map_err(|rejected| refused(rejected.reject))?;
        self.recheck.if_due(contract::check_writer(store, table)).await?;
        if table.needs.dates {
            if let Some(outcome) = self.settle(&record).await? {
                return Ok(outcome);
            }
            self.mark(record.version).await?;
        }
        self.writer.write(vec![record]).await?.remove(0).map_err(refused)
    }

    /// The outcome of a record that is not to be sent.
    async fn settle(&self, record: &Record) -> Result<Option<Outcome>> {
        let (layout, version) = (&self.table.layout, record.version);
        let rows = self.store.read(&KeyRead::new(layout, Times::Written), layout, &record.cells).await?;
        match settle_tie(layout, record, &(version..=version), &rows, now()) {
            Some(Outcome::Conflict) => Err(Error::Refused(format!(
                "table {}: this key has other content of the same date, and nothing says which came later; give the \
                 record a later date",
                self.table.name
            ))),
            settled => Ok(settled),
        }
    }

    async fn mark(&self, version: i64) -> Result<()> {
        if version > self.marked.load(Relaxed) {
            Loaded::raise(&self.store, &self.table, version + HEADROOM).await?;
            self.marked.fetch_max(version + HEADROOM, Relaxed);
        }
        Ok(())
    }
}
