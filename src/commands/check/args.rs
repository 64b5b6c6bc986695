//! `lastword check`.

use serde_json::json;

use super::Verdict;
use crate::commands::{Ending, output};
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::Result;

pub async fn run(config: &Config, strategies: &Strategies, json: bool) -> Result<Ending> {
    let findings = super::check(config, strategies).await;
    let faults = findings.iter().filter(|finding| finding.verdict == Verdict::Fault).count();
    if json {
        output::json(&json!({ "format": 1, "faults": faults, "findings": findings }))?;
    } else {
        for finding in &findings {
            let verdict = match finding.verdict {
                Verdict::Ok => "ok",
                Verdict::Note => "note",
                Verdict::Fault => "FAULT",
            };
            output::line(format_args!("{verdict:<6}{}: {}", finding.subject, finding.message))?;
        }
    }
    Ok(if faults == 0 { Ending::Clean } else { Ending::Flawed })
}
