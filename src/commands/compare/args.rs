//! `lastword compare`.

use std::num::NonZeroU32;
use std::num::NonZeroUsize;
use std::path::Path;
use std::path::PathBuf;
use std::time::Duration;
use std::time::Instant;

use lastword_cassandra::strategy::Strategies;
use lastword_core::error::Code;
use lastword_core::error::Error;
use lastword_core::error::Result;

use super::BenchmarkReport;
use super::CompareOptions;
use super::Workload;
use crate::commands::CommandOutcome;
use crate::commands::args::CommonArgs;
use crate::commands::output;
use crate::commands::signals::stop_on_signal;
use crate::commands::summary::JsonSummary;

#[derive(clap::Args)]
pub struct CompareArgs {
    /// The strategies to measure [default: all]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    strategies: Vec<String>,
    /// The number of rows in the test table
    #[arg(long, value_name = "N", default_value = "60000")]
    rows: u32,
    /// The bytes of text in each row
    #[arg(long, value_name = "BYTES", default_value = "100")]
    row_size: u32,
    /// The share of rows with a change that is only in the snapshot, and not in the stream
    #[arg(long, value_name = "P%", default_value = "50%", value_parser = percent)]
    changed: f64,
    /// The number of changes that the stream sends each second
    #[arg(long, value_name = "N", default_value = "500")]
    stream_rate: u32,
    /// The share of the snapshot's keys that the stream may change too
    #[arg(long, value_name = "P%", default_value = "10%", value_parser = percent)]
    collide: f64,
    /// How unevenly the stream picks keys: 0 is evenly, 1 is Zipf's law
    #[arg(long, value_name = "X", default_value = "0.5")]
    skew: f64,
    /// The share of changes that are deletes
    #[arg(long, value_name = "P%", default_value = "5%", value_parser = percent)]
    deletes: f64,
    /// The share of the stream's changes that have the same key and date as the change before
    #[arg(long, value_name = "P%", default_value = "5%", value_parser = percent)]
    equal_dates: f64,
    /// How long the stream runs under each strategy
    #[arg(long, value_name = "DURATION", default_value = "21s", value_parser = humantime::parse_duration)]
    length: Duration,
    /// Limit the snapshot's load to this many rows a second
    #[arg(long, value_name = "ROWS_PER_S")]
    load_rate: Option<NonZeroU32>,
    /// How many times a second to read rows while they are being written
    #[arg(long, value_name = "N", default_value = "1000")]
    read_rate: u32,
    /// The random seed; the same seed and settings give the same workload
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
    /// The replication factor in each data centre [default: 3, or the number of nodes if that is lower]
    #[arg(long, value_name = "N")]
    replication: Option<NonZeroUsize>,
    /// Skip the short, unmeasured run that warms the servers up
    #[arg(long)]
    no_warm_up: bool,
    /// The file to write the HTML report to
    #[arg(long, value_name = "FILE", default_value = "compare.html")]
    html: PathBuf,
    /// Also save each chart in this folder, as SVG
    #[arg(long, value_name = "DIR")]
    charts: Option<PathBuf>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    lastword_core::config::share(text).ok_or("expected a percentage, such as 10%")
}

impl CompareArgs {
    pub async fn run(&self, common: &CommonArgs, strategies: &Strategies) -> Result<CommandOutcome> {
        let (started, options) = (Instant::now(), self.options(common));
        options.settings.check()?;
        self.check_outputs()?;
        let (report, cleaned) = super::compare(&options, strategies, &stop_on_signal()?).await?;
        if let Err(error) = &cleaned {
            tracing::error!("{error}");
        }
        let printed = if common.json {
            output::json(&JsonSummary::new(&report, started.elapsed()))
        } else {
            output::line(&report)
        };
        self.save(&report).and(printed).and(cleaned).map(|()| CommandOutcome::Clean)
    }

    fn options(&self, common: &CommonArgs) -> CompareOptions {
        let settings = Workload {
            rows: self.rows,
            row_size: self.row_size,
            changed: self.changed,
            stream_rate: self.stream_rate,
            collide: self.collide,
            skew: self.skew,
            deletes: self.deletes,
            equal_dates: self.equal_dates,
            length: self.length.as_secs_f64(),
            load_rate: self.load_rate,
            read_rate: self.read_rate,
            seed: self.seed,
        };
        CompareOptions {
            config: common.config.clone(),
            settings,
            strategies: self.strategies.clone(),
            replication: self.replication.map(NonZeroUsize::get),
            warm_up: !self.no_warm_up,
        }
    }

    /// Checks that the report can be written, before minutes are spent on measuring.
    fn check_outputs(&self) -> Result<()> {
        let refused = |flag: &str, path: &Path, error: std::io::Error| {
            Error::new(
                Code::Arguments,
                format!("cannot write to {}: {error}; give {flag} another path", path.display()),
            )
        };
        if let Some(dir) = &self.charts {
            let tried = std::fs::create_dir_all(dir).and_then(|()| tempfile::tempfile_in(dir));
            tried.map_err(|error| refused("--charts", dir, error))?;
        }
        let existed = self.html.symlink_metadata().is_ok();
        let opened = std::fs::File::options().append(true).create(true).open(&self.html);
        opened
            .and_then(|_| if existed { Ok(()) } else { std::fs::remove_file(&self.html) })
            .map_err(|error| refused("--html", &self.html, error))
    }

    fn save(&self, report: &BenchmarkReport) -> Result<()> {
        let write = |path: &Path, text: String| {
            std::fs::write(path, text).map_err(|error| {
                Error::new(Code::Disk, format!("cannot write {}: {error}", path.display())).caused_by(error)
            })
        };
        write(&self.html, report.page()?)?;
        tracing::info!("the report is in {}", self.html.display());
        let Some(dir) = &self.charts else { return Ok(()) };
        report.charts()?.into_iter().try_for_each(|(name, svg)| write(&dir.join(name), svg))
    }
}
