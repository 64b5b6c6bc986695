//! The state that all routes share, and the limit on concurrent requests.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use lastword_core::error::Result;
use tokio::sync::Semaphore;

use super::access::Access;
use super::catalog::Catalog;
use super::metrics::ServeMetrics;
use super::problem::Problem;
use super::timeouts::{STATUS_TIME, within};
use crate::commands::status::StatusReport;

/// The state that every route can reach.
pub struct Server {
    pub(super) catalog: Arc<Catalog>,
    pub(super) access: Access,
    pub(super) permits: Semaphore,
    pub(super) metrics: ServeMetrics,
}

impl Server {
    /// Status requests take no permit, so that a slow status cannot crowd out reads.
    pub(super) async fn status(&self) -> Result<Arc<StatusReport>, Problem> {
        Ok(within(STATUS_TIME, self.catalog.status()).await??)
    }

    /// Runs `work` if a permit is free, and for no longer than `time`.
    pub(super) async fn limited<T>(
        &self,
        time: Duration,
        work: impl Future<Output = Result<T, Problem>>,
    ) -> Result<T, Problem> {
        let busy = "as many requests as --max-requests allows are being answered; try again";
        let _permit =
            self.permits.try_acquire().map_err(|_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "busy", busy))?;
        within(time, work).await?
    }
}

/// The extractor through which a route reaches the server.
pub type ServerState = State<Arc<Server>>;
