//! The status page. `/` has the verdict and a line for each table, and `/?table=KS.T` has all about one, with a form
//! that looks up a key. It loads nothing, and its one script only fetches the page again.

mod lookup;
mod view;

use std::sync::LazyLock;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lastword_core::error::Error;
use lastword_core::model::TableName;
use lastword_core::model::value::excerpt;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, context};
use openssl::sha::sha256;

use self::lookup::Lookup;
use self::view::PageView;
use super::problem::{Problem, with_status};
use super::query::Query;
use super::server::{Server, ServerState};

const SCRIPT: &str = include_str!("page.js");

/// Lets the page run its own script and no other.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = STANDARD.encode(sha256(SCRIPT.as_bytes()));
    format!(
        "default-src 'none'; script-src 'sha256-{hash}'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; \
         form-action 'self'; frame-ancestors 'none'"
    )
});

pub async fn show(State(server): ServerState, headers: HeaderMap, uri: Uri) -> Response {
    page(&server, &uri, &headers).await.unwrap_or_else(|problem| refuse(problem, &headers))
}

async fn page(server: &Server, uri: &Uri, headers: &HeaderMap) -> Result<Response, Problem> {
    let mut query = Query::parse(uri.query())?;
    let Some(typed) = query.take("table")? else {
        return Ok(render(StatusCode::OK, &PageView::overview(&*server.status().await?)));
    };
    let name: Option<TableName> = typed.parse().ok();
    let (status, lookup) = tokio::join!(server.status(), Lookup::run(server, name.as_ref(), query));
    let (status, name) = (status?, name.map(|name| name.to_string()));
    if let Some(table) = status.tables.iter().find(|table| Some(&table.table) == name.as_ref()) {
        let code = lookup.as_ref().map_or(StatusCode::OK, |lookup| lookup.status);
        return Ok(render(code, &PageView::of_table(&status, table, lookup)));
    }
    let unknown = server.catalog.find(&typed).err();
    let unknown = unknown.unwrap_or_else(|| Error::internal(format!("{} has no status", excerpt(&typed))).into());
    if !is_browser(headers) {
        return Err(unknown);
    }
    Ok(render(unknown.status, &PageView { notice: Some(unknown.message), ..PageView::overview(&status) }))
}

/// Answers a browser with a page that names the problem, and a program with JSON.
pub fn refuse(problem: Problem, headers: &HeaderMap) -> Response {
    if is_browser(headers) { render(problem.status, &PageView::of_problem(&problem)) } else { problem.into_response() }
}

fn is_browser(headers: &HeaderMap) -> bool {
    headers.get(header::ACCEPT).and_then(|types| types.to_str().ok()).is_some_and(|types| types.contains("text/html"))
}

fn render(status: StatusCode, page: &PageView<'_>) -> Response {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    let context = context! { page => Serde(page), style => include_str!("page.css"), script => SCRIPT };
    // The template's `.html` extension turns escaping on.
    match environment.render_named_str("page.html", include_str!("page.html"), context) {
        Ok(html) => with_status(status, ([(header::CONTENT_SECURITY_POLICY, POLICY.as_str())], Html(html))),
        Err(error) => Problem::from(Error::internal(format!("cannot make the page: {error}"))).into_response(),
    }
}
