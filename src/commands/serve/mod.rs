//! `lastword serve`: the tables over HTTP, read-only.

mod access;
pub mod args;
mod catalog;
mod connections;
mod impatient;
mod metrics;
mod openapi;
mod page;
mod probes;
mod problem;
mod query;
mod reply;
mod rows;
mod schemas;
mod server;
mod timeouts;
mod unsent;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_response_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures::{FutureExt, TryFutureExt, future};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::service::TowerToHyperService;
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::TableName;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::catalog::Catalog;
use self::metrics::ServeMetrics;
use self::problem::Problem;
use self::server::Server;

pub use self::access::Access;

/// The options of the HTTP server.
pub struct ServeOptions {
    pub listen: SocketAddr,
    pub access: Access,
    pub tables: Vec<TableName>,
    pub max_requests: usize,
}

/// Answers until `stop`, and then finishes the requests that have begun.
pub async fn serve(
    config: Config,
    strategies: Strategies,
    options: ServeOptions,
    stop: CancellationToken,
) -> Result<()> {
    let ServeOptions { listen, access, tables, max_requests } = options;
    let Some(catalog) = stop.run_until_cancelled(Catalog::open(config, strategies, tables)).await.transpose()? else {
        return Ok(());
    };
    tokio::spawn(stop.clone().run_until_cancelled_owned(catalog.clone().watch()));
    let [read_permits, document_permits] = [(); 2].map(|()| Arc::new(Semaphore::new(max_requests)));
    let server = Arc::new(Server { catalog, access, read_permits, document_permits, metrics: ServeMetrics::new()? });
    let routes = Router::new()
        .route("/", get(page::show))
        .route("/v1/status", get(probes::status))
        .route("/openapi.json", get(openapi::document))
        .route("/metrics", get(probes::metrics))
        // This covers only the routes above. A read keeps the permit that it was answered with.
        .route_layer(map_response_with_state(server.clone(), unsent::limit_documents))
        .route("/v1/{table}/row", get(rows::row))
        .route("/v1/{table}/rows", get(rows::partition).post(rows::keys))
        .route("/healthz", get(probes::health))
        .route("/readyz", get(probes::ready))
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "no_route", "there is no such path; /openapi.json lists them")
        })
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "this server only reads; see the Allow header")
        })
        .with_state(server.clone());
    // The access check is not a layer of the router, because a layer would copy and box the route again for each
    // request.
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |request| guard(&server.access, &routes, request));
    connections::serve(listen, service, max_requests, stop).await
}

fn guard(
    access: &Access,
    routes: &TowerToHyperService<Router>,
    request: Request<Incoming>,
) -> impl Future<Output = Result<Response, Infallible>> + use<> {
    // An orchestrator's probes carry no token, and learn nothing of the tables.
    let is_probe = matches!(request.uri().path(), "/healthz" | "/readyz");
    let response = match access.check(&request) {
        Err(problem) if request.uri().path() == "/" => {
            future::ok(page::refuse(problem, request.headers())).left_future()
        }
        Err(problem) if !is_probe => future::ok(problem.into_response()).left_future(),
        _ => routes.call(request).right_future(),
    };
    response.map_ok(|mut response| {
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    })
}
