//! Benchmarks the strategies on the user's own servers. Each gets the same "night": a stream of changes, with a
//! snapshot loaded in the middle of it.
//!
//! A [`night`] is generated from the [`settings`]. In a [`scratch`] keyspace, [`play`] has the [`source`] deliver it to
//! the real writers while a [`reader`] polls. The [`judge`] then scores the reads for the [`report`].

pub mod args;
mod judge;
mod night;
mod play;
mod reader;
mod report;
mod scratch;
mod settings;
mod source;
mod writers;

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::strategy::Strategy;
use lastword_core::error::Code;
use lastword_core::error::Error;
use lastword_core::error::Result;
use tokio_util::sync::CancellationToken;

use self::night::Night;
use self::report::Figures;
use self::scratch::Scratch;

pub use self::report::BenchmarkReport;
pub use self::settings::Workload;

/// The options of one benchmark run.
pub struct CompareOptions {
    pub config: PathBuf,
    pub settings: Workload,
    /// Every strategy, if none is named.
    pub strategies: Vec<String>,
    pub replication: Option<usize>,
    pub warm_up: bool,
}

/// Plays the night under each strategy until `stop`. The second result is that of cleaning up, which is always tried.
pub async fn compare(
    options: &CompareOptions,
    strategies: &Strategies,
    stop: &CancellationToken,
) -> Result<(BenchmarkReport, Result<()>)> {
    options.settings.check()?;
    let chosen: Vec<_> = match options.strategies.as_slice() {
        [] => strategies.iter().cloned().collect(),
        names => names.iter().unique().map(|name| strategies.find(Some(name))).try_collect()?,
    };
    let mut scratch = Scratch::prepare(&options.config, options.replication).await?;
    let played = play_all(&mut scratch, &chosen, options, strategies, stop).await;
    let (keyspace, replication) = (scratch.keyspace.clone(), scratch.replication.clone());
    let removed = scratch.remove().await;
    if let (Err(_), Err(error)) = (&played, &removed) {
        tracing::error!("{error}");
    }
    Ok((BenchmarkReport::new(options.settings, keyspace, replication, played?), removed))
}

/// A signal never interrupts a schema change, because the change could then take effect after the clean-up.
async fn play_all(
    scratch: &mut Scratch,
    chosen: &[Arc<dyn Strategy>],
    options: &CompareOptions,
    strategies: &Strategies,
    stop: &CancellationToken,
) -> Result<Vec<Figures>> {
    scratch.create().await?;
    let mut play = async |strategy: &dyn Strategy, settings: &Workload| {
        let test_bed = scratch.test_bed(strategy, strategies).await?;
        let night = Arc::new(Night::draw(settings));
        let played = stop.run_until_cancelled(play::play(&test_bed, &night, settings)).await;
        // Ctrl-C also reaches the writers, so their failure after it is not worth reporting.
        let played =
            played.filter(|_| !stop.is_cancelled()).ok_or_else(|| Error::new(Code::Interrupted, "interrupted"))?;
        played.map_err(|error| error.within(format_args!("under `{}`", strategy.name())))
    };
    let settings = options.settings;
    if let Some(first) = chosen.first().filter(|_| options.warm_up) {
        tracing::info!("warming up the servers");
        play(first.as_ref(), &Workload { rows: settings.rows.min(50_000), length: 3.0, load_rate: None, ..settings })
            .await?;
    }
    let mut figures = Vec::new();
    for (number, strategy) in (1..).zip(chosen) {
        tracing::info!("night {number} of {}: `{}`", chosen.len(), strategy.name());
        figures.push(play(strategy.as_ref(), &settings).await?);
    }
    Ok(figures)
}
