//! A query of PostgreSQL as a load's input.
//!
//! `client/` talks to the server, and `absent.rs` stands in for it in a build without the feature `postgres`. The other
//! files are in every build.

#[cfg(not(feature = "postgres"))]
mod absent;
mod address;
#[cfg(feature = "postgres")]
mod client;
mod earlier;

use std::sync::Arc;
use std::time::Duration;

use lastword_cassandra::ring::Shard;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_core::error::Result;
use lastword_core::model::{Channel, CqlType};

#[cfg(not(feature = "postgres"))]
pub use self::absent::Query;
pub use self::address::{is_address, refuse_addresses, without_secrets};
#[cfg(feature = "postgres")]
pub use self::client::Query;
pub use self::earlier::EarlierLoads;

/// What the user has asked to read. It has no `Debug`, as an address may hold a password.
pub struct QueryRequest {
    pub address: String,
    pub sql: String,
    /// The address of the primary, if `address` is a replica's.
    pub primary: Option<String>,
    /// The longest wait for an answer, a lock, a transaction or a replica.
    pub max_wait: Duration,
}

/// What the rows of a query are read for.
#[derive(Debug, Clone)]
pub enum Purpose {
    /// Only the first are looked at.
    Sample,
    /// Each has its own date, so no export time is needed.
    DatedRows,
    Snapshot(TimeRequest),
}

/// What a snapshot's export time depends on, beside the server.
#[derive(Debug, Clone)]
pub struct TimeRequest {
    /// The value of `--as-of`.
    pub stated: Option<i64>,
    /// Whether a change may be dated by a field, which its transaction has set at any time before its commit.
    pub is_dated_by_field: bool,
    pub earlier: EarlierLoads,
}

impl Purpose {
    /// A snapshot for one shard of these tables.
    pub async fn snapshot(stated: Option<i64>, store: &Store, tables: &[Arc<Table>], shard: Shard) -> Result<Self> {
        let is_dated_by_field = tables.iter().any(|table| {
            [Channel::Batch, Channel::Stream].into_iter().any(|channel| table.channel(channel).modified.is_some())
        });
        let earlier = EarlierLoads::read(store, tables, shard).await?;
        Ok(Self::Snapshot(TimeRequest { stated, is_dated_by_field, earlier }))
    }
}

/// What the server says of a query's result.
pub struct SourceShape {
    /// Each column's name, and the type that holds its values.
    pub columns: Vec<(String, CqlType)>,
    /// The table that the columns are from, as `schema.table`, if there is only one.
    pub table: Option<String>,
    /// The places of that table's primary key among the columns. It is empty unless they have all of it, and the
    /// first rows do not repeat it.
    pub key: Vec<usize>,
    /// The places of the timestamps that may have digits below the millisecond.
    pub fine_times: Vec<usize>,
}
