//! Reading a table as its strategy means it to be read. The commands, the server and the library all come here.

mod cursor;
mod explain;
mod key;
mod page;
mod reason;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cells, JsonRow, StoredRow, TableName};

use crate::store::Store;
use crate::strategy::{Strategies, Winner};
use crate::table::{Table, contract};

pub use self::cursor::Cursor;
pub use self::explain::{CellExplanation, Explainer, Explanation};
pub use self::key::{Extent, Key, MOST_KEYS};
pub use self::page::{LARGEST_PAGE, check_limit, page};

/// The limit on the total size of the rows that [`get_many`] returns.
const MOST_MEBIBYTES: usize = 32;
const KEYS_IN_FLIGHT: usize = 16;

/// Opens a table, unless its contract says that these settings would misread it.
pub async fn open(store: &Store, config: &Config, strategies: &Strategies, name: &TableName) -> Result<Arc<Table>> {
    config.table(name)?;
    let table = Arc::new(Table::open_alone(store, config, strategies, &name.without_source()).await?).for_reading();
    check(store, config, strategies, &table).await.map(|()| table)
}

/// Fails if these settings would misread a table, or it is a follower that lacks some of its rows.
pub async fn check(store: &Store, config: &Config, strategies: &Strategies, table: &Table) -> Result<()> {
    let Some(leader) = &table.settings.follows else { return contract::check_reader(store, table).await };
    let leader = Table::open_alone(store, config, strategies, leader).await?;
    if contract::is_built(store, &leader, table).await? {
        return Ok(());
    }
    let name = &table.name;
    Err(Error::new(
        Code::NotBuilt,
        format!(
            "table {name} is not yet built from {}, so its rows may be wrong; run `lastword rebuild {name}`",
            leader.name
        ),
    ))
}

/// What is stored for one key.
pub struct KeyRows<'a> {
    table: &'a Table,
    rows: Vec<StoredRow>,
    winner: Option<Winner>,
    /// Kept only for an explanation, which needs it also when there is no row.
    asked: Option<Cells>,
}

/// How much a read is to find out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Row,
    /// Also what only an [`Explainer`] needs.
    Explained,
}

/// Reads the stored rows of one key.
pub async fn get<'a>(store: &Store, table: &'a Table, key: &Key, detail: Detail) -> Result<KeyRows<'a>> {
    let rows = match detail {
        Detail::Row => store.read(&table.row_read, &table.layout, &key.0).await?,
        Detail::Explained => store.rows(&table.layout, &key.0).await?,
    };
    Ok(KeyRows { asked: (detail == Detail::Explained).then(|| key.0.clone()), ..KeyRows::among(table, rows) })
}

/// The row of a table whose key is the one column `id`.
pub async fn by_id(store: &Store, table: &Table, id: impl ToString) -> Result<Option<JsonRow>> {
    let key = Key::from_text(table, &[("id".into(), id.to_string())], Extent::Row)?;
    get(store, table, &key, Detail::Row).await?.row()
}

/// Reads several keys, and returns their rows in the same order. Fails if the rows are too large in total.
pub async fn get_many<'a>(store: &Store, table: &'a Table, keys: Vec<Key>, detail: Detail) -> Result<Vec<KeyRows<'a>>> {
    let (mut all, mut bytes) = (Vec::with_capacity(keys.len()), 0);
    let reads = stream::iter(keys).map(|key| async move { get(store, table, &key, detail).await });
    let mut reads = reads.buffered(KEYS_IN_FLIGHT);
    while let Some(found) = reads.try_next().await? {
        bytes += found.rows.iter().map(StoredRow::bytes).sum::<usize>();
        if bytes > MOST_MEBIBYTES << 20 && !all.is_empty() {
            return Err(Error::new(
                Code::TooLarge,
                format!("the rows take over {MOST_MEBIBYTES} MiB; ask for fewer keys at once"),
            ));
        }
        all.push(found);
    }
    Ok(all)
}

impl<'a> KeyRows<'a> {
    /// `rows` are all the stored rows of one key.
    pub fn among(table: &'a Table, rows: Vec<StoredRow>) -> Self {
        Self { table, winner: table.strategy.winner(&rows), rows, asked: None }
    }

    fn key(&self) -> Option<&Cells> {
        self.asked.as_ref().or(self.rows.first().map(|row| &row.key))
    }

    fn live(&self) -> Option<(&StoredRow, Winner)> {
        live(&self.rows, self.winner)
    }

    pub fn is_live(&self) -> bool {
        self.live().is_some()
    }

    /// The row that a reader should see.
    pub fn row(&self) -> Result<Option<JsonRow>> {
        self.live().map(|(row, _)| self.json(row)).transpose()
    }

    fn json(&self, row: &StoredRow) -> Result<JsonRow> {
        self.table.layout.to_json(row.content()).map_err(Error::internal)
    }
}

/// Which of one key's rows a reader should see.
pub fn live(rows: &[StoredRow], winner: Option<Winner>) -> Option<(&StoredRow, Winner)> {
    let winner = winner.filter(|winner| winner.live)?;
    Some((rows.get(winner.index)?, winner))
}
