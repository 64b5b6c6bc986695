//! One table, with keys and rows as a caller's own types.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use lastword_cassandra::read::{self, Cursor, Detail, Explainer, Explanation, Extent, Key, KeyRows};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::contract::{self, Recheck};
use lastword_core::model::Outcome;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::sync::OnceCell;

use super::error::Error;
use super::write::RecordWriter;

type Result<T> = std::result::Result<T, Error>;

/// A table that is read and written as its strategy means it to be. Clones are cheap, and may be used at once.
#[derive(Clone)]
pub struct Table(Arc<Shared>);

struct Shared {
    store: Arc<Store>,
    table: Arc<lastword_cassandra::table::Table>,
    /// The columns that this source writes, where `table` has those of all.
    written: Arc<lastword_cassandra::table::Table>,
    recheck: Recheck,
    /// Created by the first write, so that a reader needs no write permission.
    record_writer: OnceCell<RecordWriter>,
}

/// Some rows of a partition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page<T> {
    /// In the table's order. There may be fewer than the limit, or none, on a page that is not the last.
    pub rows: Vec<T>,
    /// The cursor to pass for the next page, or `None` on the last page.
    pub cursor: Option<String>,
}

impl Table {
    pub(super) fn new(store: Arc<Store>, written: Arc<lastword_cassandra::table::Table>) -> Self {
        let table = written.for_reading();
        Self(Arc::new(Shared { store, table, written, recheck: Recheck::default(), record_writer: OnceCell::new() }))
    }

    /// The freshest row of a key, unless there is none or it is deleted. `key` has the columns of the primary key.
    pub async fn get<T: DeserializeOwned>(&self, key: &impl Serialize) -> Result<Option<T>> {
        row_of(&self.find(key, Detail::Row).await?)
    }

    /// Why a key has the row that it has, or none.
    pub async fn explain(&self, key: &impl Serialize) -> Result<Explanation> {
        let found = self.find(key, Detail::Explained).await?;
        Ok(Explainer::read(&self.0.store, &self.0.table).await?.explain(&found)?)
    }

    /// The rows of up to 1,000 keys, in their order.
    pub async fn get_many<T: DeserializeOwned>(&self, keys: &[impl Serialize]) -> Result<Vec<Option<T>>> {
        let Shared { store, table, .. } = self.checked().await?;
        let keys = Key::all_from_json(table, &keys.iter().map(to_json).collect::<Result<Vec<_>>>()?)?;
        read::get_many(store, table, keys, Detail::Row).await?.iter().map(row_of).collect()
    }

    /// Up to `limit` rows, at most 1,000, of a partition. `within` has the partition key, and may have the first
    /// clustering columns too. `cursor` is that of the page before.
    pub async fn page<T: DeserializeOwned>(
        &self,
        within: &impl Serialize,
        limit: usize,
        cursor: Option<&str>,
    ) -> Result<Page<T>> {
        let Shared { store, table, .. } = self.checked().await?;
        let within = Key::from_json(table, &to_json(within)?, Extent::Partition)?;
        let after = cursor.map(|text| Cursor::parse(text, &table.layout, &within)).transpose()?;
        let page = read::page(store, table, &within, after, read::check_limit(limit)?).await?;
        Ok(Page { rows: page.found.iter().map(row_of).flatten_ok().try_collect()?, cursor: page.cursor })
    }

    /// Stores a record as a load of that one row would: it has a file's fields, with its date, and loses to newer
    /// records. A record that is bad, or that a load would count as a conflict, is [`Error::Refused`].
    pub async fn write(&self, record: &impl Serialize) -> Result<Outcome> {
        let Shared { store, written, record_writer, .. } = &*self.0;
        let begin = || async {
            for part in written.parts() {
                store.check_unmasked(&part.layout).await?;
            }
            RecordWriter::begin(store, written).await
        };
        let record_writer = record_writer.get_or_try_init(begin).await?;
        Ok(record_writer.write(&to_json(record)?).await?)
    }

    async fn find(&self, key: &impl Serialize, detail: Detail) -> Result<KeyRows<'_>> {
        let Shared { store, table, .. } = self.checked().await?;
        Ok(read::get(store, table, &Key::from_json(table, &to_json(key)?, Extent::Row)?, detail).await?)
    }

    async fn checked(&self) -> Result<&Shared> {
        let Shared { store, table, recheck, .. } = &*self.0;
        recheck.if_due(contract::check_reader(store, table)).await?;
        Ok(&self.0)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({})", self.0.table.name)
    }
}

fn to_json(value: &impl Serialize) -> Result<Box<RawValue>> {
    serde_json::value::to_raw_value(value)
        .map_err(|error| Error::Usage(format!("the value has no form in JSON: {error}")))
}

/// Converts the row through JSON text, so that no number is rounded.
fn row_of<T: DeserializeOwned>(found: &KeyRows<'_>) -> Result<Option<T>> {
    let row = found.row()?.map(|row| serde_json::from_slice(&serde_json::to_vec(&row)?));
    row.transpose().map_err(|error| {
        // serde's message quotes the value, which may be private, so only the part about what it expected is kept.
        let text = error.to_string();
        let cause = text.rsplit_once(", expected ").map_or(text.clone(), |(_, wanted)| format!("expected {wanted}"));
        Error::Usage(format!("the row does not fit the type {}: {cause}", std::any::type_name::<T>()))
    })
}
