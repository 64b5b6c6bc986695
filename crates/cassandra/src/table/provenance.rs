//! Works out who wrote a stored version. Cassandra does not record that, so it is inferred from what lastword's own
//! writers have recorded:
//!
//! | The version | Its writer |
//! |---|---|
//! | begins or ends a tick, and loads have written that high | a load |
//! | has a date and a rank like those of the committed messages | the stream |
//! | is neither, and no message can have it | another writer |
//! | is neither, but a message may have it that is not committed yet | unknown |

use std::sync::Arc;

use chrono::{DateTime, Utc};
use lastword_core::error::Result;
use lastword_core::model::{Date, Precision, Rank, TableName, Ticks, Token, Version, now};
use serde::Serialize;

use super::Table;
use super::contract::Contract;
use super::history::{KEPT, LoadOutcome, LoadRecord};
use super::marks::{self, LoadedMark, ReplacedMark};
use super::streamed::{Fit, StreamedVersions};
use crate::store::Store;

/// How many loads are searched for the one that wrote a version.
const MOST_LOADS: i32 = 2_000;

/// The kind of program that wrote a version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    /// The loader, a replay of its rejects, or the library.
    Load,
    Stream,
    /// A client other than lastword.
    Other,
    Unknown,
}

/// The earliest load that can have written a version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct LoadOrigin {
    pub id: String,
    pub started: DateTime<Utc>,
    pub paths: Vec<String>,
    /// How many other loads can have written it too.
    pub others: usize,
}

/// What the writers of one source of a table have recorded.
pub struct Provenance {
    ticks: Ticks,
    has_stream: bool,
    streamed: StreamedVersions,
    loaded: Vec<LoadedMark>,
    /// The highest version that a replay or the library has written. They leave no record of a load.
    unrecorded: Option<Version>,
    /// Versions up to this one may have been made by the rules of an earlier contract.
    replaced: Option<Version>,
    /// Newest first.
    loads: Vec<Arc<LoadRecord>>,
    /// The load of a version below this may be missing from `loads`.
    complete_from: Version,
}

impl Provenance {
    /// Reads the records of the table's main source, or of another `source`.
    pub async fn read(store: &Store, table: &Table, source: Option<&str>) -> Result<Self> {
        let name = source.map_or_else(|| table.name.clone(), |source| table.name.with_source(source));
        let settings = source.and_then(|source| table.settings.sources.get(source)).unwrap_or(&table.settings);
        let mut found = Self {
            ticks: settings.ticks(),
            has_stream: settings.stream.is_some(),
            streamed: StreamedVersions::default(),
            loaded: Vec::new(),
            unrecorded: None,
            replaced: None,
            loads: Vec::new(),
            complete_from: Version::MAX,
        };
        let state = store.state(&name);
        if !state.exists().await? {
            return Ok(found);
        }
        let contract = state.get::<Contract>("").await?;
        let is_upgraded = contract.as_ref().is_none_or(Contract::began_in_format_1);
        let (streamed, mut loaded, replaced, loads) = tokio::try_join!(
            StreamedVersions::read(store, &name),
            marks::by_shard::<LoadedMark>(store, table, &name, is_upgraded),
            marks::by_shard::<ReplacedMark>(store, table, &name, is_upgraded),
            table.loads.latest(store, &name, MOST_LOADS),
        )?;
        if source.is_none() {
            loaded.extend(marks::by_shard(store, table, &name.with_source(TableName::STATIC), is_upgraded).await?);
        }
        found.has_stream |= contract.as_ref().is_some_and(Contract::has_stream);
        found.streamed = streamed;
        found.unrecorded = loaded.iter().filter(|(shard, _)| shard.is_empty()).map(|(_, mark)| mark.version).max();
        found.loaded = loaded.into_iter().map(|(_, mark)| mark).collect();
        found.replaced = replaced.into_iter().map(|(_, mark)| mark.version).max();
        found.keep_loads(loads, table.generation.seen, is_upgraded);
        Ok(found)
    }

    /// Keeps the loads of the generation that `began` then, and notes how far back they are complete. A table that
    /// `is_upgraded` had rows before its generation began.
    fn keep_loads(&mut self, mut loads: Vec<Arc<LoadRecord>>, began: i64, is_upgraded: bool) {
        let mut kept_from = now() - KEPT.as_micros() as i64;
        if let Some(last_read) = loads.get(MOST_LOADS as usize - 1) {
            kept_from = last_read.started.timestamp_micros();
        }
        // A row is not loaded before its date, so the load of a later date is on record in any case.
        let has_them_all = began >= kept_from && !is_upgraded;
        self.complete_from = if has_them_all { Version::MIN } else { Version::from_micros(kept_from.max(began)) };
        loads.retain(|load| load.ended.is_none_or(|ended| ended.timestamp_millis() >= began / 1000));
        self.loads = loads;
    }

    pub fn author(&self, version: Version, token: Token) -> Author {
        let ticks = self.ticks;
        let fit = self.streamed.fit(version, ticks);
        // At microsecond precision every version begins a tick, so a message looks like a file's row.
        let is_ambiguous = ticks.precision == Precision::Us;
        let is_ranked = is_ambiguous || version.rank_above(ticks.tick_of(version)) > Rank::ZERO;
        let may_be_streamed = self.has_stream && is_ranked;

        let loaded = self.loaded.iter().filter(|mark| mark.tokens.contains(&token)).map(|mark| mark.version).max();
        if LoadedMark::reaches(loaded, ticks, version) {
            let has_rival = may_be_streamed && (is_ambiguous || fit != Fit::Outside);
            // A load whose dates are not on record may not even have found its file.
            let are_undated = |loads: Vec<&LoadRecord>| loads.iter().all(|load| load.versions.is_none());
            let no_load_had_it = self.candidates(version, token).is_some_and(are_undated);
            return if has_rival || no_load_had_it { Author::Unknown } else { Author::Load };
        }
        if may_be_streamed {
            return if fit == Fit::Close && !is_ambiguous { Author::Stream } else { Author::Unknown };
        }
        if Some(version) <= self.replaced { Author::Unknown } else { Author::Other }
    }

    /// The load that wrote a version, as far as that is known. A later load of the same row leaves it unchanged, so the
    /// earliest is the likeliest.
    pub fn load(&self, version: Version, token: Token) -> Option<LoadOrigin> {
        let loads = self.candidates(version, token)?;
        let first = loads.iter().min_by_key(|load| (load.versions.is_none(), load.started))?;
        let (id, paths) = (first.id.clone(), first.paths.clone());
        Some(LoadOrigin { id, started: first.started, paths, others: loads.len() - 1 })
    }

    /// The loads that can have written a version; `None` if its writer may have left no record.
    fn candidates(&self, version: Version, token: Token) -> Option<Vec<&LoadRecord>> {
        if version < self.complete_from || Some(version) <= self.unrecorded {
            return None;
        }
        let had_the_version = |load: &LoadRecord| {
            let cutoff = load.as_of.map(|time| self.ticks.cut(Date::from_micros(time.timestamp_micros())));
            let had_the_date = load.versions.as_ref().is_none_or(|versions| versions.contains(&version));
            // A repair lies at the end of its row's tick, or of the second, minute or day that a coarse date stands for.
            let may_have_repaired = load.count("repaired") > 0
                && Some(version) <= cutoff
                && load.versions.as_ref().is_some_and(|versions| *versions.start() <= version);
            cutoff == Some(version) || if self.ticks.ends_tick(version) { may_have_repaired } else { had_the_date }
        };
        let fits =
            |load: &&LoadRecord| load.tokens().contains(&token) && may_have_written(load) && had_the_version(load);
        Some(self.loads.iter().map(Arc::as_ref).filter(fits).collect())
    }
}

fn may_have_written(load: &LoadRecord) -> bool {
    let has_whole_counts = !matches!(load.outcome, LoadOutcome::Unfinished | LoadOutcome::Failed);
    let writes = ["written", "deleted", "repaired", "conflict", "swept"];
    !has_whole_counts || writes.into_iter().any(|outcome| load.count(outcome) > 0)
}
