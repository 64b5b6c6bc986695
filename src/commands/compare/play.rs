//! One night under one strategy, through the real writers.
//!
//! ```text
//! first load | stream ──────────────────────────────────── | catch up | scan   | backlog
//!            |      ↑ snapshot   ├── its load ──┤          |          |
//!            | reader ─────────────────────────────────────────────── |
//! ```

use std::ffi::OsString;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lastword_core::error::{Code, Error, Result};
use lastword_stream::kafka::{Brokers, Offset};
use serde::Deserialize;
use tokio::sync::watch;
use tokio::task::block_in_place;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, sleep, sleep_until};
use tokio::try_join;
use tokio_util::sync::CancellationToken;

use super::Workload;
use super::judge::{Observations, judge};
use super::night::Night;
use super::reader::TableReader;
use super::report::{Figures, StrategyNeeds, Throughput};
use super::scratch::{PARTITIONS, TestBed};
use super::source::{SourceSystem, StartTime};
use crate::commands::program::WriterProgram;

/// The writers would wait through an outage, but the measurement would be worthless, so the run gives up after this
/// long.
const LONGEST_STALL: Duration = Duration::from_secs(120);
const ASK_EVERY: Duration = Duration::from_millis(100);
/// The time that a running consumer has to notice that a load is over.
const NOTICE_TIME: Duration = Duration::from_secs(2);

/// The part of a writer's summary that counts here.
#[derive(Deserialize)]
struct WriterSummary {
    read: u64,
    rejected: u64,
    requests: u64,
    seconds: f64,
}

impl WriterSummary {
    fn work(&self) -> Throughput {
        Throughput::new(self.read, self.seconds, self.requests)
    }
}

pub async fn play(test_bed: &TestBed, night: &Arc<Night>, settings: &Workload) -> Result<Figures> {
    let source = SourceSystem { night: night.clone(), row_size: settings.row_size, set_up: StartTime::now() };
    let reader = TableReader { store: &test_bed.store, table: &test_bed.table, night, settings };
    let (producer, file) = (test_bed.brokers.producer()?, test_bed.folder.join("export.csv"));
    let first_load = test_bed.load(&file, &source.export_yesterday(&file).await?, None).await?;

    let (stop_consumer, over) = (CancellationToken::new(), CancellationToken::new());
    let (handed, stored) = (watch::Sender::new(0), watch::Sender::new(0));
    let (started, start) = tokio::sync::oneshot::channel();
    let writers = async {
        let consumer = async {
            let summary = test_bed.run(WriterProgram::StreamConsumer, Vec::new(), &stop_consumer).await?;
            let early = || Error::new(Code::Interrupted, "stream-consumer was stopped in the middle of the night");
            stop_consumer.is_cancelled().then_some(summary).ok_or_else(early)
        };
        let script = async {
            with_stall_timeout(Duration::ZERO, producer.send(&test_bed.topic, &source.warm_up_message())).await?;
            test_bed.caught_up().await?;
            let origin = StartTime::now();
            let _ = started.send(origin);
            let stream = source.stream(&producer, &test_bed.topic, origin, &handed, &stored);
            let load = late_load(test_bed, &source, settings, origin, &stored);
            let (sent, (load, span)) =
                try_join!(with_stall_timeout(Duration::from_secs_f64(settings.length), stream), load)?;
            sleep_until(origin.instant + span.end + NOTICE_TIME).await;
            test_bed.caught_up().await?;
            stop_consumer.cancel();
            Ok((sent, load, span))
        };
        let (live, played) = try_join!(consumer, script)?;
        // A consumer that starts now does whatever the load has left to be done, such as a rewind.
        let rest = test_bed.consume_backlog().await?;
        over.cancel();
        Ok((live, rest, played))
    };
    let readers = async {
        let origin = start.await.map_err(|_| Error::new(Code::Internal, "the night did not start"))?;
        try_join!(reader.watch(origin, &over), reader.follow(origin, &handed, &over))
    };
    // The runtime's budget for one task would hold some of the many readers back, and that would count as latency.
    let ((live, rest, (sent, load, span)), (watched, followed)) =
        unconstrained(async { try_join!(biased; writers, readers) }).await?;
    let final_table = reader.scan_table().await?;

    // Kafka is given a second for every thousand messages.
    with_stall_timeout(Duration::from_millis(settings.rows.into()), source.backlog(&producer, &test_bed.topic)).await?;
    let backlog = test_bed.consume_backlog().await?;

    let streamed = sent.last().map_or(0.0, Duration::as_secs_f64);
    let observed =
        Observations { sent, watched, followed, at_end: final_table.seen, unknown_keys: final_table.unknown_keys };
    Ok(Figures {
        strategy: test_bed.table.strategy.name(),
        needs: StrategyNeeds::from(test_bed.table.strategy.needs()),
        first_load: first_load.work(),
        load: load.work(),
        load_began: span.start.as_millis() as f64 / 1e3,
        load_ended: span.end.as_millis() as f64 / 1e3,
        stream: Throughput::new(night.changes.len() as u64, streamed, live.requests + rest.requests),
        backlog: backlog.work(),
        rows_stored: final_table.stored,
        verdict: block_in_place(|| judge(night, &observed)),
    })
}

/// Takes the snapshot, and loads it once the table holds changes that it lacks.
async fn late_load(
    test_bed: &TestBed,
    source: &SourceSystem,
    settings: &Workload,
    origin: StartTime,
    stored: &watch::Sender<usize>,
) -> Result<(WriterSummary, Range<Duration>)> {
    let file = test_bed.folder.join("export.csv");
    let time = source.export_snapshot(&file, origin).await?;
    // This cannot fail, because the sender is still alive.
    let _ = stored.subscribe().wait_for(|stored| *stored >= source.night.before_load()).await;
    test_bed.caught_up().await?;
    let began = origin.elapsed();
    let summary = test_bed.load(&file, &time, settings.load_rate.map(|rate| rate.to_string())).await?;
    Ok((summary, began..origin.elapsed()))
}

/// Fails if sending takes much longer than it is due to.
async fn with_stall_timeout<T>(due: Duration, sending: impl Future<Output = Result<T>>) -> Result<T> {
    let overdue =
        |_| Error::new(Code::KafkaUnavailable, "Kafka is two minutes behind in taking the stream; check that it runs");
    tokio::time::timeout(due + LONGEST_STALL, sending).await.map_err(overdue)?
}

impl TestBed {
    async fn load(&self, file: &Path, time: &str, rate: Option<String>) -> Result<WriterSummary> {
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

    async fn consume_backlog(&self) -> Result<WriterSummary> {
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
    async fn run(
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
    async fn caught_up(&self) -> Result<()> {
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
    /// ready to answer, so a fault that may pass is waited out for a while.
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
