//! How long a request may take.

use std::time::Duration;

use lastword_core::error::{Code, Error, Result};

/// How long a read may take, from the end of its request's head.
pub const READ_TIME: Duration = Duration::from_secs(10);

/// The status may wait for a Kafka that is away.
pub const STATUS_TIME: Duration = Duration::from_secs(20);

pub async fn within<T>(time: Duration, work: impl Future<Output = T>) -> Result<T> {
    let late = |_| Error::new(Code::CassandraUnavailable, format!("there is no answer after {} s", time.as_secs()));
    tokio::time::timeout(time, work).await.map_err(late)
}
