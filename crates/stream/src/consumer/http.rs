//! `/metrics`, `/healthz` and `/readyz`.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::sink::Sink;
use super::status;
use crate::metrics::{ConsumerState, Metrics};
use lastword_core::error::{Code, Error, Result};
use lastword_core::metrics::CONTENT_TYPE;
use lastword_core::model::now;

struct EndpointState {
    metrics: Metrics,
    sinks: Vec<Arc<Sink>>,
}

/// Opens the port, and answers on it in the background until `ended`.
pub async fn serve(
    address: SocketAddr,
    metrics: Metrics,
    sinks: Vec<Arc<Sink>>,
    ended: CancellationToken,
) -> Result<()> {
    let refused = |error| {
        Error::new(Code::Arguments, format!("cannot listen on {address}: {error}; give --listen another address"))
            .caused_by(error)
    };
    let listener = TcpListener::bind(address).await.map_err(refused)?;
    let bound = listener.local_addr().map_err(refused)?;
    tracing::info!("listening on http://{bound}");
    let routes = Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
        .with_state(Arc::new(EndpointState { metrics, sinks }));
    tokio::spawn(axum::serve(listener, routes).with_graceful_shutdown(ended.cancelled_owned()).into_future());
    Ok(())
}

impl EndpointState {
    /// A line for each table that is not working, and whose state is of interest.
    fn reasons(&self, of_interest: impl Fn(ConsumerState) -> bool) -> String {
        let line = |sink: &Arc<Sink>| {
            let (state, reason) = sink.not_ready_reason()?;
            of_interest(state).then(|| format!("{}: {reason}\n", sink.subject()))
        };
        self.sinks.iter().filter_map(line).collect()
    }
}

/// Lists each table that is stalled or stopped, but fails only if a restart may help. A needless restart would
/// interrupt the healthy tables and then meet the same error.
async fn health(State(endpoints): State<Arc<EndpointState>>) -> (StatusCode, String) {
    let wants_restart = endpoints.sinks.iter().any(|sink| sink.status.wants_restart());
    let reasons = endpoints.reasons(|state| matches!(state, ConsumerState::Stalled | ConsumerState::Stopped));
    if wants_restart { (StatusCode::SERVICE_UNAVAILABLE, reasons) } else { (StatusCode::OK, format!("ok\n{reasons}")) }
}

async fn ready(State(endpoints): State<Arc<EndpointState>>) -> (StatusCode, String) {
    let reasons = endpoints.reasons(|_| true);
    if reasons.is_empty() { (StatusCode::OK, "ready\n".into()) } else { (StatusCode::SERVICE_UNAVAILABLE, reasons) }
}

async fn scrape(State(endpoints): State<Arc<EndpointState>>) -> Response {
    for of_table in endpoints.sinks.chunk_by(|one, next| one.table.name == next.table.name) {
        status::publish(&Vec::from_iter(of_table.iter().map(|sink| (sink.topic.as_str(), &*sink.status))), now());
        let states = of_table.iter().map(|sink| sink.not_ready_reason().map_or(ConsumerState::Working, |it| it.0));
        of_table[0].status.metrics.set_state(states.max().unwrap_or(ConsumerState::Working));
    }
    match endpoints.metrics.render() {
        Ok(text) => ([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
