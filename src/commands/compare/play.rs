//! One night under one strategy, through the real writers.
//!
//! ```text
//! first load | stream ──────────────────────────────────── | catch up | scan   | backlog
//!            |      ↑ snapshot   ├── its load ──┤          |          |
//!            | reader ─────────────────────────────────────────────── |
//! ```

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use lastword_core::error::{Code, Error, Result};
use tokio::sync::watch;
use tokio::task::block_in_place;
use tokio::task::coop::unconstrained;
use tokio::time::sleep_until;
use tokio::try_join;
use tokio_util::sync::CancellationToken;

use super::Workload;
use super::judge::{Observations, judge};
use super::night::Night;
use super::reader::TableReader;
use super::report::{Figures, StrategyNeeds, Throughput};
use super::scratch::TestBed;
use super::source::{SourceSystem, StartTime};
use super::writers::{LONGEST_STALL, WriterSummary};
use crate::commands::program::WriterProgram;

/// The time that a running consumer has to notice that a load is over.
const NOTICE_TIME: Duration = Duration::from_secs(2);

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
