//! The tables that are served, kept up to date with their schemas, contracts and loads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use futures::future::{join_all, try_join_all};
use indexmap::IndexMap;
use parking_lot::{RwLock, RwLockReadGuard};
use tokio::sync::Mutex;

use super::READ_TIME;
use super::problem::Problem;
use crate::commands::status::Status;
use lastword_cassandra::read;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::history::LoadRecord;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Kind, Result, suggest};
use lastword_core::model::TableName;
use lastword_core::model::value::excerpt;

const LOOK_EVERY: Duration = Duration::from_secs(5);
const STATUS_KEPT: Duration = Duration::from_secs(1);
/// Among so many is each shard's last load looked for.
const LOADS_KEPT: i32 = 64;

pub struct Catalog {
    pub store: Arc<Store>,
    config: Config,
    strategies: Strategies,
    tables: IndexMap<TableName, Served>,
    status: Mutex<Option<(Instant, Arc<Status>)>>,
}

pub struct Served {
    pub name: String,
    known: RwLock<Known>,
}

/// What the last good look has found, and why a later one has failed.
pub struct Known {
    pub table: Arc<Table>,
    pub loads: Vec<LoadRecord>,
    pub fault: Option<Error>,
}

impl Known {
    async fn find(store: &Store, config: &Config, strategies: &Strategies, name: &TableName) -> Result<Self> {
        let table = read::open(store, config, strategies, name).await?;
        store.try_reading(&table.layout).await?;
        Ok(Self { table, loads: LoadRecord::latest(store, name, LOADS_KEPT).await?, fault: None })
    }
}

impl Served {
    pub fn known(&self) -> RwLockReadGuard<'_, Known> {
        self.known.read()
    }

    /// The table, unless it would be misread. An outage may be over, so it stops nobody from trying.
    pub fn table(&self) -> Result<Arc<Table>> {
        match &*self.known() {
            Known { fault: Some(lasting), .. } if lasting.kind() == Kind::Usage => Err(lasting.clone()),
            known => Ok(known.table.clone()),
        }
    }

    fn update(&self, found: Result<Known>) {
        let mut known = self.known.write();
        match (found, &known.fault) {
            (Ok(found), fault) => {
                fault.iter().for_each(|_| tracing::info!("{} can be read again", self.name));
                *known = found;
            }
            // An outage does not mend what was wrong before it.
            (Err(error), Some(_)) if error.is_unfinished_work() => {}
            (Err(error), fault) if fault.as_ref() == Some(&error) => {}
            (Err(error), _) => {
                tracing::warn!("{} cannot be read: {error}", self.name);
                known.fault = Some(error);
            }
        }
    }
}

impl Catalog {
    pub async fn open(config: Config, strategies: Strategies, names: Vec<TableName>) -> Result<Arc<Self>> {
        let store = Store::connect_impatiently(&config.cassandra).await?;
        let found = try_join_all(names.iter().map(|name| Known::find(&store, &config, &strategies, name))).await?;
        let served = |(name, known): (TableName, _)| {
            (name.clone(), Served { name: name.to_string(), known: RwLock::new(known) })
        };
        let tables = names.into_iter().zip(found).map(served).collect();
        Ok(Arc::new(Self { store, config, strategies, tables, status: Mutex::default() }))
    }

    pub fn all(&self) -> impl Iterator<Item = &Served> {
        self.tables.values()
    }

    pub fn find(&self, typed: &str) -> Result<&Served, Problem> {
        typed.parse().ok().and_then(|name: TableName| self.tables.get(&name)).ok_or_else(|| {
            let typed_part: String = typed.chars().take(100).collect();
            let hint = suggest(&typed_part, self.all().map(|served| served.name.as_str()));
            Problem::new(StatusCode::NOT_FOUND, "no_table", format!("no table {} is served{hint}", excerpt(typed)))
        })
    }

    pub async fn watch(self: Arc<Self>) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            join_all(self.tables.iter().map(|(name, served)| self.look(name, served))).await;
        }
    }

    async fn look(&self, name: &TableName, served: &Served) {
        let found =
            tokio::time::timeout(READ_TIME, Known::find(&self.store, &self.config, &self.strategies, name)).await;
        served.update(
            found.unwrap_or_else(|_| Err(Error::new(Code::CassandraUnavailable, "Cassandra is not answering"))),
        );
    }

    /// However many ask, and whether or not they wait for it, the servers are asked by one at a time.
    pub async fn status(self: &Arc<Self>) -> Result<Arc<Status>> {
        let (catalog, asked) = (self.clone(), Instant::now());
        let answer = async move {
            let Self { store, config, strategies, tables, status } = &*catalog;
            let mut kept = status.lock().await;
            if let Some((_, status)) = kept.as_ref().filter(|(made, _)| *made + STATUS_KEPT > asked) {
                return Ok(status.clone());
            }
            let names: Vec<TableName> = tables.keys().cloned().collect();
            let status =
                Arc::new(crate::commands::status::status(Ok(store.clone()), config, strategies, &names).await?);
            Ok(kept.insert((Instant::now(), status)).1.clone())
        };
        tokio::spawn(answer).await.map_err(Error::of_worker)?
    }
}
