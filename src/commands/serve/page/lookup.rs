//! The form that looks up a key, and its answer.

use axum::http::StatusCode;
use chrono::Utc;
use lastword_cassandra::read::{self, Detail, Explainer, Extent, Key};
use lastword_cassandra::table::Table;
use lastword_core::model::{Column, TableName};
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;

use crate::commands::explanation::ExplanationLines;
use crate::commands::serve::problem::Problem;
use crate::commands::serve::query::Query;
use crate::commands::serve::server::{Server, take_permit};
use crate::commands::serve::timeouts::{READ_TIME, within};
use crate::commands::status::words;

/// Comes before a column's name in the form.
const KEY_FIELD: &str = "key.";

/// What was typed into a table's form, and what came of it.
#[derive(Default, Serialize)]
pub struct Lookup {
    #[serde(skip)]
    pub status: StatusCode,
    fields: Vec<Field>,
    error: Option<String>,
    answer: Option<Answer>,
}

/// One column of the key.
#[derive(Serialize)]
struct Field {
    name: String,
    cql_type: String,
    typed: String,
}

#[derive(Serialize)]
struct Answer {
    at: String,
    explanation: ExplanationLines,
    /// The row counts as a read for as long as it waits for the rest of its page.
    #[serde(skip)]
    _permit: OwnedSemaphorePermit,
}

impl Lookup {
    /// Looks up the key that the query has, if any. There is no form for a table whose rows are not served.
    pub async fn run(server: &Server, name: Option<&TableName>, query: Query) -> Option<Self> {
        let table = server.catalog.find(&name?.without_source().to_string()).ok()?.table().ok()?;
        let typed = query.0.into_iter().filter_map(|(name, text)| Some((name.strip_prefix(KEY_FIELD)?.into(), text)));
        let typed: Vec<(String, String)> = typed.collect();
        let field = |column: &Column| {
            let text = typed.iter().find(|(name, _)| *name == column.name).map(|(_, text)| text.clone());
            Field { name: column.name.clone(), cql_type: column.cql_type.to_string(), typed: text.unwrap_or_default() }
        };
        let mut lookup = Self { fields: table.layout.key().iter().map(field).collect(), ..Self::default() };
        if !typed.is_empty() {
            match Answer::find(server, &table, &typed).await {
                Ok(answer) => lookup.answer = Some(answer),
                Err(problem) => (lookup.status, lookup.error) = (problem.status, Some(problem.message)),
            }
        }
        Some(lookup)
    }
}

impl Answer {
    async fn find(server: &Server, table: &Table, typed: &[(String, String)]) -> Result<Self, Problem> {
        let permit = take_permit(&server.read_permits)?;
        let explanation = within(READ_TIME, explain(server, table, typed)).await??;
        Ok(Self { at: words::time(Utc::now()), explanation, _permit: permit })
    }
}

async fn explain(server: &Server, table: &Table, typed: &[(String, String)]) -> Result<ExplanationLines, Problem> {
    let blank = typed.iter().find(|(_, text)| text.trim().is_empty());
    let blank = || blank.map(|(name, _)| Problem::bad_request(format_args!("`{name}` is blank; type its value")));
    let key = Key::from_text(table, typed, Extent::Row);
    let key = key.map_err(|error| blank().unwrap_or_else(|| Problem::bad_request(error)))?;
    let store = &server.catalog.store;
    let found = read::get(store, table, &key, Detail::Explained).await?;
    let explanation = Explainer::read(store, table).await?.explain(&found)?;
    // Blank text can be a part of a key, so it is taken for a mistake only if nothing is stored for it.
    match blank() {
        Some(mistake) if explanation.row.is_none() && explanation.stored.is_empty() => Err(mistake),
        _ => Ok(ExplanationLines::of(explanation)?),
    }
}
