//! The tables that are served, kept up to date with their schemas, contracts and loads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use futures::future::join_all;
use indexmap::IndexMap;
use lastword_cassandra::read;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::history::LoadRecord;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Kind, Result, suggest};
use lastword_core::model::TableName;
use lastword_core::model::value::excerpt;
use parking_lot::{RwLock, RwLockReadGuard};
use tokio::sync::Mutex;

use super::metrics::GoodReads;
use super::problem::Problem;
use super::timeouts::READ_TIME;
use crate::commands::open;
use crate::commands::status::{StatusReport, survey};

const REFRESH_INTERVAL: Duration = Duration::from_secs(5);
const STATUS_CACHE_TIME: Duration = Duration::from_secs(1);
/// How many recent loads are searched for each shard's last load.
const LOADS_KEPT: i32 = 64;

/// All the tables that are served.
pub struct Catalog {
    pub store: Arc<Store>,
    config: Config,
    strategies: Strategies,
    tables: IndexMap<TableName, ServedTable>,
    status: Mutex<Option<(Instant, Arc<StatusReport>)>>,
}

/// One table that is served, with what was last read about it.
pub struct ServedTable {
    pub name: String,
    pub good_reads: GoodReads,
    info: RwLock<TableInfo>,
}

/// What the last successful refresh found, and the error if a later one failed.
#[derive(Default)]
pub struct TableInfo {
    /// `None` until the table has once been read.
    pub table: Option<Arc<Table>>,
    /// The latest loads of the table, and of each of its other sources.
    pub loads: Vec<(TableName, Vec<LoadRecord>)>,
    pub fault: Option<Error>,
}

impl TableInfo {
    async fn find(store: &Store, config: &Config, strategies: &Strategies, name: &TableName) -> Result<Self> {
        let table = read::open(store, config, strategies, name).await?;
        store.try_reading(&table.layout).await?;
        let mut loads = Vec::new();
        for (writer, _) in config.writers().filter(|(writer, _)| writer.without_source() == *name).collect::<Vec<_>>() {
            let latest = LoadRecord::latest(store, &writer, LOADS_KEPT).await?;
            loads.push((writer, latest));
        }
        Ok(Self { table: Some(table), loads, fault: None })
    }
}

impl ServedTable {
    pub fn info(&self) -> RwLockReadGuard<'_, TableInfo> {
        self.info.read()
    }

    /// Returns the table, unless a configuration error means that it would be misread. An outage does not stop a
    /// request for a table that has been read before, because it may be over.
    pub fn table(&self) -> Result<Arc<Table>> {
        let info = self.info();
        match (&info.table, &info.fault) {
            (_, Some(permanent)) if permanent.kind() == Kind::Usage => Err(permanent.clone()),
            (Some(table), _) => Ok(table.clone()),
            (None, fault) => Err(fault.clone().unwrap_or_else(|| Error::internal("the table has not been read"))),
        }
    }

    fn update(&self, found: Result<TableInfo>) {
        let mut info = self.info.write();
        match (found, &info.fault) {
            (Ok(found), fault) => {
                if fault.is_some() {
                    tracing::info!("{} can be read again", self.name);
                }
                *info = found;
            }
            // An outage must not hide an error that was found before it.
            (Err(error), Some(_)) if error.is_unfinished_work() => {}
            (Err(error), fault) if fault.as_ref() == Some(&error) => {}
            (Err(error), _) => {
                tracing::warn!("{} cannot be read: {error}", self.name);
                info.fault = Some(error);
            }
        }
    }
}

impl Catalog {
    /// Fails only if none of the tables can be read.
    pub async fn open(config: Config, strategies: Strategies, names: Vec<TableName>) -> Result<Arc<Self>> {
        let store = Store::connect_impatiently(&config.cassandra).await?;
        let found = join_all(names.iter().map(|name| TableInfo::find(&store, &config, &strategies, name))).await;
        if let Some(Err(first)) = found.first().filter(|_| found.iter().all(Result::is_err)) {
            return Err(first.clone());
        }
        let mut tables = IndexMap::new();
        for (name, found) in names.into_iter().zip(found) {
            let served =
                ServedTable { name: name.to_string(), good_reads: GoodReads::default(), info: RwLock::default() };
            served.update(found);
            tables.insert(name, served);
        }
        Ok(Arc::new(Self { store, config, strategies, tables, status: Mutex::default() }))
    }

    pub fn all(&self) -> impl Iterator<Item = &ServedTable> {
        self.tables.values()
    }

    pub fn find(&self, typed: &str) -> Result<&ServedTable, Problem> {
        // Most clients write a name as it is shown, and then it need not be parsed.
        if let Some(served) = self.all().find(|served| served.name == typed) {
            return Ok(served);
        }
        typed.parse().ok().and_then(|name: TableName| self.tables.get(&name)).ok_or_else(|| {
            let typed_part: String = typed.chars().take(100).collect();
            let hint = suggest(&typed_part, self.all().map(|served| served.name.as_str()));
            Problem::new(StatusCode::NOT_FOUND, "no_table", format!("no table {} is served{hint}", excerpt(typed)))
        })
    }

    pub async fn watch(self: Arc<Self>) {
        loop {
            tokio::time::sleep(REFRESH_INTERVAL).await;
            join_all(self.tables.iter().map(|(name, served)| self.refresh(name, served))).await;
        }
    }

    async fn refresh(&self, name: &TableName, served: &ServedTable) {
        let found =
            tokio::time::timeout(READ_TIME, TableInfo::find(&self.store, &self.config, &self.strategies, name)).await;
        served.update(
            found.unwrap_or_else(|_| Err(Error::new(Code::CassandraUnavailable, "Cassandra is not answering"))),
        );
    }

    /// Returns the status, which is cached briefly. Only one task queries the servers at a time, even if clients
    /// disconnect while they wait.
    pub async fn status(self: &Arc<Self>) -> Result<Arc<StatusReport>> {
        let (catalog, asked) = (self.clone(), Instant::now());
        let answer = async move {
            let Self { store, config, strategies, tables, status } = &*catalog;
            let mut cached = status.lock().await;
            if let Some((_, status)) = cached.as_ref().filter(|(made, _)| *made + STATUS_CACHE_TIME > asked) {
                return Ok(status.clone());
            }
            let names = open::status_names(config, strategies, &Vec::from_iter(tables.keys().cloned()))?;
            let (at, mut surveyed) = survey(Ok(store.clone()), config, strategies, &names).await?;
            // The survey reads no row, and so misses a table that this server alone cannot read.
            for table in surveyed.iter_mut().filter(|table| table.faults.is_empty()) {
                table.faults.extend(catalog.find(&table.table).ok().and_then(|served| served.table().err()));
            }
            let status = Arc::new(StatusReport::new(at, surveyed));
            *cached = Some((Instant::now(), status.clone()));
            Ok(status)
        };
        tokio::spawn(answer).await.map_err(Error::of_worker)?
    }
}
