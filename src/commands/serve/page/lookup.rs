//! The form that looks up a key, and its answer.

use axum::http::StatusCode;
use chrono::Utc;
use lastword_cassandra::read::{self, CellExplanation, Detail, Explainer, Explanation, Extent, Key};
use lastword_cassandra::table::Table;
use lastword_core::model::{Column, JsonRow, TableName};
use serde::Serialize;

use crate::commands::serve::problem::Problem;
use crate::commands::serve::query::Query;
use crate::commands::serve::server::Server;
use crate::commands::serve::timeouts::READ_TIME;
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
    reason: String,
    cells: Vec<AnswerRow>,
    stored: Vec<AnswerRow>,
}

/// A cell or a stored row, with its value as JSON.
#[derive(Serialize)]
struct AnswerRow {
    name: String,
    value: String,
    origin: Option<String>,
    story: Option<CellExplanation>,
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
            match server.limited(READ_TIME, explain(server, &table, &typed)).await {
                Ok(explanation) => lookup.answer = Some(Answer::of(explanation)),
                Err(problem) => (lookup.status, lookup.error) = (problem.status, Some(problem.message)),
            }
        }
        Some(lookup)
    }
}

async fn explain(server: &Server, table: &Table, typed: &[(String, String)]) -> Result<Explanation, Problem> {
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
        _ => Ok(explanation),
    }
}

impl Answer {
    fn of(Explanation { reason, row, mut cells, stored, .. }: Explanation) -> Self {
        let of_cells = row.into_iter().flatten().map(|(name, value)| {
            let (value, story) =
                (value.map_or_else(|| "null".into(), |json| json.get().into()), cells.swap_remove(&name));
            AnswerRow::new(name, value, story)
        });
        let content = |row: JsonRow| serde_json::to_string(&row).unwrap_or_default();
        let of_stored = stored.into_iter().map(|stored| {
            let name = if stored.wins { "wins" } else { "loses" };
            AnswerRow::new(name.into(), stored.row.map_or_else(|| "a marker".into(), content), Some(stored.story))
        });
        Self { at: words::time(Utc::now()), reason, cells: of_cells.collect(), stored: of_stored.collect() }
    }
}

impl AnswerRow {
    fn new(name: String, value: String, story: Option<CellExplanation>) -> Self {
        Self { name, value, origin: story.as_ref().and_then(CellExplanation::origin), story }
    }
}
