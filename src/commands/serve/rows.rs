//! The routes that read a table.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{self, Body, Bytes, HttpBody};
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use lastword_cassandra::read::{self, Cursor, Detail, Explainer, Explanation, Extent, Key, KeyRows};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_core::error::{Kind, Result};
use lastword_core::model::JsonRow;
use lastword_core::model::value::excerpt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::metrics::Route;
use super::problem::Problem;
use super::query::Query;
use super::reply::json;
use super::server::{Server, ServerState, take_permit};
use super::timeouts::{READ_TIME, within};
use super::unsent::hold_until_sent;

const LARGEST_BODY: usize = 1 << 20;
const BODY_TIME: Duration = Duration::from_secs(5);

type TablePath = Result<Path<String>, PathRejection>;

#[derive(Serialize)]
#[serde(untagged)]
enum RowReply {
    Row(Option<JsonRow>),
    Explained(Explanation),
}

impl RowReply {
    async fn all(store: &Store, table: &Table, found: &[KeyRows<'_>], detail: Detail) -> Result<Vec<Self>> {
        if detail == Detail::Row {
            return found.iter().map(|found| found.row().map(Self::Row)).collect();
        }
        let explainer = Explainer::read(store, table).await?;
        found.iter().map(|found| explainer.explain(found).map(Self::Explained)).collect()
    }
}

#[derive(Serialize)]
struct Rows {
    rows: Vec<RowReply>,
}

#[derive(Serialize)]
struct Page {
    rows: Vec<RowReply>,
    cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys<'a> {
    #[serde(borrow)]
    keys: Vec<&'a RawValue>,
}

pub async fn row(State(server): ServerState, name: TablePath, uri: Uri) -> Response {
    let store = &server.catalog.store;
    let work = |table: Arc<Table>, mut query: Query| async move {
        let detail = query.detail(&table.layout)?;
        let key = Key::from_text(&table, &query.0, Extent::Row).map_err(Problem::bad_request)?;
        let found = read::get(store, &table, &key, detail).await?;
        if detail == Detail::Explained {
            return json(&Explainer::read(store, &table).await?.explain(&found)?);
        }
        let no_row = || Problem::new(StatusCode::NOT_FOUND, "no_row", "the table has no row with this key");
        json(&found.row()?.ok_or_else(no_row)?)
    };
    server.answer(Route::Row, name, &uri, work).await
}

pub async fn partition(State(server): ServerState, name: TablePath, uri: Uri) -> Response {
    let store = &server.catalog.store;
    let work = |table: Arc<Table>, mut query: Query| async move {
        let layout = &table.layout;
        let (detail, limit, cursor) = (query.detail(layout)?, query.limit(layout)?, query.cursor(layout)?);
        let key = Key::from_text(&table, &query.0, Extent::Partition).map_err(Problem::bad_request)?;
        let after = cursor.map(|text| Cursor::parse(&text, layout, &key)).transpose().map_err(Problem::bad_request)?;
        let page = read::page(store, &table, &key, after, limit).await?;
        json(&Page { rows: RowReply::all(store, &table, &page.found, detail).await?, cursor: page.cursor })
    };
    server.answer(Route::Partition, name, &uri, work).await
}

pub async fn keys(State(server): ServerState, name: TablePath, uri: Uri, body: Body) -> Response {
    let store = &server.catalog.store;
    let work = |table: Arc<Table>, mut query: Query| async move {
        let (body, detail) = (receive(body).await?, query.detail(&table.layout)?);
        if let Some((name, _)) = query.0.first() {
            return Err(Problem::bad_request(format_args!(
                "there is no parameter {}; the keys go in the body",
                excerpt(name)
            )));
        }
        let Keys { keys } = serde_json::from_slice(&body).map_err(|error| {
            Problem::bad_request(format_args!(r#"the body must be {{"keys": [{{"COLUMN": VALUE}}, ...]}}: {error}"#))
        })?;
        let keys = Key::all_from_json(&table, &keys).map_err(|error| match error {
            error if error.kind() == Kind::Usage => Problem::bad_request(error.to_string()),
            too_many => too_many.into(),
        })?;
        let found = read::get_many(store, &table, keys, detail).await?;
        json(&Rows { rows: RowReply::all(store, &table, &found, detail).await? })
    };
    server.answer(Route::Keys, name, &uri, work).await
}

async fn receive(body: Body) -> Result<Bytes, Problem> {
    let too_large =
        || Problem::too_large(format!("the body has over {LARGEST_BODY} bytes, or is truncated; send fewer keys"));
    if body.size_hint().lower() > LARGEST_BODY as u64 {
        return Err(too_large());
    }
    let slow = |_| {
        Problem::new(StatusCode::REQUEST_TIMEOUT, "slow_request", format!("the body has not come in {BODY_TIME:?}"))
    };
    tokio::time::timeout(BODY_TIME, body::to_bytes(body, LARGEST_BODY)).await.map_err(slow)?.map_err(|_| too_large())
}

impl Server {
    /// Finds the table, does the work within the limits, and counts it.
    async fn answer<F>(
        &self,
        route: Route,
        name: TablePath,
        uri: &Uri,
        work: impl FnOnce(Arc<Table>, Query) -> F,
    ) -> Response
    where
        F: Future<Output = Result<Response, Problem>>,
    {
        let began = Instant::now();
        let served = match name.map_err(Problem::bad_request).and_then(|name| self.catalog.find(&name)) {
            Ok(served) => served,
            Err(problem) => return problem.into_response(),
        };
        let response = match take_permit(&self.read_permits) {
            Ok(permit) => {
                let work = async { work(served.table()?, Query::parse(uri.query())?).await };
                let outcome = within(READ_TIME, work).await.unwrap_or_else(|late| Err(late.into()));
                hold_until_sent(outcome.into_response(), permit).await
            }
            Err(busy) => busy.into_response(),
        };
        self.metrics.count(served, route, response.status(), began.elapsed());
        response
    }
}
