//! The settings on which all writers of a table must agree, or their versions do not compare.
//!
//! A contract belongs to one [generation](super::generation) of a table, and also says whether that still waits for
//! its [adoption](super::adoption).

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Table;
use super::adoption::Unadopted;
use super::generation::{self, Generation};
use crate::store::{StateDocument, Store};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, Precision, TableName, TableShape, Token, Unit, now};

const NOT_SET: &str = "not set";
const REREAD_EVERY: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contract {
    strategy: String,
    precision: Precision,
    /// The zone whose days are the ticks, at `day` precision.
    day_timezone: Option<String>,
    /// The names of the strategy's own columns.
    own_columns: Vec<String>,
    batch: Dating,
    /// `None` until a writer with a `stream` section has started.
    stream: Option<Dating>,
    /// `None` in format 1, which is taken to be about the present table.
    generation: Option<Generation>,
    /// If it began in format 1: when it got this format. The notes whose names have no table id are about its table.
    upgraded: Option<i64>,
    /// Format 1 does not say; [`preview`] works it out.
    #[serde(default)]
    pub unadopted: Unadopted,
}

/// How one channel reads its dates.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Dating {
    field: Option<String>,
    unit: Option<Unit>,
    format: Option<String>,
    timezone: Option<String>,
    #[serde(default)]
    zoneless: bool,
    /// Commit times date its deletes, and every record if there is no field.
    #[serde(default)]
    commit_times: bool,
}

impl StateDocument for Contract {
    const KIND: &'static str = "contract";
    const FORMAT: u64 = 2;
}

impl Contract {
    fn of(table: &Table) -> Self {
        let dating = |channel| {
            let settings = table.channel(channel);
            Dating {
                field: settings.modified.as_ref().map(|date| date.field.clone()),
                unit: settings.modified.as_ref().and_then(|date| date.unit),
                zoneless: settings.modified.as_ref().is_some_and(|date| date.zoneless),
                commit_times: table.settings.has_commit_times(channel),
                format: settings.modified.as_ref().and_then(|date| date.format.clone()),
                timezone: settings.timezone.map(|zone| zone.to_string()),
            }
        };
        let ticks = table.ticks;
        Self {
            strategy: table.strategy.name().into(),
            precision: ticks.precision,
            day_timezone: (ticks.precision == Precision::Day).then(|| ticks.timezone.to_string()),
            own_columns: table.layout.own.iter().cloned().collect(),
            batch: dating(Channel::Batch),
            stream: table.settings.stream.as_ref().map(|_| dating(Channel::Stream)),
            generation: Some(table.generation.clone()),
            upgraded: None,
            unadopted: Unadopted::default(),
        }
    }

    /// Whether a consumer has ever been configured for the table.
    pub fn has_stream(&self) -> bool {
        self.stream.is_some()
    }

    pub fn began_in_format_1(&self) -> bool {
        self.format_1_until().is_some()
    }

    /// Until when the table had writers that kept no notes of their deletes.
    pub(super) fn format_1_until(&self) -> Option<i64> {
        self.upgraded.or_else(|| self.generation.is_none().then(now))
    }

    fn is_about(&self, table: &Table) -> bool {
        self.generation.as_ref().is_none_or(|generation| generation.name() == table.generation.name())
    }

    pub fn has_same_terms(&self, other: &Self) -> bool {
        self.terms() == other.terms()
    }

    /// The same, but for what the other has not set, such as a new stream or a zone, by which it made no version.
    pub fn keeps_terms_of(&self, other: &Self) -> bool {
        let ours = self.terms();
        other.terms().iter().all(|(term, theirs)| theirs == NOT_SET || ours.get(term) == Some(theirs))
    }

    /// Each setting by its name in the configuration.
    fn terms(&self) -> BTreeMap<String, String> {
        fn shown(value: impl Serialize) -> String {
            serde_json::to_string(&value).ok().filter(|text| text != "null").unwrap_or_else(|| NOT_SET.into())
        }
        let mut terms = BTreeMap::from([
            ("strategy".into(), shown(&self.strategy)),
            ("precision".into(), shown(self.precision)),
            ("the list of the strategy's own columns".into(), shown(&self.own_columns)),
            ("the timezone of a day".into(), shown(&self.day_timezone)),
        ]);
        for (channel, dating) in [("batch", Some(&self.batch)), ("stream", self.stream.as_ref())] {
            terms.extend(dating.into_iter().flat_map(|dating| {
                [
                    (format!("{channel} modified.field"), shown(&dating.field)),
                    (format!("{channel} modified.unit"), shown(dating.unit)),
                    (format!("{channel} modified.format"), shown(&dating.format)),
                    (format!("{channel} modified.zoneless"), shown(dating.zoneless)),
                    (format!("{channel} dating by Debezium's commit times"), shown(dating.commit_times)),
                    (format!("{channel} timezone"), shown(&dating.timezone)),
                ]
            }));
        }
        terms
    }

    /// A loader need not know the stream's settings, so only terms that both sides have can differ.
    fn check(&self, recorded: &Self, table: &Table) -> Result<()> {
        let recorded = recorded.terms();
        let differences: Vec<String> = (self.terms().iter())
            .filter_map(|(term, ours)| Some((term, ours, recorded.get(term).filter(|theirs| *theirs != ours)?)))
            .map(|(term, ours, theirs)| format!("{term} is {ours} here and {theirs} in the contract"))
            .collect();
        if differences.is_empty() {
            return Ok(());
        }
        let (name, differences) = (&table.name, differences.join("; "));
        Err(Error::new(
            Code::Contract,
            format!(
                "table {name}: this configuration differs from the table's contract: {differences}. Use the contract's \
             settings, or stop every writer and change it on purpose with `lastword init {name} --replace`"
            ),
        ))
    }
}

/// What lies under the table's name, which may be the contract of an earlier generation.
async fn under_name(store: &Store, name: &TableName) -> Result<Option<Contract>> {
    let state = store.state(name);
    if state.exists().await? { state.get("").await } else { Ok(None) }
}

/// The generation of a table that is being opened. Writes nothing.
pub(super) async fn generation(store: &Store, shape: &TableShape) -> Result<Generation> {
    let recorded = under_name(store, &shape.name).await?.and_then(|found| found.generation);
    Generation::find(store, shape, recorded.as_ref()).await
}

/// The recorded contract, if there is one, whatever it says. That of a dropped or truncated table is none.
pub async fn stored(store: &Store, table: &Table) -> Result<Option<Contract>> {
    let Some(found) = under_name(store, &table.name).await? else { return Ok(None) };
    // A reader may have opened the table before it was truncated or made again.
    let counts = match &found.generation {
        None => true,
        Some(its) if its.table_id == table.shape.id => its.number >= table.generation.number,
        Some(its) => store.outline(&table.name).await?.is_some_and(|(present, _)| present == its.table_id),
    };
    Ok(counts.then_some(found))
}

/// The recorded contract, if there is one; an error if the table's settings differ. Writes nothing.
pub async fn recorded(store: &Store, table: &Table) -> Result<Option<Contract>> {
    let recorded = stored(store, table).await?;
    recorded.as_ref().map(|recorded| Contract::of(table).check(recorded, table)).transpose()?;
    Ok(recorded)
}

/// An error if the table's settings would misread what its writers store. How they read dates is their own business.
pub async fn check_reader(store: &Store, table: &Table) -> Result<()> {
    let Some(recorded) = stored(store, table).await? else { return Ok(()) };
    Contract { batch: recorded.batch.clone(), stream: None, ..Contract::of(table) }.check(&recorded, table)
}

/// What every writer does before its first write. Records the contract on first use; an error if the recorded one
/// differs, and a refusal, which records nothing, if the table is not adopted.
pub(crate) async fn agree(store: &Store, table: &Table) -> Result<()> {
    change(store, table, OnDifferentContract::Keep, |contract| contract.unadopted.refuse(table)).await.map(drop)
}

/// The contract as [`agree`] would find or record it, whether or not the table is adopted. Writes nothing.
pub async fn preview(store: &Store, table: &Table) -> Result<Contract> {
    Ok(draft(store, table, OnDifferentContract::Keep).await?.next)
}

/// The errors of [`agree`], for a dry run and for a writer that has agreed already. Writes nothing.
pub async fn check_writer(store: &Store, table: &Table) -> Result<()> {
    preview(store, table).await?.unadopted.refuse(table)
}

/// What to do about a recorded contract whose terms differ from the settings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnDifferentContract {
    /// It is an error.
    Keep,
    /// The settings take their place. A configuration that has no stream leaves the stream's terms as they are.
    Replace,
}

/// Records the contract, whether or not the table is adopted: for `init`, and for the load that adopts it.
pub async fn record(store: &Store, table: &Table, terms: OnDifferentContract) -> Result<Contract> {
    change(store, table, terms, |_| Ok(())).await
}

/// Notes that the rows of these tokens no longer stand in any writer's way.
pub async fn adopt(store: &Store, table: &Table, tokens: &RangeInclusive<Token>) -> Result<()> {
    let remove = |contract: &mut Contract| {
        contract.unadopted.remove(tokens);
        Ok(())
    };
    change(store, table, OnDifferentContract::Keep, remove).await.map(drop)
}

struct Draft {
    found: Option<Contract>,
    /// What is to take its place.
    next: Contract,
}

async fn draft(store: &Store, table: &Table, terms: OnDifferentContract) -> Result<Draft> {
    loop {
        let found = under_name(store, &table.name).await?;
        let latest = found.as_ref().and_then(|found| found.generation.as_ref());
        if let Some(loss) = generation::loss(store, table, latest).await? {
            return Err(generation::lost(table, &loss));
        }
        let recorded = found.as_ref().filter(|found| found.is_about(table));
        let mut next = Contract::of(table);
        if let Some(recorded) = recorded {
            if terms == OnDifferentContract::Keep {
                next.check(recorded, table)?;
            }
            next.stream = next.stream.or_else(|| recorded.stream.clone());
            next.upgraded = recorded.format_1_until();
            next.generation = recorded.generation.clone().or(next.generation);
        }
        // Rows that another strategy wrote are no better than another client's.
        let same_strategy = recorded.filter(|old| old.strategy == next.strategy && old.own_columns == next.own_columns);
        next.unadopted = match same_strategy {
            Some(recorded) if recorded.generation.is_some() => recorded.unadopted.clone(),
            Some(_) => Unadopted::from_notes(store, table).await?,
            None => {
                // A load that ran into a truncation has gone on writing for a while.
                let truncated = latest.filter(|latest| recorded.is_none() && latest.table_id == table.shape.id);
                let overrun =
                    truncated.filter(|_| found.as_ref().is_some_and(|found| next.check(found, table).is_ok()));
                Unadopted::find(store, table, overrun).await?
            }
        };
        // A writer records the contract before its first row. So if none has done that while the rows were read,
        // they are all somebody else's.
        if next.unadopted.is_empty() || under_name(store, &table.name).await? == found {
            return Ok(Draft { found, next });
        }
    }
}

/// Stores the draft as `edit` leaves it, and starts again if another writer has come between.
async fn change(
    store: &Store,
    table: &Table,
    terms: OnDifferentContract,
    edit: impl Fn(&mut Contract) -> Result<()>,
) -> Result<Contract> {
    let state = store.state(&table.name);
    loop {
        let Draft { found, mut next } = draft(store, table, terms).await?;
        edit(&mut next)?;
        if found.as_ref() == Some(&next) {
            return Ok(next);
        }
        state.create().await?;
        let if_unchanged = |now: Option<&Contract>| Ok((now == found.as_ref()).then(|| next.clone()));
        if state.update("", if_unchanged).await?.as_ref() == Some(&next) {
            return Ok(next);
        }
    }
}

/// Reads the contract every minute, and returns only when the table's settings no longer agree with it, or the table
/// has lost its rows.
pub async fn watch(store: &Store, table: &Table) -> Error {
    loop {
        tokio::time::sleep(REREAD_EVERY).await;
        match preview(store, table).await {
            Err(cause) if cause.is_retryable() => {
                tracing::warn!("table {}: cannot read the contract: {cause}", table.name)
            }
            Err(error) => return error,
            Ok(_) => {}
        }
    }
}

/// In place of [`watch`], for code that has no task of its own.
pub struct Recheck {
    since: Instant,
    /// When the last check passed, in seconds.
    passed: AtomicU64,
}

impl Default for Recheck {
    fn default() -> Self {
        Self { since: Instant::now(), passed: AtomicU64::new(0) }
    }
}

impl Recheck {
    /// Runs `check` unless it has passed within a minute.
    pub async fn if_due(&self, check: impl Future<Output = Result<()>>) -> Result<()> {
        let seconds = self.since.elapsed().as_secs();
        if seconds >= self.passed.load(Relaxed) + REREAD_EVERY.as_secs() {
            check.await?;
            self.passed.fetch_max(seconds, Relaxed);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failed_check_is_due_until_it_passes() {
        let differs = async || Err(Error::new(Code::Contract, "differs"));
        assert!(Recheck::default().if_due(differs()).await.is_ok());
        let old = Recheck { since: Instant::now() - REREAD_EVERY, ..Recheck::default() };
        assert!(old.if_due(differs()).await.is_err() && old.if_due(differs()).await.is_err());
        assert!(old.if_due(async { Ok(()) }).await.is_ok() && old.if_due(differs()).await.is_ok());
    }
}
