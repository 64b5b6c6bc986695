//! An error as the server answers it.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use lastword_core::error::{Error, Kind};
use serde_json::json;

/// An HTTP error response.
#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    /// The kind of error, for programs.
    code: &'static str,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub fn bad_request(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", cause.to_string())
    }

    pub fn too_large(message: String) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    }
}

/// For an error that arises once the request has been understood.
impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let text = error.to_string();
        match error.kind() {
            Kind::Usage => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "misconfigured", text),
            Kind::Refused => Self::too_large(text),
            Kind::Unavailable | Kind::Failed => Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", text),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = json!({ "error": self.code, "message": self.message }).to_string();
        with_status(self.status, ([(header::CONTENT_TYPE, "application/json")], body))
    }
}

/// Gives a body its status, and the headers that go with that.
pub fn with_status(status: StatusCode, body: impl IntoResponse) -> Response {
    let mut response = (status, body).into_response();
    let mut add = |name, value| response.headers_mut().append(name, HeaderValue::from_static(value));
    match status {
        StatusCode::UNAUTHORIZED => {
            add(header::WWW_AUTHENTICATE, "Bearer");
            // Makes a browser ask for the token.
            add(header::WWW_AUTHENTICATE, "Basic realm=\"lastword\"");
        }
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => drop(add(header::RETRY_AFTER, "1")),
        _ => {}
    }
    response
}
