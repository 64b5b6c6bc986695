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
use crate::error::{Error, Result};
use crate::metrics::{CONTENT_TYPE, Metrics};
use crate::model::now;

struct Watched {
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
    let refused = |error| Error::Usage(format!("cannot listen on {address}: {error}; give --listen another address"));
    let listener = TcpListener::bind(address).await.map_err(refused)?;
    let bound = listener.local_addr().map_err(refused)?;
    tracing::info!("listening on http://{bound}");
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
        .with_state(Arc::new(Watched { metrics, sinks }));
    tokio::spawn(axum::serve(listener, routes).with_graceful_shutdown(ended.cancelled_owned()).into_future());
    Ok(())
}

async fn ready(State(watched): State<Arc<Watched>>) -> (StatusCode, String) {
    let line = |sink: &Arc<Sink>| sink.unready().map(|reason| format!("{}: {reason}\n", sink.table.name));
    let reasons: String = watched.sinks.iter().filter_map(line).collect();
    if reasons.is_empty() { (StatusCode::OK, "ready\n".into()) } else { (StatusCode::SERVICE_UNAVAILABLE, reasons) }
}

async fn scrape(State(watched): State<Arc<Watched>>) -> Response {
    watched.sinks.iter().for_each(|sink| sink.status.publish(now()));
    match watched.metrics.render() {
        Ok(text) => ([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
