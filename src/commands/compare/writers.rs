//! Runs the real writers against one test bed, and waits for them to catch up.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use lastword_core::error::{Code, Error, Result};
use lastword_stream::kafka::{Brokers, Offset};
use serde::Deserialize;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::report::Throughput;
use super::scratch::{PARTITIONS, TestBed};
use crate::commands::program::WriterProgram;

/// The writers would wait through an outage, but the measurement would be worthless, so the run gives up after this
/// long.
pub const LONGEST_STALL: Duration = Duration::from_secs(120);

const ASK_EVERY: Duration = Duration::from_millis(100);

/// The part of a writer's summary that counts here.
#[derive(Deserialize)]
pub struct WriterSummary {
    pub(super) read: u64,
    pub(super) rejected: u64,
    pub(super) requests: u64,
    pub(super) seconds: f64,
}

impl WriterSummary {
    pub(super) fn work(&self) -> Throughput {
        Throughput::new(self.read, self.seconds, self.requests)
    }
}

impl TestBed {
    pub(super) async fn load(&self, file: &Path, time: &str, rate: Option<String>) -> Result<WriterSummary> {
        let table = self.table.name.to_string();
        let mut args: Vec<OsString> =
            ["--table", &table, "--as-of", time, "--sweep", "--max-deletes", "100%"].map(Into::into).into();
        args.extend(
            ["--rejects", "--stage-dir"].into_iter().flat_map(|flag| [flag.into(), self.folder.clone().into()]),
        );
        args.extend(rate.into_iter().flat_map(|rate| ["--rate".into(), rate.into()]));
        args.push(file.into());
        self.run(WriterProgram::BatchLoader, args, &CancellationToken::new()).await
    }

    pub(super) async fn consume_backlog(&self) -> Result<WriterSummary> {
        let never = CancellationToken::new();
        let stalled = async {
            self.caught_up().await?;
            std::future::pending().await
        };
        tokio::select! {
            summary = self.run(WriterProgram::StreamConsumer, vec!["--until-caught-up".into()], &never) => summary,
            stalled = stalled => stalled,
        }
    }

    /// The writers keep this program's working folder, so that a relative path in the settings keeps its meaning.
    pub(super) async fn run(
        &self,
        writer: WriterProgram,
        mut args: Vec<OsString>,
        stop: &CancellationToken,
    ) -> Result<WriterSummary> {
        args.extend(["--config".into(), "/dev/stdin".into()]);
        let name = writer.name();
        let summary = writer.run_until(Path::new("."), args, &self.configuration, stop).await?;
        let summary: WriterSummary = serde_json::from_value(summary).map_err(|error| {
            Error::new(Code::Internal, format!("cannot read the summary of {name}: {error}")).caused_by(error)
        })?;
        match summary.rejected {
            0 => Ok(summary),
            count => {
                Err(Error::new(Code::Internal, format!("{name} rejected {count} records; try a smaller --row-size")))
            }
        }
    }

    /// Waits until the consumer has committed all that the topic holds now.
    pub(super) async fn caught_up(&self) -> Result<()> {
        let ends = self.ask(|brokers, topic| brokers.ends(topic, &PARTITIONS)).await?;
        let (mut last, mut moved) = (None, Instant::now());
        loop {
            let committed = self.ask(|brokers, topic| brokers.committed(topic, &PARTITIONS)).await?;
            if ends.iter().all(|(partition, end)| committed.get(partition).unwrap_or(&Offset::ZERO) >= end) {
                return Ok(());
            }
            if last.as_ref() != Some(&committed) {
                (last, moved) = (Some(committed), Instant::now());
            } else if moved.elapsed() > LONGEST_STALL {
                return Err(Error::new(
                    Code::KafkaUnavailable,
                    "the consumer has stored nothing for two minutes; check both servers",
                ));
            }
            sleep(ASK_EVERY).await;
        }
    }

    /// Asks Kafka on another thread, so that the stream and the reader go on. A new topic or group may not be
    /// ready to answer, so a failure that may pass is waited out for a while.
    async fn ask<T: Send + 'static>(&self, question: fn(&Brokers, &str) -> Result<T>) -> Result<T> {
        let deadline = Instant::now() + LONGEST_STALL;
        loop {
            let (brokers, topic) = (self.brokers.clone(), self.topic.clone());
            match tokio::task::spawn_blocking(move || question(&brokers, &topic)).await.map_err(Error::of_worker)? {
                Err(error) if error.is_retryable() && Instant::now() < deadline => sleep(ASK_EVERY).await,
                answer => return answer,
            }
        }
    }
}
