//! Which slices of a load are written, so that `--resume` can go on from there.
//!
//! A load of three spans is killed while the second is being written. Its checkpoint names the
//! first. The resumed load stages every row again, finds the same fingerprints, and writes the second
//! and the third; rows of the second that were stored already are stored once more, to no effect.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::guards::{Completeness, refuse};
use super::{LoadOptions, WriteTotals};
use crate::compare::MergeCounts;
use crate::stage::StageCounts;
use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::{StateDocument, Store};
use lastword_cassandra::table::{Table, contract, data_loss};
use lastword_core::error::{Error, Result};
use lastword_core::model::{Outcome, now};

const SAVE_EVERY: Duration = Duration::from_secs(1);
/// How long a load that has failed waits to say how far it got.
const LAST_SAVE: Duration = Duration::from_secs(2);

/// There is one for each table and shard: that of the latest load.
#[derive(Debug, Serialize, Deserialize)]
struct Checkpoint {
    /// A hash of the input's bytes.
    input: String,
    /// A hash of the settings, the flags and the columns that decide what is written.
    settings: String,
    /// The name of the table's generation.
    table_id: String,
    /// The first slice of each finished span, and the one after its last.
    done: Vec<(usize, usize)>,
    /// What the merge found in those spans, which still counts towards `--max-deletes`.
    stored: u64,
    /// With the rows that a `ttl` has removed.
    sweeps: u64,
    complete: bool,
}

impl StateDocument for Checkpoint {
    const KIND: &'static str = "checkpoint";
    const FORMAT: u64 = 1;
}

impl Checkpoint {
    fn new(table: &Table, options: &LoadOptions, tally: &StageCounts) -> Self {
        let columns = table.layout.columns.iter().map(|column| format!("{} {}", column.name, column.cql_type));
        let readded = table.shape.readded.iter().map(|(name, time)| format!("{name} dropped {time}"));
        let columns: Vec<_> = columns.chain(readded).collect();
        let snapshot = options.snapshot.map(|snapshot| (snapshot.time, snapshot.sweep.is_some(), snapshot.restate));
        let settings = serde_json::json!([table.settings.canonical, columns, snapshot]).to_string();
        Self {
            input: format!("{:032x}", tally.fingerprint),
            settings: format!("{:032x}", xxh3_128(settings.as_bytes())),
            table_id: table.generation.name(),
            done: Vec::new(),
            stored: 0,
            sweeps: 0,
            complete: false,
        }
    }

    fn check(&self, ours: &Self) -> Result<()> {
        let changes = [
            (self.input != ours.input, "the files have changed"),
            (self.settings != ours.settings, "the settings, the flags or the columns have changed"),
        ];
        let Some((_, change)) = changes.into_iter().find(|(changed, _)| *changed) else { return Ok(()) };
        Err(refuse(&format!("cannot resume: {change} since the checkpoint"), "Run without --resume to load everything"))
    }
}

/// Whether the stored checkpoint is this load's, and unfinished. If not, `--resume` may meet that of other files.
#[derive(Debug, Clone, Default)]
pub struct Resumable(Arc<AtomicBool>);

impl Resumable {
    /// Adds how to go on to the error that has ended a load.
    pub fn advise(&self, error: Error) -> Error {
        match error {
            _ if !self.0.load(Ordering::Relaxed) => error,
            _ if error.is_unfinished_work() => {
                error.within("the load is partly written, and --resume goes on from there")
            }
            // What mends these is a change of the settings or the table, after which a checkpoint does not count.
            _ => error.within("the load is partly written; mend this, and run it again from the start"),
        }
    }
}

pub struct Progress<'a> {
    store: &'a Store,
    table: &'a Table,
    name: String,
    dry_run: bool,
    /// Whether the load may sweep. If not, the rows that it has removed had expired.
    sweeps: bool,
    checkpoint: Checkpoint,
    saved: Instant,
    resumable: Resumable,
}

impl<'a> Progress<'a> {
    pub async fn open(store: &'a Store, table: &'a Table, options: &LoadOptions, tally: &StageCounts) -> Result<Self> {
        let (name, mut checkpoint) = (options.shard.to_string(), Checkpoint::new(table, options, tally));
        if options.resume {
            let used = contract::stored(store, table).await?.is_some();
            let last = if used { store.state(&table.name).get::<Checkpoint>(&name).await? } else { None };
            match last.filter(|last| !last.complete && last.table_id == checkpoint.table_id) {
                Some(last) => checkpoint = last.check(&checkpoint).map(|()| last)?,
                None => {
                    tracing::info!("no load of {} is unfinished, so this one starts from the beginning", table.name)
                }
            }
        }
        let (dry_run, resumable) = (options.dry_run, options.resumable.clone());
        let sweeps = options.snapshot.is_some_and(|snapshot| snapshot.sweep == Some(Completeness::Given));
        Ok(Self { store, table, name, dry_run, sweeps, checkpoint, saved: Instant::now(), resumable })
    }

    pub fn unfinished(&self, mut spans: Vec<Slices>) -> Vec<Slices> {
        spans.retain(|span| {
            !self.checkpoint.done.iter().any(|(first, end)| *first <= span.0.start && span.0.end <= *end)
        });
        spans
    }

    /// What the merge found in the finished spans.
    pub fn merge_counts(&self) -> MergeCounts {
        let Checkpoint { stored, sweeps, .. } = self.checkpoint;
        if self.sweeps {
            MergeCounts { stored, sweeps, ..MergeCounts::default() }
        } else {
            MergeCounts { stored, expired: sweeps, ..MergeCounts::default() }
        }
    }

    pub async fn finished(&mut self, span: &Slices, merge_counts: MergeCounts, effect: &WriteTotals) -> Result<()> {
        // Such a span stays open, so that a resumed load cannot end well without meeting its faults again.
        if effect.counts[Outcome::Conflict] + effect.counts[Outcome::Rejected] + effect.unswept > 0 {
            return Ok(());
        }
        self.checkpoint.done.push((span.0.start, span.0.end));
        self.checkpoint.stored += merge_counts.stored;
        self.checkpoint.sweeps += merge_counts.sweeps + merge_counts.expired;
        if self.saved.elapsed() >= SAVE_EVERY { self.save().await } else { Ok(()) }
    }

    pub async fn save(&mut self) -> Result<()> {
        self.saved = Instant::now();
        if !self.dry_run {
            self.store.state(&self.table.name).put(&self.name, &self.checkpoint, now()).await?;
            self.resumable.0.store(!self.checkpoint.complete, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Records how the writing has ended, and passes that on. It is an error if the table has lost rows meanwhile.
    pub async fn close(mut self, written: Result<()>) -> Result<()> {
        let Err(error) = written else {
            self.checkpoint.complete = true;
            self.checkpoint.done.clear();
            self.save().await?;
            return data_loss::check(self.store, self.table).await;
        };
        let _ = tokio::time::timeout(LAST_SAVE, self.save()).await;
        Err(error)
    }
}
