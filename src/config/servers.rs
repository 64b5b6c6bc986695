//! The `[cassandra]`, `[s3]` and `[kafka]` sections.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;

use super::values;
use crate::error::{Error, Result};

/// How many replicas must answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Consistency {
    One,
    Two,
    Three,
    LocalOne,
    #[default]
    LocalQuorum,
    Quorum,
    EachQuorum,
    All,
}

/// Which replicas take part in a conditional write.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum SerialConsistency {
    #[default]
    Serial,
    LocalSerial,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct CassandraSettings {
    pub nodes: Vec<String>,
    pub datacenter: Option<String>,
    #[serde(default)]
    pub consistency: Consistency,
    #[serde(default)]
    pub serial_consistency: SerialConsistency,
    /// Whether writes for the same replicas may share a request.
    #[serde(default = "values::yes")]
    pub batching: bool,
    /// How long a command other than the consumer tries one request before it ends.
    #[serde(default = "two_minutes", deserialize_with = "values::duration")]
    pub give_up_after: Duration,
    /// Writers slow down until the cluster answers within this for 99% of the time.
    #[serde(default, deserialize_with = "values::latency")]
    pub latency_target: Option<Duration>,
}

fn two_minutes() -> Duration {
    Duration::from_secs(120)
}

impl CassandraSettings {
    pub(super) fn check(&self) -> Result<()> {
        if self.nodes.is_empty() {
            return Err(Error::Usage("[cassandra] nodes is empty; name at least one HOST:PORT".into()));
        }
        Ok(())
    }
}

/// Where `s3://` paths lead. The keys come from the environment.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct S3Settings {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    /// Whether, with no keys, the cloud's metadata service may be asked for some.
    pub instance_credentials: bool,
}

/// Not `Debug`: the properties and the registry's URL may hold a password.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct KafkaSettings {
    pub brokers: Vec<String>,
    /// The first part of each table's consumer group.
    #[serde(default = "default_group")]
    pub group: String,
    /// The URL of a schema registry.
    pub registry: Option<String>,
    pub registry_username: Option<String>,
    pub registry_password_env: Option<String>,
    pub registry_password_file: Option<PathBuf>,
    /// Passed to librdkafka.
    #[serde(default, deserialize_with = "values::properties")]
    pub properties: IndexMap<String, String>,
}

fn default_group() -> String {
    "lastword".into()
}
