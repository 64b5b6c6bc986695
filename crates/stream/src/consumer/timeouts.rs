//! Time limits for requests to Cassandra, whose own retries would otherwise keep the consumer from polling.

use std::time::Duration;

use lastword_core::error::{Code, Error, Result};

/// How long Cassandra has to answer while an assignment is being set up. Kafka is not polled meanwhile.
pub const ANSWER_TIME: Duration = Duration::from_secs(10);

/// Fails with a retryable error if `request` takes longer than `limit`.
pub async fn with_timeout<T>(limit: Duration, request: impl Future<Output = Result<T>>) -> Result<T> {
    let late =
        || Error::new(Code::CassandraUnavailable, "Cassandra is not taking the consumer's notes: it does not answer");
    tokio::time::timeout(limit, request).await.unwrap_or_else(|_| Err(late()))
}

/// Like [`with_timeout`], for a thread outside the async runtime. It blocks.
pub fn wait_for<T>(limit: Duration, request: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Handle::current().block_on(with_timeout(limit, request))
}

/// Like [`wait_for`], with the usual time limit.
pub fn block_on_cassandra<T>(request: impl Future<Output = Result<T>>) -> Result<T> {
    wait_for(ANSWER_TIME, request)
}
