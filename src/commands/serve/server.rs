//! The state that all routes share, and the limit on concurrent requests.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use lastword_core::error::Result;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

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
    /// One for each read that is being answered.
    pub(super) read_permits: Arc<Semaphore>,
    /// One for each large page, status or other document that is not yet sent.
    pub(super) document_permits: Arc<Semaphore>,
    pub(super) metrics: ServeMetrics,
}

impl Server {
    /// Status requests take no permit for a read, so that a slow status cannot crowd out reads.
    pub(super) async fn status(&self) -> Result<Arc<StatusReport>, Problem> {
        Ok(within(STATUS_TIME, self.catalog.status()).await??)
    }
}

/// Fails at once if none is free.
pub fn take_permit(permits: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Problem> {
    let busy = "as many requests as --max-requests allows are being answered; try again";
    Arc::clone(permits).try_acquire_owned().map_err(|_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "busy", busy))
}

/// The extractor through which a route reaches the server.
pub type ServerState = State<Arc<Server>>;
