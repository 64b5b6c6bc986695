//! The steps with which an undated snapshot [confirms](lastword_cassandra::table::confirmed) its unchanged rows
//! instead of writing them.

use std::sync::Arc;

use lastword_cassandra::merge::MergeRules;
use lastword_cassandra::replay::is_portion;
use lastword_cassandra::table::Lifetime;
use lastword_cassandra::table::confirmed::{Confirmations, Turn, takes_turns};
use lastword_cassandra::table::state::TableState;
use lastword_cassandra::write::{WritePermit, Writer};
use lastword_core::config::Nulls;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::Outcome;

use super::compare::Comparison;
use super::context::LoadContext;
use super::guards::refuse;
use super::options::Completeness;
use super::run::StagedLoad;
use super::work::{PendingRows, PendingWrites};
use super::write::WriteTotals;
use crate::compare::MergeCounts;

/// Whether the load may leave unchanged rows unwritten. One mark must then be true of every row of its shard.
pub fn may_confirm(run: &StagedLoad<'_>, table_state: &TableState) -> bool {
    let LoadContext { table, options, .. } = run.load;
    let tokens = options.shard.slices().tokens();
    let (state, layout) = (table_state.of(&tokens), &table.layout);
    let is_plain_table = table.mode.commutes()
        && table.lifetime == Lifetime::Unlimited
        && table.settings.nulls == Nulls::Clear
        && layout.owners.is_none()
        && layout.statics.is_none();
    let is_alone = !state.has_stream && table_state.confirmations().is_quiet(&tokens);
    // Unchanged rows may have to be written in the end, which SSTables that wait for their import cannot see to.
    let ends_its_writing = !options.leaves_import();
    let is_plain_load = !run.rules.restate && !run.rules.allow_old && state.replaced.is_none() && ends_its_writing;
    takes_turns(table) && is_plain_table && is_alone && is_plain_load && has_every_row(run, table_state)
}

/// Whether the input has every key, with no reject, and no later such export has been loaded.
fn has_every_row(run: &StagedLoad<'_>, table_state: &TableState) -> bool {
    let LoadContext { options, staging, .. } = run.load;
    options.snapshot.is_some_and(|snapshot| snapshot.sweep == Some(Completeness::Given))
        && staging.rejects.count() == 0
        && table_state.of(&options.shard.slices().tokens()).swept <= run.rules.as_of
}

/// An undated snapshot that is writing.
pub struct UndatedLoad<'a> {
    run: &'a StagedLoad<'a>,
    permit: Arc<WritePermit>,
    turn: Turn,
    /// How many rows the plan leaves unwritten.
    confirmed: u64,
    /// Whether the plan gives every cell of the shard its content as of the cutoff.
    settles_every_cell: bool,
}

impl<'a> UndatedLoad<'a> {
    /// Every load must call this before its first write. `None` if it needs no turn.
    pub async fn begin(
        run: &'a StagedLoad<'a>,
        work: &PendingWrites,
        permit: &Arc<WritePermit>,
    ) -> Result<Option<Self>> {
        let LoadContext { store, table, options, .. } = run.load;
        let slices = options.shard.slices();
        permit.agree().await?;
        if let Some(dates) = run.stage_counts.dates.filter(|_| options.allow_old) {
            Confirmations::allow_old(store, table, &slices.tokens(), dates.oldest).await?;
        }
        let (Some(cut), PendingRows::Planned(plan)) = (run.rules.as_of.filter(|_| takes_turns(table)), &work.rows)
        else {
            return Ok(None);
        };
        let turn = Turn::new(slices.tokens(), cut, work.table_state.confirmations().clone());
        if !turn.begin(store, table).await? {
            let cause = "another export has been loaded while this one was compared with the table";
            return Err(refuse(cause, "Run this load again"));
        }
        let MergeCounts { confirmed, partial, .. } = plan.merge_counts();
        let is_resumed = plan.spans.keys().map(|span| span.0.len()).sum::<usize>() < slices.0.len();
        let settles_every_cell = partial == 0 && !is_resumed && has_every_row(run, &work.table_state);
        Ok(Some(Self { run, permit: permit.clone(), turn, confirmed, settles_every_cell }))
    }

    /// To be called only once every write is stored. A load that fails leaves its turn open.
    pub async fn end(self, totals: &WriteTotals) -> Result<()> {
        let LoadContext { store, table, staging, .. } = self.run.load;
        let unsettled = totals.counts[Outcome::Conflict] + totals.unswept + staging.rejects.count();
        let is_clean = self.settles_every_cell && unsettled == 0;
        if self.confirmed > 0 {
            if is_clean && self.turn.confirm(store, table).await? {
                return Ok(());
            }
            let reason = if is_clean { "another writer has been at work" } else { "not every row is settled" };
            tracing::info!("{}: writing the unchanged rows too, as {reason}", table.name);
            self.write_the_rest().await?;
        }
        if self.turn.end(store, table, is_clean).await? {
            return Ok(());
        }
        Err(Error::new(
            Code::LoadIncomplete,
            "a later export has been loaded while this one was writing, and this one may have undone some of its \
             rows; load a fresh export with --as-of and --sweep",
        ))
    }

    /// Compares again, and writes every row that is not stored at the cutoff. All rows have been counted already.
    async fn write_the_rest(&self) -> Result<()> {
        let LoadContext { store, table, options, staging, .. } = self.run.load;
        let (slices, staged) = (options.shard.slices(), self.run.staged.clone());
        let (spans, rules) = (slices.spans(staged.entries()), MergeRules { sweep: false, ..self.run.rules });
        let table_state = Arc::new(TableState::read(store, table).await?.while_others_write());
        let comparison = Comparison::new(store, table, options, staged).await?;
        let (plan, _) = comparison.plan(rules, table_state, &spans).await?;

        let writer = Writer::new(Arc::clone(store), Arc::clone(table), self.permit.clone(), store.retry_limit)
            .at_rate(options.rate);
        let (mut writes, mut refused) = (plan.writes.read(&slices)?, 0);
        loop {
            let (mut portion, mut bytes) = (Vec::new(), 0);
            while !is_portion(portion.len(), bytes)
                && let Some(write) = writes.next().transpose()?
            {
                bytes += write.record.cells.as_bytes().len();
                portion.push(write.record);
            }
            if portion.is_empty() {
                return Ok(());
            }
            for reject in writer.write(portion).await?.into_iter().filter_map(Result::err) {
                // The rows that Cassandra has refused before are sent again, and are among the rejects.
                refused += 1;
                if refused > staging.rejects.count() {
                    let message = format!("an unchanged row cannot be written again: {reject}. Run this load again");
                    return Err(Error::new(Code::LoadIncomplete, message));
                }
            }
        }
    }
}
