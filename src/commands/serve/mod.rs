//! `lastword serve`: the tables over HTTP, read-only.

mod access;
pub mod args;
mod catalog;
mod connections;
pub mod metrics;
mod openapi;
mod page;
mod probes;
mod problem;
mod query;
mod rows;
mod schemas;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures::{FutureExt, TryFutureExt, future};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::service::TowerToHyperService;
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use self::access::Access;
use self::catalog::Catalog;
use self::metrics::ServeMetrics;
use self::problem::Problem;
use super::status::Status;
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

/// How long a read may take, from the end of its request's head.
const READ_TIME: Duration = Duration::from_secs(10);
/// The status may wait for a Kafka that is away.
const STATUS_TIME: Duration = Duration::from_secs(20);
/// Bytes that hold a row of a few columns, so that its reply need not grow.
const USUAL_REPLY: usize = 512;

pub struct ServeOptions {
    pub listen: SocketAddr,
    pub access: Access,
    pub tables: Vec<TableName>,
    pub max_requests: usize,
}

struct Server {
    catalog: Arc<Catalog>,
    access: Access,
    places: Semaphore,
    metrics: ServeMetrics,
}

type Shared = State<Arc<Server>>;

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
    let server =
        Arc::new(Server { catalog, access, places: Semaphore::new(max_requests), metrics: ServeMetrics::new()? });
    let routes = Router::new()
        .route("/", get(page::show))
        .route("/v1/status", get(probes::status))
        .route("/v1/{table}/row", get(rows::row))
        .route("/v1/{table}/rows", get(rows::partition).post(rows::keys))
        .route("/openapi.json", get(openapi::document))
        .route("/metrics", get(probes::metrics))
        .route("/healthz", get(probes::health))
        .route("/readyz", get(probes::ready))
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "no_route", "there is no such path; /openapi.json lists them")
        })
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "this server only reads; see the Allow header")
        })
        .with_state(server.clone());
    // Not as a layer of the router, which would copy and box the route once more for each request.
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
        Err(problem) if !is_probe => future::ok(problem.into_response()).left_future(),
        _ => routes.call(request).right_future(),
    };
    response.map_ok(|mut response| {
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    })
}

impl Server {
    /// Those who wait for the status take no place of a reader, as it may be slow while reads are not.
    async fn status(&self) -> Result<Arc<Status>, Problem> {
        Ok(within(STATUS_TIME, self.catalog.status()).await??)
    }

    /// Does `work` if there is a place for it, and for no longer than `time`.
    async fn limited<T>(&self, time: Duration, work: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
        let busy = "as many requests as --max-requests allows are being answered; try again";
        let _place =
            self.places.try_acquire().map_err(|_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "busy", busy))?;
        within(time, work).await?
    }
}

async fn within<T>(time: Duration, work: impl Future<Output = T>) -> Result<T> {
    let late = |_| Error::new(Code::CassandraUnavailable, format!("there is no answer after {} s", time.as_secs()));
    tokio::time::timeout(time, work).await.map_err(late)
}

fn json(value: &impl Serialize) -> Result<Response, Problem> {
    let mut body = Vec::with_capacity(USUAL_REPLY);
    serde_json::to_writer(&mut body, value).map_err(Error::internal)?;
    Ok(([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response())
}
