//! What the server tells of itself, and of the tables, to programs.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use itertools::Itertools;
use lastword_batch::metrics::{LoadMetrics, publish};
use lastword_cassandra::table::history::LoadRecord;
use lastword_core::metrics::CONTENT_TYPE;

use super::problem::Problem;
use super::reply::json;
use super::server::ServerState;

/// Always succeeds, because a restart would not fix anything in a server that still answers.
pub async fn health() -> &'static str {
    "ok\n"
}

/// Succeeds if any table can be read, so that one table's failure does not take the others out of service.
pub async fn ready(State(server): ServerState) -> (StatusCode, &'static str) {
    if server.catalog.all().any(|served| served.info().fault.is_none()) {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "no table can be read; the log says why\n")
    }
}

pub async fn status(State(server): ServerState) -> Result<Response, Problem> {
    json(&*server.status().await?)
}

pub async fn metrics(State(server): ServerState) -> Result<Response, Problem> {
    let loads = LoadMetrics::new()?;
    for served in server.catalog.all() {
        let info = served.info();
        server.metrics.set_readable(&served.name, info.fault.is_none());
        for (writer, latest) in &info.loads {
            last_of_each_shard(latest).for_each(|load| publish(load, writer, &loads));
        }
    }
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], server.metrics.render()? + &loads.render()?).into_response())
}

/// The last finished load of each shard. Older loads with a different number of shards are ignored.
fn last_of_each_shard(loads: &[LoadRecord]) -> impl Iterator<Item = &LoadRecord> {
    let ended = loads.iter().filter(|load| load.ended.is_some());
    let shards = |load: &LoadRecord| load.shard.split('/').nth(1).map(str::to_owned);
    let newest = ended.clone().next().and_then(shards);
    ended.take_while(move |load| shards(load) == newest).unique_by(|load| &load.shard)
}
