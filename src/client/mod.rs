//! Reading and writing lastword's tables from a Rust service.
//!
//! Keys and rows are any types that serde can turn into, or read from, JSON objects, with values formatted as `lastword
//! get` prints them. The futures need a Tokio runtime of either kind. `docs/guides/library.md` has the rules.
//!
//! ```no_run
//! use lastword::client::{Client, Error};
//! use serde_json::{Value, json};
//!
//! async fn rename() -> Result<Option<Value>, Error> {
//!     let people = Client::open("lastword.toml").await?.table("shop.person").await?;
//!     people.write(&json!({ "id": 7, "name": "Ada", "modified_at": "2024-03-01T09:30:00Z" })).await?;
//!     people.get(&json!({ "id": 7 })).await
//! }
//! ```

mod error;
mod table;
mod write;

use std::path::Path;
use std::sync::Arc;

use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;

pub use self::error::Error;
pub use self::table::{Page, Table};
pub use lastword_cassandra::read::Explanation;
pub use lastword_core::model::Outcome;

/// A connection to the cluster of a configuration file. Clones share it.
#[derive(Clone)]
pub struct Client {
    config: Arc<Config>,
    strategies: Strategies,
    store: Arc<Store>,
}

impl Client {
    /// Reads the configuration, and connects to its Cassandra.
    pub async fn open(config: impl AsRef<Path>) -> Result<Self, Error> {
        let config = Arc::new(Config::load(config.as_ref())?);
        let store = Store::connect_impatiently(&config.cassandra).await?;
        Ok(Self { config, strategies: Strategies::built_in(), store })
    }

    /// Offers these strategies in place of the built-in ones.
    #[must_use]
    pub fn with_strategies(self, strategies: Strategies) -> Self {
        Self { strategies, ..self }
    }

    /// A configured table, such as `shop.person`, with the columns that it has now. Keep it for many calls.
    ///
    /// `shop.person.scores` writes as the source `scores` does. It reads whole rows, as the table does.
    pub async fn table(&self, name: &str) -> Result<Table, Error> {
        let name = name.parse().map_err(Error::Usage)?;
        let table = lastword_cassandra::table::Table::open(&self.store, &self.config, &self.strategies, &name).await?;
        lastword_cassandra::read::check(&self.store, &self.config, &self.strategies, &table.for_reading()).await?;
        Ok(Table::new(self.store.clone(), table))
    }
}

/// Shows no fields, because the configuration may hold secrets.
impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
