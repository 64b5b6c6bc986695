//! Runs `lastword check`, and prints its findings.

use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::Result;
use serde_json::json;

use super::findings::{Finding, Severity};
use crate::commands::args::CommonArgs;
use crate::commands::{CommandOutcome, output};

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Check only the configuration, without connecting to a server or reading a password or certificate
    #[arg(long)]
    offline: bool,
}

impl CheckArgs {
    pub async fn run(&self, common: &CommonArgs, strategies: &Strategies) -> Result<CommandOutcome> {
        let findings = if self.offline {
            super::offline::check(&Config::load_without_secrets(&common.config)?, strategies)
        } else {
            super::check(&Config::load(&common.config)?, strategies).await
        };
        print(&findings, common.json)
    }
}

fn print(findings: &[Finding], json: bool) -> Result<CommandOutcome> {
    let faults = findings.iter().filter(|finding| finding.verdict == Severity::Fault).count();
    if json {
        output::json(&json!({ "format": 1, "faults": faults, "findings": findings }))?;
    } else {
        for finding in findings {
            let verdict = match finding.verdict {
                Severity::Ok => "ok",
                Severity::Note => "note",
                Severity::Fault => "ERROR",
            };
            output::line(format_args!("{verdict:<6}{}: {}", finding.subject, finding.message))?;
        }
    }
    Ok(if faults == 0 { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
}
