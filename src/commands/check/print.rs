//! Runs `lastword check`, and prints its findings.

use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::Result;
use serde_json::json;

use super::findings::Severity;
use crate::commands::{CommandOutcome, output};

pub async fn run(config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
    let findings = super::check(config, strategies).await;
    let faults = findings.iter().filter(|finding| finding.verdict == Severity::Fault).count();
    if json {
        output::json(&json!({ "format": 1, "faults": faults, "findings": findings }))?;
    } else {
        for finding in &findings {
            let verdict = match finding.verdict {
                Severity::Ok => "ok",
                Severity::Note => "note",
                Severity::Fault => "FAULT",
            };
            output::line(format_args!("{verdict:<6}{}: {}", finding.subject, finding.message))?;
        }
    }
    Ok(if faults == 0 { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
}
