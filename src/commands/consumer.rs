//! `stream-consumer`.

use std::net::SocketAddr;
use std::time::Instant;

use itertools::Itertools;
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::{CLOCK_SKEW, Config};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{TableName, now, show_date};
use lastword_stream::consumer;
use lastword_stream::consumer::ConsumeOptions;
use tokio_util::sync::CancellationToken;

use super::args::{self, CommonArgs, EXIT_CODES};
use super::signals::stop_on_signal;
use super::summary::{JsonSummary, Summary};
use super::{CommandOutcome, open, output};

/// Writes Kafka topics to Cassandra tables, where the most recently modified record wins.
///
/// An offset is committed only after its record is stored. SIGTERM or Ctrl-C drains and ends.
#[derive(clap::Parser)]
#[command(name = "stream-consumer", version, after_help = EXIT_CODES)]
pub struct Args {
    /// A table to write; may be repeated [default: every table with a stream section]
    #[arg(long = "table", value_name = "KS.T")]
    tables: Vec<TableName>,
    /// End once everything that was in the topics at the start is stored
    #[arg(long)]
    until_caught_up: bool,
    /// Start from this Kafka timestamp, such as 2024-03-01T02:00:00Z, whatever has been committed
    #[arg(long, value_name = "TIME", value_parser = args::instant)]
    from: Option<i64>,
    /// Go back to --from, or to a load's TIME under `pause`, although retention may have removed later messages
    #[arg(long)]
    allow_missing: bool,
    /// Write messages that are older than deletes which Cassandra may have forgotten, although rows may come back
    #[arg(long)]
    allow_old: bool,
    /// Serve /metrics, /healthz and /readyz on this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    common: CommonArgs,
}

impl Args {
    pub async fn run(self, strategies: &Strategies) -> Result<CommandOutcome> {
        let started = Instant::now();
        let stop = stop_on_signal()?;
        let config = Config::load(&self.common.config)?;
        let names = self.chosen(&config)?;
        self.check_from()?;
        let open = async {
            let store = open::connect(&config, strategies, &names).await?;
            Ok::<_, Error>((open::tables(&store, &config, strategies, &names).await?, store))
        };
        let Some((tables, store)) = stop.run_until_cancelled(open).await.transpose()? else {
            return self.check_finished(&stop).map(|()| CommandOutcome::Clean);
        };
        let unknowable = tables.iter().flat_map(|table| table.unknowable()).collect_vec();
        let Self { until_caught_up, from, allow_missing, allow_old, listen, .. } = self;
        let options = ConsumeOptions { until_caught_up, from, allow_missing, allow_old, listen };
        let (counts, ended) =
            consumer::consume(store.clone(), &config, strategies, tables, options, stop.clone()).await;
        let ended = ended.and(self.check_finished(&stop));
        if ended.is_err() && counts.total() == 0 {
            return ended.map(|()| CommandOutcome::Clean);
        }
        let (summary, took) = (Summary::new(counts, &unknowable, 0, store.requests()), started.elapsed());
        let printed = if self.common.json {
            output::json(&JsonSummary::new(summary, took).ended(&ended))
        } else {
            summary.print(None, took)
        };
        ended.and(printed).map(|()| CommandOutcome::Clean)
    }

    /// Refuses a `--from` in the future, which would commit past every unread message.
    fn check_from(&self) -> Result<()> {
        let latest = now() + CLOCK_SKEW.as_micros() as i64;
        let Some(from) = self.from.filter(|from| *from > latest).map(show_date) else { return Ok(()) };
        Err(Error::new(
            Code::Arguments,
            format!("--from {from} lies in the future, and would skip every unread message; check its zone"),
        ))
    }

    /// Makes an interrupted `--until-caught-up` fail, so that a caller does not mistake it for having caught up.
    fn check_finished(&self, stop: &CancellationToken) -> Result<()> {
        if self.until_caught_up && stop.is_cancelled() {
            return Err(Error::new(
                Code::Interrupted,
                "stopped by a signal before catching up; the next run goes on from the last commit",
            ));
        }
        Ok(())
    }

    fn chosen<'a>(&'a self, config: &'a Config) -> Result<Vec<&'a TableName>> {
        let remedy = |name: &dyn std::fmt::Display| format!("add [tables.'{name}'.stream] with topic = \"...\"");
        for name in &self.tables {
            if config.table(name)?.stream.is_none() {
                return Err(Error::new(Code::Config, format!("table {name} has no stream; {}", remedy(name))));
            }
        }
        let wanted = |name: &TableName| self.tables.is_empty() || self.tables.contains(name);
        let streams = config.tables.iter().filter(|(name, table)| table.stream.is_some() && wanted(name));
        let names = streams.map(|(name, _)| name).collect_vec();
        if names.is_empty() {
            return Err(Error::new(Code::Config, format!("no table has a stream; {}", remedy(&"KEYSPACE.TABLE"))));
        }
        Ok(names)
    }
}
