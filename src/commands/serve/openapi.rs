//! The OpenAPI document, which has each served table's own paths, key and columns.

use axum::extract::State;
use axum::response::Response;
use lastword_cassandra::read::{LARGEST_PAGE, MOST_KEYS};
use lastword_core::model::Layout;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::access::Access;
use super::problem::Problem;
use super::query::{DEFAULT_LIMIT, option_name};
use super::reply::json;
use super::schemas::{self, list, named, nullable, record};
use super::server::ServerState;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.');

const PROBLEMS: [(&str, &str); 9] = [
    ("400", "The request cannot be understood; the message says why."),
    ("401", "The token is missing or wrong."),
    ("403", "A server without a token was asked for under a name other than loopback's."),
    ("404", "There is no such row."),
    ("408", "The body has come too slowly."),
    ("413", "The body, the number of keys, or their rows are past a limit."),
    ("429", "Too many requests are being answered; try again."),
    ("500", "The table, its contract or its grants no longer fit the configuration."),
    ("503", "Cassandra is away; try again."),
];

pub async fn document(State(server): ServerState) -> Result<Response, Problem> {
    let (mut paths, mut schemas) = (Map::new(), schemas::shared());
    for served in server.catalog.all() {
        let Some(layout) = served.info().table.as_ref().map(|table| table.layout.clone()) else { continue };
        let name = utf8_percent_encode(&served.name, ESCAPED).to_string();
        // A schema's name may have only letters, digits and `._-`.
        let id = name.replace('%', "-");
        schemas.extend(schemas::of_table(&layout, &id));
        paths.insert(format!("/v1/{name}/row"), json!({ "get": row(&layout, &id) }));
        paths.insert(format!("/v1/{name}/rows"), json!({ "get": partition(&layout, &id), "post": keys(&layout, &id) }));
    }
    paths.extend(about_the_server().map(|(path, operation)| (path.into(), json!({ "get": operation }))));
    let security = if matches!(server.access, Access::Token(_)) { json!([{ "token": [] }]) } else { json!([]) };
    json(&json!({
        "openapi": "3.1.0",
        "info": {
            "title": "lastword",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "The freshest rows of Cassandra tables. Objects may gain members in later releases.",
        },
        "security": security,
        "paths": paths,
        "components": { "schemas": schemas, "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    }))
}

fn row(layout: &Layout, id: &str) -> Value {
    let parameters = Vec::from_iter(key_parameters(layout, layout.key_len).chain([explain(layout)]));
    json!({
        "operationId": format!("{id}.row"),
        "summary": format!("One row of {}", layout.name),
        "parameters": parameters,
        "responses": replies(JSON, shown(named(&format!("{id}.Row")), id), "400 401 403 404 429 500 503"),
    })
}

fn partition(layout: &Layout, id: &str) -> Value {
    let limit = json!({ "type": "integer", "minimum": 1, "maximum": LARGEST_PAGE, "default": DEFAULT_LIMIT });
    let options = [
        option(layout, "limit", limit, "The most rows of this page. A page may have fewer and not be the last."),
        option(layout, "cursor", json!({ "type": "string" }), "The cursor of the page before."),
        explain(layout),
    ];
    let rows = list(shown(named(&format!("{id}.Row")), id));
    let page = record([("rows", rows), ("cursor", nullable(json!({ "type": "string" })))]);
    json!({
        "operationId": format!("{id}.partition"),
        "summary": format!("A page of a partition of {}; the last page's cursor is null", layout.name),
        "parameters": Vec::from_iter(key_parameters(layout, layout.partition_len).chain(options)),
        "responses": replies(JSON, page, "400 401 403 429 500 503"),
    })
}

fn keys(layout: &Layout, id: &str) -> Value {
    let mut body =
        record([("keys", json!({ "type": "array", "maxItems": MOST_KEYS, "items": named(&format!("{id}.Key")) }))]);
    body["additionalProperties"] = false.into();
    let rows = record([("rows", list(shown(nullable(named(&format!("{id}.Row"))), id)))]);
    json!({
        "operationId": format!("{id}.keys"),
        "summary": format!("Rows of {} in the order of their keys; null where there is none", layout.name),
        "parameters": [explain(layout)],
        "requestBody": { "required": true, "content": { JSON: { "schema": body } } },
        "responses": replies(JSON, rows, "400 401 403 408 413 429 500 503"),
    })
}

fn about_the_server() -> [(&'static str, Value); 5] {
    let operation =
        |id: &str, summary: &str, replies| json!({ "operationId": id, "summary": summary, "responses": replies });
    let text = |problems| replies("text/plain", json!({ "type": "string" }), problems);
    let open = |mut operation: Value| {
        operation["security"] = json!([]);
        operation
    };
    let mut readiness = text("");
    readiness["503"] = json!({ "description": "No table can be read.", "content": readiness["200"]["content"] });
    let mut page = replies("text/html", json!({ "type": "string" }), "400 401 403 404 429 500 503");
    for (_, reply) in page.as_object_mut().into_iter().flatten() {
        reply["content"]["text/html"] = json!({ "schema": { "type": "string" } });
    }
    [
        ("/", operation("page", "The status page", page)),
        ("/v1/status", operation("status", "How each table stands", replies(JSON, named("Status"), "401 403 429 503"))),
        ("/metrics", operation("metrics", "Prometheus's metrics", text("401 403 429"))),
        ("/healthz", open(operation("health", "Whether the server runs", text("")))),
        ("/readyz", open(operation("readiness", "Whether a table can be read", readiness))),
    ]
}

const JSON: &str = "application/json";

/// The good reply, and the problems whose statuses are listed.
fn replies(media_type: &str, schema: Value, problems: &str) -> Value {
    let reply = |text, media_type: &str, schema| json!({ "description": text, "content": { media_type: { "schema": schema } } });
    let problems = PROBLEMS.into_iter().filter(|(status, _)| problems.contains(status));
    let problems = problems.map(|(status, text)| (status, reply(text, JSON, named("Problem"))));
    [("200", reply("What was asked for.", media_type, schema))].into_iter().chain(problems).collect()
}

fn shown(row: Value, id: &str) -> Value {
    json!({ "anyOf": [row, named(&format!("{id}.Explanation"))] })
}

fn key_parameters(layout: &Layout, required: usize) -> impl Iterator<Item = Value> {
    layout.key().iter().enumerate().map(move |(index, column)| {
        let (description, schema) = (column.cql_type.to_string(), schemas::in_url(&column.cql_type));
        json!({ "name": column.name, "in": "query", "required": index < required, "description": description, "schema": schema })
    })
}

fn explain(layout: &Layout) -> Value {
    option(
        layout,
        "explain",
        json!({ "type": "boolean", "default": false }),
        "Give an explanation in place of each row.",
    )
}

fn option(layout: &Layout, name: &str, schema: Value, description: &str) -> Value {
    json!({ "name": option_name(name, layout), "in": "query", "description": description, "schema": schema })
}
