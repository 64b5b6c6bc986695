//! The status page, and its form that looks up a key. It has no script and loads nothing.

use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use indexmap::IndexMap;
use indicatif::HumanCount;
use lastword_cassandra::read::{self, CellExplanation, Detail, Explanation, Extent, Key};
use lastword_core::error::{Code, Error};
use lastword_core::model::JsonRow;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use serde::Serialize;

use super::problem::Problem;
use super::query::Query;
use super::server::{Server, ServerState};
use super::timeouts::READ_TIME;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'";
/// Comes before a column's name in the form.
const KEY_FIELD: &str = "key.";

/// What was typed into a table's form, and what came of it.
#[derive(Default, Serialize)]
struct Lookup {
    table: String,
    typed: IndexMap<String, String>,
    error: Option<String>,
    reason: Option<String>,
    cells: Vec<LookupRow>,
    stored: Vec<LookupRow>,
}

/// A cell or a stored row, with its value as JSON.
#[derive(Serialize)]
struct LookupRow {
    name: String,
    value: String,
    story: Option<CellExplanation>,
}

pub async fn show(State(server): ServerState, uri: Uri) -> Result<Response, Problem> {
    let mut query = Query::parse(uri.query())?;
    let (mut lookup, mut code) = (Lookup::default(), StatusCode::OK);
    if let Some(table) = query.take("table")? {
        lookup.table.clone_from(&server.catalog.find(&table)?.name);
        let typed = query.0.into_iter().filter_map(|(name, text)| Some((name.strip_prefix(KEY_FIELD)?.into(), text)));
        lookup.typed = typed.collect();
        if let Err(problem) = server.limited(READ_TIME, lookup.explain(&server)).await {
            (code, lookup.error) = (problem.status, Some(problem.message));
        }
    }
    let status = server.status().await?;
    let keys = server.catalog.all().map(|served| {
        let columns = served.info().table.layout.key().to_vec();
        (&served.name, Vec::from_iter(columns.into_iter().map(|column| (column.name, column.cql_type.to_string()))))
    });
    let keys: IndexMap<_, _> = keys.collect();
    let seconds = status.tables.iter().flat_map(|table| &table.loads).map(|load| (&load.id, load.seconds()));
    let seconds: IndexMap<_, _> = seconds.collect();

    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("grouped", |count: u64| HumanCount(count).to_string());
    environment.add_filter("time", |time: &str| time.get(..19).unwrap_or(time).replace('T', " "));
    let context = context! { status => Serde(&*status), keys => Serde(&keys), seconds => Serde(&seconds), lookup => Serde(&lookup) };
    // The template's `.html` extension turns escaping on.
    let page = environment.render_named_str("page.html", include_str!("page.html"), context);
    let page =
        page.map_err(|error| Error::new(Code::Internal, format!("cannot make the page: {error}")).caused_by(error))?;
    Ok((code, [(header::CONTENT_SECURITY_POLICY, POLICY)], Html(page)).into_response())
}

impl Lookup {
    async fn explain(&mut self, server: &Server) -> Result<(), Problem> {
        let table = server.catalog.find(&self.table)?.table()?;
        let key =
            Key::from_text(&table, &Vec::from_iter(self.typed.clone()), Extent::Row).map_err(Problem::bad_request)?;
        let found = read::get(&server.catalog.store, &table, &key, Detail::Explained).await?;
        let Explanation { reason, row, mut cells, stored, .. } = found.explain()?;
        self.reason = Some(reason);
        for (name, value) in row.into_iter().flatten() {
            let value = value.map_or_else(|| "null".into(), |json| json.get().into());
            self.cells.push(LookupRow { story: cells.swap_remove(&name), name, value });
        }
        let content = |row: JsonRow| serde_json::to_string(&row).unwrap_or_default();
        self.stored.extend(stored.into_iter().map(|stored| LookupRow {
            name: if stored.wins { "wins" } else { "loses" }.into(),
            value: stored.row.map_or_else(|| "a marker".into(), content),
            story: Some(stored.story),
        }));
        Ok(())
    }
}
