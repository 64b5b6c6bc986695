//! What `check` has found, and how serious each finding is.

use lastword_core::error::{Error, Result};
use serde::Serialize;

/// How serious a finding is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    /// Works, but perhaps not as expected.
    Note,
    Fault,
}

/// One line of the output of `check`.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub verdict: Severity,
    pub subject: String,
    pub message: String,
}

/// The findings so far, in the order in which they were made.
#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub(super) fn add(&mut self, verdict: Severity, subject: &str, message: impl Into<String>) {
        self.0.push(Finding { verdict, subject: subject.into(), message: message.into() });
    }

    /// Returns the value, or records the error as a failed check and returns `None`.
    pub(super) fn ok_or_fault<T>(&mut self, subject: &str, tried: Result<T>) -> Option<T> {
        let fault = |error: Error| {
            let text = error.to_string();
            self.add(Severity::Fault, subject, text.strip_prefix(&format!("{subject}: ")).unwrap_or(&text));
        };
        tried.map_err(fault).ok()
    }
}
