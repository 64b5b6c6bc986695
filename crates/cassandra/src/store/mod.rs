//! The connection to Cassandra and all CQL. No other module uses the driver.

mod borrowed_times;
mod capabilities;
mod claims;
mod extensions;
mod fault;
mod import;
mod levels;
mod masks;
mod names;
mod quorums;
mod read;
mod redact;
mod retry;
mod ring;
mod scan;
mod schema;
mod scratch;
mod security;
mod shared_row;
mod state;
mod truncations;
mod unmapped;
mod write;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use lastword_core::config::{self, CassandraSettings};
use lastword_core::error::{Code, Error, Result};
use parking_lot::Mutex;
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::policies::retry::FallthroughRetryPolicy;
use scylla::response::query_result::QueryResult;
use scylla::serialize::row::SerializeRow;
use scylla::statement::prepared::PreparedStatement;
use scylla::statement::{Consistency, SerialConsistency, Statement};

use self::fault::unreadable;
use self::security::Security;

pub use borrowed_times::{borrow_times, is_untimed};
pub use capabilities::Capabilities;
pub use fault::{Fault, ReplicaFailure};
pub use quorums::QuorumScope;
pub use read::{CellMetadata, KeyRead, PartitionSlice};
pub use retry::{Retry, RetryLimit};
pub use ring::{Replicas, routing_key, token};
pub use scan::Scanner;
pub use scratch::Replication;
pub use shared_row::{RowNote, RowState, SharedRow};
pub use state::{StateDocument, names_under};
pub use truncations::Truncations;
pub use write::{Bound, Statements};
pub(crate) use write::{channel_name, is_whole_row};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the server's own time-outs, so that its answer usually comes first.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const READS_IN_FLIGHT: usize = 32;

/// A connection to a cluster.
pub struct Store {
    session: Session,
    /// The role that it has logged in as.
    role: Option<String>,
    serial_consistency: config::SerialConsistency,
    consistency: levels::Levels,
    datacenter: Option<String>,
    prepared: Mutex<HashMap<String, PreparedStatement>>,
    requests: AtomicU64,
    /// Held while a change of the schema is under way.
    schema_change: tokio::sync::Mutex<()>,
    pub capabilities: Capabilities,
    /// How long a request other than a record's write is tried.
    pub retry_limit: RetryLimit,
    /// Whether writes for the same replicas may share a request.
    pub batching: bool,
    /// The `latency-target` setting. Writes and scans slow down so that other clients' reads stay below it.
    pub latency_target: Option<Duration>,
}

impl Store {
    pub async fn connect(settings: &CassandraSettings) -> Result<Arc<Self>> {
        Self::connect_with(settings, RetryLimit::For(settings.give_up_after)).await
    }

    /// Connects with brief retries, for callers that should report an outage instead of waiting for its end.
    pub async fn connect_impatiently(settings: &CassandraSettings) -> Result<Arc<Self>> {
        Self::connect_with(settings, RetryLimit::Brief).await
    }

    async fn connect_with(settings: &CassandraSettings, retry_limit: RetryLimit) -> Result<Arc<Self>> {
        let profile = ExecutionProfile::builder()
            .consistency(consistency(settings.consistency))
            .serial_consistency(Some(match settings.serial_consistency {
                config::SerialConsistency::Serial => SerialConsistency::Serial,
                config::SerialConsistency::LocalSerial => SerialConsistency::LocalSerial,
            }))
            .request_timeout(Some(REQUEST_TIMEOUT))
            // Whether to try again is decided in `fault`, and nowhere else.
            .retry_policy(Arc::new(FallthroughRetryPolicy))
            .build();
        let mut builder = SessionBuilder::new()
            .known_nodes(&settings.nodes)
            .connection_timeout(CONNECT_TIMEOUT)
            // One type that the driver cannot parse, in any keyspace, would cost it the whole ring.
            .fetch_full_schema_metadata(false)
            .default_execution_profile_handle(profile.into_handle());
        if let Some(datacenter) = &settings.datacenter {
            builder = builder.prefer_datacenter(datacenter.clone());
        }
        let unreachable = |cause: String| {
            let nodes = settings.nodes.join(", ");
            Error::new(
                Code::CassandraUnavailable,
                format!(
                    "cannot reach Cassandra at {nodes}: {cause}; check that it is running, and `nodes` in [cassandra]"
                ),
            )
        };
        let security = Security::new(settings);
        let secured = security.apply(builder.clone()).map_err(|error| error.within("[cassandra]"))?;
        let attempt = async {
            match secured.build().await {
                Ok(session) => Ok(session),
                Err(error) => {
                    let refusal = security.refusal(&error, builder).await;
                    Err(refusal.unwrap_or_else(|| unreachable(fault::root_cause(&error))))
                }
            }
        };
        let session = tokio::time::timeout(REQUEST_TIMEOUT, attempt)
            .await
            .map_err(|_| unreachable("it does not answer".into()))??;
        security.check_nodes(&session)?;
        check_datacenter(&session, settings.datacenter.as_deref())?;
        let capabilities = Box::pin(Capabilities::read(&session, retry_limit)).await?;
        let (prepared, requests, schema_change) = Default::default();
        let CassandraSettings { batching, latency_target, serial_consistency, .. } = *settings;
        let consistency = levels::Levels::of(settings);
        let datacenter = settings.datacenter.clone();
        let role = settings.login()?.map(|(role, _)| role.to_owned());
        Ok(Arc::new(Self {
            session,
            role,
            consistency,
            serial_consistency,
            datacenter,
            prepared,
            requests,
            schema_change,
            capabilities,
            retry_limit,
            batching,
            latency_target,
        }))
    }

    /// How many statements, batches and pages have been sent or asked for. Each try counts.
    pub fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }

    /// How many reads by key one task may have in flight.
    pub fn reads_in_flight(&self) -> usize {
        self.latency_target.map_or(READS_IN_FLIGHT, |_| 1)
    }

    /// Counts one request, and returns the session on which to send it.
    fn counted(&self) -> &Session {
        self.requests.fetch_add(1, Relaxed);
        &self.session
    }

    /// Changes the schema, as by `CREATE TABLE IF NOT EXISTS`. Every process asks the same node: two nodes that make
    /// one table at once give it two ids, and what is written under one of them is lost.
    pub async fn define(&self, cql: &str) -> Result<()> {
        let _under_way = self.schema_change.lock().await;
        let attempt = || async {
            let (cluster, mut statement) = (self.session.get_cluster_state(), Statement::new(cql));
            let first =
                cluster.get_nodes_info().iter().filter(|node| node.is_connected()).min_by_key(|node| node.host_id);
            statement.set_load_balancing_policy(
                first.map(|node| SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(node.clone()), None)),
            );
            Ok(self.counted().query_unpaged(statement, ()).await.map(drop)?)
        };
        Retry::new(self.retry_limit).run(attempt).await
    }

    /// Waits until this process is not changing the schema. Cassandra lists a new table a moment before it can be used.
    pub async fn wait_for_schema_changes(&self) {
        drop(self.schema_change.lock().await);
    }

    /// Runs a statement that is safe to repeat and has a small answer.
    async fn execute(&self, cql: &str, values: impl SerializeRow + Sync) -> Result<QueryResult> {
        let attempt = || async { Ok(self.counted().execute_unpaged(&self.prepare(cql).await?, &values).await?) };
        Retry::new(self.retry_limit).run(attempt).await
    }

    async fn prepare(&self, cql: &str) -> Result<PreparedStatement, Fault> {
        let cache = || self.prepared.lock();
        if let Some(known) = cache().get(cql) {
            return Ok(known.clone());
        }
        let mut prepared = Box::pin(self.session.prepare(cql)).await.map_err(scylla::errors::ExecutionError::from)?;
        match levels::table_of(&prepared) {
            // Each node answers for its own system tables.
            Some(table) if matches!(table.keyspace.as_str(), "system" | "system_schema") => {
                prepared.set_consistency(Consistency::One);
            }
            Some(table) => {
                // The level is set here, so that no caller can forget it.
                prepared.set_consistency(self.level_of(&table));
                // Our queries name their columns and read values as bytes, so a reply need not carry metadata.
                prepared.set_use_cached_result_metadata(cql.starts_with("SELECT"));
            }
            None => {}
        }
        cache().insert(cql.to_owned(), prepared.clone());
        Ok(prepared)
    }
}

/// A `LOCAL_` consistency means nothing unless every request goes to one data centre.
fn check_datacenter(session: &Session, chosen: Option<&str>) -> Result<()> {
    let cluster = session.get_cluster_state();
    let names = cluster.replica_locator().datacenter_names();
    let fault = match chosen {
        Some(chosen) if !names.iter().any(|name| name == chosen) => format!("has no data centre `{chosen}`"),
        None if names.len() > 1 => "has several data centres".into(),
        _ => return Ok(()),
    };
    Err(Error::new(
        Code::Config,
        format!("the cluster {fault}; set `datacenter` in [cassandra] to one of: {}", names.join(", ")),
    ))
}

fn consistency(level: config::Consistency) -> Consistency {
    match level {
        config::Consistency::One => Consistency::One,
        config::Consistency::Two => Consistency::Two,
        config::Consistency::Three => Consistency::Three,
        config::Consistency::LocalOne => Consistency::LocalOne,
        config::Consistency::LocalQuorum => Consistency::LocalQuorum,
        config::Consistency::Quorum => Consistency::Quorum,
        config::Consistency::EachQuorum => Consistency::EachQuorum,
        config::Consistency::All => Consistency::All,
    }
}
