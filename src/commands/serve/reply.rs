//! Builds JSON responses.

use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use lastword_core::error::{Error, Result};
use serde::Serialize;

use super::problem::Problem;

/// Bytes that hold a row of a few columns, so that its reply need not grow.
const USUAL_REPLY: usize = 512;

pub fn json(value: &impl Serialize) -> Result<Response, Problem> {
    let mut body = Vec::with_capacity(USUAL_REPLY);
    serde_json::to_writer(&mut body, value).map_err(Error::internal)?;
    Ok(([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response())
}
