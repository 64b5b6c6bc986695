//! `lastword demo`.

use std::path::PathBuf;

use lastword_cassandra::strategy::Strategies;
use lastword_core::error::Result;
use serde_json::json;

use super::order::{FOLLOWER, OrderStep};
use super::setup::DemoOptions;
use super::{DemoStep, ReadBackRow};
use crate::commands::{CommandOutcome, output};

#[derive(clap::Args)]
pub struct DemoArgs {
    /// A Cassandra node, on which the keyspace `shop` is created
    #[arg(long, value_name = "HOST:PORT")]
    cassandra: String,
    /// A Kafka broker, on which a topic is created and then deleted
    #[arg(long, value_name = "HOST:PORT")]
    kafka: String,
    /// The folder of .cql files, one statement in each, that create the demo's tables
    #[arg(long, value_name = "DIR", default_value = "cql")]
    cql: PathBuf,
}

impl DemoArgs {
    pub async fn run(&self, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        let options =
            DemoOptions { cassandra: self.cassandra.clone(), kafka: self.kafka.clone(), cql: self.cql.clone() };
        let (steps, order) = super::play(&options, strategies, |step| if json { Ok(()) } else { print(step) }).await?;
        let as_expected = steps.iter().flat_map(|step| &step.stored).all(ReadBackRow::as_expected)
            && order.iter().all(OrderStep::as_expected);
        if !json {
            print_order(&order)?;
        }
        if json {
            output::json(&json!({ "format": 1, "as_expected": as_expected, "steps": steps, "order": order }))?;
        } else if as_expected {
            output::line("Under `timestamp` the newest record won. Under `eventual` the late file undid the change.")?;
        } else {
            output::line("The story did not come out as it should: see the rows marked WRONG.")?;
        }
        Ok(if as_expected { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
    }
}

fn print(step: &DemoStep) -> Result<()> {
    output::line(step.event)?;
    output::line(format_args!("  {:<34}{}", format!("sent through {}", step.program), step.sent))?;
    for stored in &step.stored {
        let table = format!("{} ({})", stored.table, stored.strategy);
        let flag = if stored.as_expected() { String::new() } else { format!("  WRONG: not {}", stored.expected_phone) };
        output::line(format_args!("  {table:<34}{}{flag}", stored.row))?;
    }
    output::line("")
}

fn print_order(steps: &[OrderStep]) -> Result<()> {
    output::line(format_args!("An order moves through the query table {FOLLOWER}"))?;
    for step in steps {
        let flag = if step.as_expected() { String::new() } else { format!("  WRONG: not {}", step.expected) };
        output::line(format_args!("  {:<42}listed under {}{flag}", step.event, step.listed_under.join(" and ")))?;
    }
    output::line("")
}
