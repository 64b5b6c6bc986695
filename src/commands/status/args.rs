//! `lastword status`.

use chrono::{DateTime, SecondsFormat, Utc};
use indicatif::HumanCount;
use itertools::Itertools;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::history::LoadRecord;
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::TableName;

use super::TableStatus;
use crate::commands::{CommandOutcome, open, output};

#[derive(clap::Args)]
pub struct StatusArgs {
    /// The tables to show [default: every configured table]
    #[arg(value_name = "KS.T")]
    tables: Vec<TableName>,
}

impl StatusArgs {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        let names = open::status_names(config, strategies, &self.tables)?;
        let store = Store::connect_impatiently(&config.cassandra).await;
        let status = super::status(store, config, strategies, &names).await?;
        if json {
            output::json(&status)?;
        } else {
            output::line(status.tables.iter().map(|table| lines(table).join("\n")).join("\n\n"))?;
        }
        let fault = status.tables.iter().find_map(|table| table.faults.first());
        fault.map_or(Ok(CommandOutcome::Clean), |fault| Err(fault.clone().within("the status is not whole")))
    }
}

fn lines(table: &TableStatus) -> Vec<String> {
    let mut lines = vec![table.table.clone()];
    let mut add = |label: &str, text: String| lines.push(format!("  {label:<14}{text}"));
    match &table.follows {
        Some(leader) => add("follows", leader.clone()),
        None => add("strategy", table.strategy.into()),
    }
    if let Some(stream) = &table.stream {
        let lag = stream.lag.map_or_else(|| "unknown".into(), |lag| HumanCount(lag.unsigned_abs()).to_string());
        add("lag", format!("{lag} in topic {}", stream.topic));
    }
    if let Some(letters) = &table.dead_letters {
        let (count, what) = letters.waiting.map_or((letters.held, "held"), |waiting| (waiting, "waiting"));
        add("dead letters", format!("{} {what} in topic {}", HumanCount(count), letters.topic));
    }
    if let Some(pause) = &table.pause {
        let (as_of, expires) = (time(pause.as_of), time(pause.expires));
        add("pause", format!("load {}, as of {as_of}, holds the stream; its lease runs until {expires}", pause.load));
    }
    if table.loads.is_empty() && table.faults.is_empty() && table.follows.is_none() {
        add("loads", "none".into());
    }
    for (index, load) in table.loads.iter().enumerate() {
        add(if index == 0 { "loads" } else { "" }, describe(load));
        if let Some(error) = &load.error {
            add("", format!("  {}", error.replace(char::is_control, " ")));
        }
    }
    table.faults.iter().for_each(|fault| add("FAULT", fault.to_string()));
    lines
}

fn describe(load: &LoadRecord) -> String {
    let counts = load.counts.iter().filter_map(|(name, count)| {
        count.filter(|count| *count > 0 || name == "read").map(|count| format!("{} {name}", HumanCount(count)))
    });
    let details = [
        load.seconds().map(|seconds| format!("{seconds:.1} s")),
        load.as_of.map(|as_of| format!("as of {}", time(Some(as_of)))),
        (load.shard != "0/1").then(|| format!("shard {}", load.shard)),
        Some(load.paths.join(" ").replace(char::is_control, " ")),
    ];
    format!(
        "{}  {:<10}  {}",
        time(Some(load.started)),
        load.outcome.name(),
        counts.chain(details.into_iter().flatten()).join(", ")
    )
}

fn time(time: Option<DateTime<Utc>>) -> String {
    time.map_or_else(|| "an unknown time".into(), |time| time.to_rfc3339_opts(SecondsFormat::Secs, true))
}
