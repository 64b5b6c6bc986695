//! Trying a request again, with growing pauses.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{MICROS_PER_SECOND, now};

use super::{Fault, ReplicaFailure};

const FIRST_DELAY: Duration = Duration::from_millis(20);
const LONGEST_DELAY: Duration = Duration::from_secs(2);
const BRIEFLY: Duration = Duration::from_millis(500);
/// A request gets at least this long to be answered, however short the retry limit is.
const LEAST_WAIT: Duration = Duration::from_secs(5);
const WARN_EVERY: i64 = 10 * MICROS_PER_SECOND;

/// How long an outage is waited out.
#[derive(Debug, Clone, Copy)]
pub enum RetryLimit {
    Forever,
    For(Duration),
    /// Long enough to try another node.
    Brief,
}

impl RetryLimit {
    /// Repeats work whose requests give up in an outage, if this limit is never to.
    pub async fn outlast<T, F: Future<Output = Result<T>>>(self, attempt: impl Fn() -> F) -> Result<T> {
        loop {
            match attempt().await {
                Err(error) if error.is_retryable() && matches!(self, Self::Forever) => {}
                done => return done,
            }
        }
    }
}

/// The back-off of one request.
pub struct Retry {
    retry_limit: RetryLimit,
    started: Instant,
    delays: Option<ExponentialBackoff>,
    /// Why the last try failed.
    cause: Option<String>,
}

impl Retry {
    pub fn new(retry_limit: RetryLimit) -> Self {
        Self { retry_limit, started: Instant::now(), delays: None, cause: None }
    }

    /// Whether a try has failed.
    pub fn has_failed(&self) -> bool {
        self.cause.is_some()
    }

    /// Runs one attempt, which fails as an outage if the retry limit passes first.
    pub async fn limit<T>(&self, attempt: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let left = match self.retry_limit {
            RetryLimit::For(limit) => limit.max(LEAST_WAIT).saturating_sub(self.started.elapsed()),
            RetryLimit::Forever | RetryLimit::Brief => return attempt.await,
        };
        let silent = |_| Err(Fault::Outage(self.cause.clone().unwrap_or_else(|| "it does not answer".into())));
        tokio::time::timeout(left, attempt).await.unwrap_or_else(silent)
    }

    /// Waits before the next try, or gives up.
    pub async fn wait(&mut self, cause: &str) -> Result<()> {
        self.cause = Some(cause.into());
        if let RetryLimit::For(limit) = self.retry_limit
            && self.started.elapsed() >= limit
        {
            let limit = humantime::format_duration(limit);
            return Err(Error::new(
                Code::CassandraUnavailable,
                format!(
                    "Cassandra has failed a request for {limit} (`give-up-after`): {cause}; run again once that is \
                     fixed"
                ),
            ));
        }
        if matches!(self.retry_limit, RetryLimit::Brief) && self.delays.is_some() && self.started.elapsed() >= BRIEFLY {
            return Err(Fault::Outage(cause.into()).into_error());
        }
        warn_now_and_then(cause);
        let delays = self.delays.get_or_insert_with(|| {
            let delays = ExponentialBuilder::new().with_min_delay(FIRST_DELAY).with_max_delay(LONGEST_DELAY);
            delays.with_jitter().without_max_times().build()
        });
        tokio::time::sleep(delays.next().unwrap_or(LONGEST_DELAY)).await;
        Ok(())
    }

    /// Tries until the attempt ends in anything but an outage.
    pub async fn run<T, F: Future<Output = Result<T, Fault>>>(mut self, attempt: impl Fn() -> F) -> Result<T> {
        loop {
            // Boxed, as the futures of a library's caller would otherwise nest deeper than the compiler allows.
            match self.limit(Box::pin(attempt())).await {
                Err(Fault::Outage(cause) | Fault::Failure(ReplicaFailure { message: cause, .. })) => {
                    self.wait(&cause).await?
                }
                other => return other.map_err(Fault::into_error),
            }
        }
    }
}

/// Logs a failed request, unless one has been logged lately. An outage fails many requests at once.
fn warn_now_and_then(cause: &str) {
    static LAST_WARNING: AtomicI64 = AtomicI64::new(0);
    let claim_if_due = |last: i64| Some(now()).filter(|now| now - last > WARN_EVERY);
    if LAST_WARNING.fetch_update(Relaxed, Relaxed, claim_if_due).is_ok() {
        tracing::warn!("a request to Cassandra failed and will be tried again: {cause}");
    }
}

#[cfg(test)]
mod tests {
    use lastword_core::error::Kind;

    use super::*;

    #[tokio::test]
    async fn the_retry_limit_ends_an_outage() {
        let retry = Retry::new(RetryLimit::For(Duration::from_millis(30)));
        let ended = retry.run(|| async { Err::<(), _>(Fault::Outage("no replicas".into())) }).await;
        assert!(
            matches!(ended, Err(error) if error.kind() == Kind::Unavailable && error.message().contains("no replicas"))
        );
    }

    #[tokio::test]
    async fn it_runs_out_during_a_try_that_is_never_answered() {
        let retry = Retry { started: Instant::now() - LEAST_WAIT, ..Retry::new(RetryLimit::For(LEAST_WAIT)) };
        let ended = retry.run(std::future::pending::<Result<(), Fault>>).await;
        assert!(
            matches!(ended, Err(error) if error.kind() == Kind::Unavailable && error.message().contains("does not answer"))
        );
    }
}
