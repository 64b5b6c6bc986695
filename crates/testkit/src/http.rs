//! Requests to the programs' endpoints.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use super::PATIENCE;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
    let request =
        headers.iter().fold(Request::builder().method(method).uri(url), |it, (name, value)| it.header(*name, *value));
    let sent =
        if body.is_empty() { agent.run(request.body(()).unwrap()) } else { agent.run(request.body(body).unwrap()) };
    let (head, mut body) = sent.expect("an HTTP response").into_parts();
    Reply { status: head.status.as_u16(), headers: head.headers, body: body.with_config().read_to_string().unwrap() }
}

/// Text as a part of a URL.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(
            self.headers["content-type"].to_str().unwrap().split(';').next(),
            Some("application/json"),
            "{self:?}"
        );
        serde_json::from_str(&self.body).unwrap()
    }

    /// It is an error of this status and kind, whose message holds `words`.
    #[track_caller]
    pub fn is_problem(&self, status: u16, kind: &str, words: &str) {
        let problem = self.json();
        let fits = problem["error"] == kind && problem["message"].as_str().is_some_and(|text| text.contains(words));
        assert!(self.status == status && fits, "expected {status}, {kind} and {words:?}: {self:?}");
    }
}
