//! `stream-consumer`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::{Table, contract};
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
/// An offset is committed only after its record is stored. On SIGTERM or Ctrl-C it finishes its writes and exits.
#[derive(clap::Parser)]
#[command(name = "stream-consumer", version, after_help = EXIT_CODES)]
pub struct Args {
    /// A table to write, from all its sources that have a stream; may be repeated [default: every table]
    #[arg(long = "table", value_name = "KS.T")]
    tables: Vec<TableName>,
    /// Consume only this one of the tables' `sources`
    #[arg(long, value_name = "NAME", requires = "tables")]
    source: Option<String>,
    /// Exit once every message that was in the topics at the start is stored
    #[arg(long)]
    until_caught_up: bool,
    /// Start from this Kafka timestamp, such as 2024-03-01T02:00:00Z, instead of the committed offsets
    #[arg(long, value_name = "TIMESTAMP", value_parser = args::instant)]
    from: Option<i64>,
    /// Take over from a stopped sink: start each partition that has no position yet at the offset that this consumer
    /// group committed
    #[arg(long, value_name = "GROUP", requires = "tables", conflicts_with = "from")]
    after_group: Option<String>,
    /// Undo a wrong mapping: write the messages since --from again with the current settings, replacing what the
    /// earlier settings wrote
    #[arg(long, requires = "from", conflicts_with = "allow_missing")]
    restate: bool,
    /// With --restate: keep what the earlier settings wrote before --from, as they were right until then
    #[arg(long, requires = "restate")]
    keep_earlier: bool,
    /// Rewind to --from, or to a load's export time under `pause`, even if Kafka's retention may have removed messages
    /// since then
    #[arg(long)]
    allow_missing: bool,
    /// Write messages even if they are older than deletes whose tombstones Cassandra may have dropped; deleted rows may
    /// come back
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
        self.common.logging.start();
        let started = Instant::now();
        let stop = stop_on_signal()?;
        let config = Config::load(&self.common.config)?;
        let names = self.chosen(&config)?;
        let names = names.iter().collect_vec();
        self.check_from()?;
        let open = async {
            let store = open::connect(&config, strategies, &names).await?;
            Ok::<_, Error>((open::tables(&store, &config, strategies, &names).await?, store))
        };
        let Some((tables, store)) = stop.run_until_cancelled(open).await.transpose()? else {
            if self.restate {
                return Err(consumer::restate_not_begun());
            }
            return self.check_finished(&stop).map(|()| CommandOutcome::Clean);
        };
        let leaders = tables.iter().filter(|table| !table.follower_tables.is_empty()).cloned().collect_vec();
        warn_of_unbuilt_followers(&store, &leaders).await?;
        let unknowable = tables.iter().flat_map(|table| table.unknowable()).collect_vec();
        let Self { until_caught_up, from, restate, keep_earlier, allow_missing, allow_old, listen, .. } = self;
        let after_group = self.after_group.clone();
        let options = ConsumeOptions {
            until_caught_up,
            from,
            after_group,
            restate,
            keep_earlier,
            allow_missing,
            allow_old,
            listen,
        };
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
        ended.and(printed)?;
        let is_incomplete = until_caught_up && warn_of_unbuilt_followers(&store, &leaders).await?;
        Ok(if is_incomplete { CommandOutcome::FoundProblems } else { CommandOutcome::Clean })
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

    fn chosen(&self, config: &Config) -> Result<Vec<TableName>> {
        let remedy = |name: &dyn std::fmt::Display| format!("add [tables.'{name}'.stream] with topic = \"...\"");
        let streams =
            config.writers().filter(|(_, settings)| settings.stream.is_some()).map(|(name, _)| name).collect_vec();
        let mut names = if self.tables.is_empty() { streams.clone() } else { Vec::new() };
        for table in &self.tables {
            let name = self.source.as_ref().map_or_else(|| table.clone(), |source| table.with_source(source));
            if let Some(leader) = &config.table(&name)?.follows {
                return Err(Error::new(
                    Code::Config,
                    format!("table {name} follows {leader}; name that, and its consumer keeps both right"),
                ));
            }
            let of_table =
                streams.iter().filter(|stream| **stream == name || stream.without_source() == name).collect_vec();
            if of_table.is_empty() {
                let remedy = if name.source.is_some() { "give it a stream section".into() } else { remedy(&name) };
                return Err(Error::new(Code::Config, format!("table {name} has no stream; {remedy}")));
            }
            names.extend(of_table.into_iter().cloned());
        }
        let names = names.into_iter().unique().collect_vec();
        if names.is_empty() {
            return Err(Error::new(Code::Config, format!("no table has a stream; {}", remedy(&"KEYSPACE.TABLE"))));
        }
        Ok(names)
    }
}

/// The stream brings a follower only the rows that change. Answers whether there is one that lacks the others.
async fn warn_of_unbuilt_followers(store: &Store, leaders: &[Arc<Table>]) -> Result<bool> {
    let mut any = false;
    for leader in leaders {
        for follower in &leader.follower_tables {
            if !contract::is_built(store, leader, follower).await? {
                tracing::warn!(
                    "{0} is not built from {1}; run `lastword rebuild {0}`, which can run beside this",
                    follower.name,
                    leader.name
                );
                any = true;
            }
        }
    }
    Ok(any)
}
