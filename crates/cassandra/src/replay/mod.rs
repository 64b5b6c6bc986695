//! Writes rejected records once they have been corrected, unless they would be mixed with what has been stored since.
//!
//! A load settles ties among its own rows before it writes, but a row that it rejected took no part in that.
//! So a replay first reads the stored row. It writes no other content at a version that is taken, and no row that may
//! have been deleted since.

mod reasons;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{
    Cause, Channel, Counts, CqlType, MICROS_PER_SECOND, Outcome, Record, Reject, StoredRow, Version, now, show_date,
};

use crate::merge::{Conflict, Decision, MergeRules, WinningRow, check_replay_tie, differences};
use crate::merge::{FinalResult, RecordMerger};
use crate::store::{Store, token};
use crate::strategy::{Stamp, Statement, Step, Write};
use crate::table::adoption::WHOLE_RING;
use crate::table::confirmed::Confirmations;
use crate::table::marks::ComparedMark;
use crate::table::state::TableState;
use crate::table::{Table, contract};
use crate::write::{WritePermit, WriteResult, Writer};

pub use self::reasons::RejectGroups;

const PORTION_RECORDS: usize = 2048;
const PORTION_BYTES: usize = 4 << 20;

/// The flags of a replay.
#[derive(Clone, Copy)]
pub struct ReplayOptions {
    pub dry_run: bool,
    pub allow_old: bool,
}

/// What a replay has done, also when it has stopped early.
#[derive(Default)]
pub struct ReplayReport {
    pub counts: Counts,
    /// Why the records that count as `rejected` or `conflict` were not written.
    pub left: RejectGroups,
}

/// A corrected record that is ready to be replayed.
pub struct Corrected {
    pub record: Record,
    /// The stored versions of which it is not known whether they came before or after the record.
    pub rivals: Option<RangeInclusive<Version>>,
}

impl Corrected {
    pub fn new(record: Record) -> Self {
        Self { rivals: Some(record.version..=record.version), record }
    }
}

/// Whether this many records or bytes are enough to be written as one portion.
pub fn is_portion(records: usize, bytes: usize) -> bool {
    records >= PORTION_RECORDS || bytes >= PORTION_BYTES
}

/// The rejection of a record whose time of arrival is unknown, in a table where the last write wins.
pub fn no_arrival() -> Reject {
    let message = "the last write wins in this table, and the record's place among the writes is not known; load a \
        fresh export with --as-of, or read the topic again with `stream-consumer --from <TIMESTAMP>`";
    Reject::new(Cause::Date, message)
}

/// Replays corrected records into one table.
pub struct Replay<'a> {
    pub store: &'a Arc<Store>,
    pub table: &'a Arc<Table>,
    pub options: ReplayOptions,
    /// One reading of the clock, so that a record that is read twice is judged the same.
    pub now: i64,
    writer: Writer,
    permit: Arc<WritePermit>,
    snapshots: Vec<ComparedMark>,
    rules: MergeRules,
    table_state: TableState,
    /// Replays the `statics` of records.
    pub statics: Option<Box<Self>>,
}

impl<'a> Replay<'a> {
    pub async fn new(store: &'a Arc<Store>, table: &'a Arc<Table>, options: ReplayOptions) -> Result<Self> {
        contract::check_writer(store, table).await?;
        table.read_erasures(store).await?;
        let mut snapshots = Vec::new();
        if !table.mode.uses_dates() {
            check_backdating(table)?;
            snapshots = ComparedMark::read(store, table).await?;
        }
        let statics = match &table.statics {
            Some(statics) => Some(Box::new(Box::pin(Self::new(store, statics, options)).await?)),
            None => None,
        };
        let permit = Arc::new(WritePermit::new(store, table));
        let writer = Writer::new(Arc::clone(store), Arc::clone(table), permit.clone(), store.retry_limit);
        let rules = MergeRules { allow_old: options.allow_old, ..MergeRules::plain(table) };
        let table_state = TableState::read(store, table).await?.while_others_write();
        Ok(Self { store, table, options, now: now(), writer, permit, snapshots, rules, table_state, statics })
    }

    /// Agrees the contract, which creates `lastword_state` if no writer has done so yet.
    pub async fn agree(&self) -> Result<()> {
        self.permit.agree().await
    }

    /// Why a record whose outcome is `conflict` stays set aside.
    pub fn conflict(&self) -> Reject {
        let rival = if self.table.mode.uses_dates() {
            "another change of this key in the same tick, and nothing says which came later"
        } else {
            "other content for this key, which the same load has written or a later snapshot may have confirmed"
        };
        Reject::new(Cause::Date, format!("the table has {rival}; a fresh export, loaded with --as-of, settles it"))
    }

    /// Fails for a record that is valid now, but could undo a later change. `set_aside` is when it was rejected.
    pub fn admit(&self, record: &Record, set_aside: i64) -> Result<(), Reject> {
        let ahead = Duration::from_micros(record.version.micros().saturating_sub(set_aside).try_into().unwrap_or(0));
        if self.table.mode.uses_dates() && ahead > self.table.settings.max_future {
            let (date, set_aside) = (show_date(record.version.micros()), show_date(set_aside));
            let message = format!(
                "{date} was more than `max-future` ahead when it was set aside at {set_aside}, and would outrank the \
                 changes in between; correct the date, `timezone` or `unit`, or raise `max-future` if the date is \
                 right"
            );
            return Err(Reject::new(Cause::Date, message));
        }
        self.check_age(set_aside)
    }

    /// Fails for a record so old that Cassandra may have purged a later delete which lastword did not track.
    fn check_age(&self, set_aside: i64) -> Result<(), Reject> {
        let grace = self.table.shape.gc_grace_seconds;
        let untracked_before = match self.table.mode.uses_dates() {
            true => self.table_state.of(&WHOLE_RING).purgeable.untracked_before,
            false => Some(self.now - i64::from(grace) * MICROS_PER_SECOND),
        };
        if self.options.allow_old || Some(set_aside) >= untracked_before {
            return Ok(());
        }
        let message = format!(
            "it was set aside at {}, longer ago than the table's grace period (gc_grace_seconds = {grace}), so it \
             could bring back a row that was deleted since; load a fresh export, or accept that with --allow-old",
            show_date(set_aside)
        );
        Err(Reject::new(Cause::Date, message))
    }

    /// Replays the rejected rows of one load, and returns their results in order. `cutoff` is given if that load was a
    /// snapshot.
    pub async fn write_rows(&self, records: Vec<Record>, cutoff: Option<Version>) -> Result<Vec<WriteResult>> {
        let Self { store, table, .. } = self;
        if !table.mode.uses_dates() {
            return self.write(records.into_iter().map(Corrected::new).collect()).await;
        }
        let table_state = &Box::pin(self.state_for(&records)).await?;
        let merger = RecordMerger {
            store,
            table,
            rules: MergeRules { as_of: cutoff, rejected_as_of: cutoff, ..self.rules },
            table_state,
        };
        let deciding = stream::iter(records).map(|record| merger.decide(backdated(record)));
        let decided: Vec<(Record, Decision)> = deciding.buffered(store.reads_in_flight()).try_collect().await?;
        let decided_results = if self.options.dry_run {
            let planned = |(record, decision): (Record, Decision)| match decision {
                Decision::Conflict(conflict) => FinalResult::conflict(conflict),
                decision => FinalResult::is(Ok(decision.outcome(record.removes(self.now)))),
            };
            decided.into_iter().map(planned).collect()
        } else {
            self.check_contract().await?;
            merger.write(&self.writer, decided).await?
        };
        let result = |FinalResult { result, conflict }| match conflict {
            None | Some(Conflict::SameDate) => result,
            // A later complete export did not have the key, so the row has been deleted since.
            Some(Conflict::Swept) if cutoff.is_some() => Ok(Outcome::Stale),
            Some(conflict) => Err(held_back(conflict)),
        };
        Ok(decided_results.into_iter().map(result).collect())
    }

    /// The state by which to judge some rows. A snapshot may have confirmed their keys since the replay began.
    async fn state_for(&self, records: &[Record]) -> Result<TableState> {
        if self.options.dry_run {
            return Ok(self.table_state.clone());
        }
        let oldest_allowed = records.iter().map(|record| record.version).min().filter(|_| self.options.allow_old);
        let confirmations = Confirmations::admit_old_rows(self.store, self.table, oldest_allowed).await?;
        Ok(self.table_state.with_confirmations(self.table, confirmations))
    }

    /// Writes the records that are safe to write, and returns all results in order. A dry run only reads.
    pub async fn write(&self, mut portion: Vec<Corrected>) -> Result<Vec<WriteResult>> {
        let of_partitions = portion.iter_mut().map(|corrected| corrected.record.statics.take()).collect_vec();
        let mut results = self.write_part(portion).await?;
        let Some(statics) = &self.statics else { return Ok(results) };
        // Their ranks are not on record, and several may be of one partition, so each is checked against the last.
        for (result, record) in results.iter_mut().zip(of_partitions) {
            let Some(record) = record.filter(|_| !matches!(result, Err(_) | Ok(Outcome::Conflict | Outcome::Erased)))
            else {
                continue;
            };
            let rivals = Some(record.version..=self.table.ticks.last(record.version));
            let written = statics.write_part(vec![Corrected { record: *record, rivals }]).await?.remove(0);
            if matches!(written, Err(_) | Ok(Outcome::Conflict)) {
                *result = written;
            }
        }
        Ok(results)
    }

    async fn write_part(&self, portion: Vec<Corrected>) -> Result<Vec<WriteResult>> {
        let checks = stream::iter(&portion).map(|corrected| self.result_without_write(corrected));
        let decided_results: Vec<Option<WriteResult>> =
            checks.buffered(self.store.reads_in_flight()).try_collect().await?;
        let to_send =
            portion.into_iter().zip(&decided_results).filter(|(_, decided_results)| decided_results.is_none());
        let mut results = self.send(to_send.map(|(corrected, _)| corrected.record).collect()).await?.into_iter();
        Ok(decided_results
            .into_iter()
            .filter_map(|decided_results| decided_results.or_else(|| results.next()))
            .collect())
    }

    async fn send(&self, records: Vec<Record>) -> Result<Vec<WriteResult>> {
        if self.options.dry_run || records.is_empty() {
            let planned = |record: &Record| if record.removes(self.now) { Outcome::Deleted } else { Outcome::Written };
            return Ok(records.iter().map(planned).map(Ok).collect());
        }
        self.check_contract().await?;
        self.writer.write(records.into_iter().map(backdated).collect()).await
    }

    /// A replay has no task that watches the contract, so it reads it before each portion.
    async fn check_contract(&self) -> Result<()> {
        self.permit.agree().await?;
        contract::recorded(self.store, self.table).await.map(drop)
    }

    /// Returns the record's result if it must not be written, and `None` if it may be.
    async fn result_without_write(&self, Corrected { record, rivals }: &Corrected) -> Result<Option<WriteResult>> {
        let layout = &self.table.layout;
        if self.table.erased_keys().has(layout, &record.cells) {
            return Ok(Some(Ok(Outcome::Erased)));
        }
        let rules = self.rules.with_state(self.table_state.of_token(token(layout, &record.cells)));
        let age = rules.age(record.version).filter(|_| !record.removes(self.now));
        if rivals.is_none() && age.is_none() && !rules.may_have_purged_a_null(record.version) {
            return Ok(None);
        }
        let rows = self.store.rows(layout, &record.cells).await?;
        let Some(stored) = WinningRow::of(self.table, &rows).filter(|stored| stored.live) else {
            return Ok(match age {
                // The export that lacked the key is later than this change, so the row has been deleted since.
                Some(Conflict::Swept) => Some(Ok(Outcome::Stale)),
                Some(conflict) => Some(Err(held_back(conflict))),
                None => {
                    rivals.as_ref().and_then(|rivals| check_replay_tie(layout, record, rivals, &rows, self.now)).map(Ok)
                }
            });
        };
        if layout.borrows_times && stored.is_untimed() {
            return Ok(Some(Ok(Outcome::Conflict)));
        }
        if rules.may_have_purged_a_null(record.version)
            && differences(layout, record, stored.row).any(|other| other.stored.is_none())
        {
            return Ok(Some(Err(held_back(Conflict::ForgottenDelete))));
        }
        let Some(rivals) = rivals else { return Ok(None) };
        if rows.iter().any(|row| self.could_undo_a_snapshot(record, row)) {
            return Ok(Some(Ok(Outcome::Conflict)));
        }
        Ok(check_replay_tie(layout, record, rivals, &rows, self.now).map(Ok))
    }

    /// Whether the record would overwrite a row that a later snapshot found unchanged. Such a row is newer than its
    /// write times say.
    fn could_undo_a_snapshot(&self, record: &Record, row: &StoredRow) -> bool {
        let layout = &self.table.layout;
        let oldest = row.cells.iter().filter_map(|cell| cell.written).min();
        let left_alone = self.snapshots.iter().any(|ComparedMark { tokens, arrival }| {
            record.version < *arrival && oldest < Some(*arrival) && tokens.contains(&token(layout, &record.cells))
        });
        // A null has no write time, and so counts as old.
        let exposed = |written: Option<Version>| written <= Some(record.version);
        if !left_alone {
            return false;
        }
        if record.removes(self.now) {
            return exposed(oldest);
        }
        differences(layout, record, row).any(|cell| exposed(row.cells[cell.index].written))
    }
}

/// A replayed record takes the place among the writes that its version gives it, and not that of its arrival.
fn backdated(record: Record) -> Record {
    Record { is_backdated: true, ..record }
}

fn held_back(conflict: Conflict) -> Reject {
    Reject::new(Cause::Date, format!("{}. {}", conflict.cause(), conflict.remedy()))
}

/// Fails unless the table's writes can be given a time in the past, and can be sent twice with it.
fn check_backdating(table: &Table) -> Result<()> {
    let write = Write::new(0, Channel::Stream);
    let by_arrival = |statement: &Statement| statement.stamp == Stamp::Arrival;
    let list = table.layout.data().iter().find(|column| matches!(column.cql_type, CqlType::List { frozen: false, .. }));
    let cause = match (table.strategy.step(&write, None), list) {
        (_, Some(list)) => format!("the non-frozen list `{}` could double", list.name),
        (Step::Send(statements), None) if statements.iter().all(by_arrival) => return Ok(()),
        _ => "a record could overwrite newer ones".into(),
    };
    Err(Error::new(
        Code::Arguments,
        format!(
            "table {}: in a replay under `{}`, {cause}; load a fresh export with --as-of instead, or read the topic \
             again with `stream-consumer --from <TIMESTAMP>`",
            table.name,
            table.strategy.name()
        ),
    ))
}
